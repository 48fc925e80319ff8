package client_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

func TestEventsGoOnAcrossARestart(t *testing.T) {
	server := servertest.Start(t)
	user, network := server.NewUser(t, "user"), startProxy(t, server.URL)
	user.NewBoard(t, "b")
	received := make(chan []*boardlogv1.Event)
	live := make(chan struct{})
	for _, transport := range transports {
		c, ctx := dial(t, network.URL, user.Token, client.Config{Transport: transport}), patient(t)
		go func() {
			var events []*boardlogv1.Event
			for event, err := range c.Events(ctx, "b", "1") {
				events = append(events, event)
				if len(events) == 2 || err != nil && len(events) < 2 {
					live <- struct{}{}
				}
				if len(events) == 5 {
					break
				}
			}
			received <- events
		}()
	}
	for range transports {
		<-live
	}
	server.Stop()
	server = server.Another(t)
	user = server.As(t, user)
	user.AddCards(t, "b", 3)
	network.pointAt(server.URL)
	want := &boardlogv1.ReplayResponse{Events: user.History(t, "b", "1")}
	for range transports {
		if got := (&boardlogv1.ReplayResponse{Events: <-received}); !proto.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestAStalledConnectionIsDropped(t *testing.T) {
	user := servertest.Start(t, servertest.With(func(config *services.Config) { config.Heartbeat = 50 * time.Millisecond })).NewUser(t, "user")
	onEachTransport(t, func(t *testing.T, transport client.Transport, boardID string) {
		t.Parallel()
		user.NewBoard(t, boardID)
		network := startProxy(t, user.URL)
		replica := follow(t, dial(t, network.URL, user.Token, client.Config{Transport: transport, Timeout: 300 * time.Millisecond}), boardID, client.FollowOptions{})
		reach(t, replica, "")
		stalled := make(chan struct{})
		network.spoilWith(func(string) fault {
			network.spoil = nil
			close(stalled)
			return stall
		})
		<-stalled
		user.AddCards(t, boardID, 1)
		mustMatch(t, replica, user)
	})
}

func TestALongerHeartbeatIsLearnedAfterARestart(t *testing.T) {
	const timeout = 200 * time.Millisecond
	server := servertest.Start(t, servertest.With(func(config *services.Config) { config.Heartbeat = 10 * time.Millisecond }))
	user, network := server.NewUser(t, "user"), startProxy(t, server.URL)
	user.NewBoard(t, "b")
	replica := follow(t, dial(t, network.URL, user.Token, client.Config{Transport: client.Connect, Timeout: timeout}), "b", client.FollowOptions{})
	staysLive := func(lasting time.Duration) {
		for ctx := patient(t); ; {
			changed := replica.Changed()
			select {
			case <-changed:
			case <-time.After(lasting):
				if replica.Status().State == client.Live {
					return
				}
			case <-ctx.Done():
				t.Fatalf("it never stayed live for %v", lasting)
			}
		}
	}
	staysLive(timeout)
	server.Stop()
	server.Config.Heartbeat = 3 * timeout
	network.pointAt(server.Another(t).URL)
	staysLive(2 * server.Config.Heartbeat)
}

func TestAutoFallsBackToPollingAndReturns(t *testing.T) {
	user := servertest.Start(t).NewUser(t, "user")
	user.NewBoard(t, "limited")
	user.NewBoard(t, "unlimited")
	scope := &boardlogv1.TokenScope{BoardIds: []string{"limited"}}
	limited := servertest.Must(user.User.CreateToken(t.Context(), &boardlogv1.CreateTokenRequest{Scope: scope}))
	for boardID, token := range map[string]string{"unlimited": user.Token, "limited": limited.GetToken()} {
		t.Run(boardID+" token", func(t *testing.T) {
			t.Parallel()
			network := startProxy(t, user.URL)
			network.spoilWith(func(request string) fault {
				if strings.Contains(request, "/Watch") {
					return stall // As a proxy does that buffers whole answers.
				}
				return pass
			})
			replica := follow(t, dial(t, network.URL, token, client.Config{Timeout: 250 * time.Millisecond}), boardID, client.FollowOptions{})
			for _, transport := range []client.Transport{client.LongPoll, client.Connect} {
				until(t, replica, "it is live by "+transport.String(), func() bool {
					return replica.Status() == client.Status{State: client.Live, Transport: transport}
				})
				user.AddCards(t, boardID, 1)
				mustMatch(t, replica, user)
				network.spoilWith(nil)
			}
		})
	}
}

func TestOfflineIsNotTrouble(t *testing.T) {
	user := servertest.Start(t).NewUser(t, "user")
	user.NewBoard(t, "b")
	onEachTransport(t, func(t *testing.T, transport client.Transport, _ string) {
		script := []syscall.Errno{syscall.ENETUNREACH, syscall.ENETUNREACH, syscall.ENETUNREACH, syscall.ECONNREFUSED, syscall.ECONNREFUSED, syscall.ECONNREFUSED}
		var dials atomic.Int32
		scripted := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if i := int(dials.Add(1) - 1); i < len(script) {
				return nil, &net.OpError{Op: "dial", Net: network, Err: script[i]}
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		}}
		var states []client.State
		replica := follow(t, dial(t, user.URL, user.Token, client.Config{
			Transport: transport, HTTPClient: &http.Client{Transport: scripted},
			OnStatus: func(_ string, status client.Status) { states = append(states, status.State) },
		}), "b", client.FollowOptions{})
		reach(t, replica, "")
		replica.Close()
		got := strings.Replace(fmt.Sprint(states), "trouble catching up", "trouble", 1) // Polling reads the records first.
		if want := "[catching up offline offline offline reconnecting reconnecting trouble live stopped]"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

// The gateway also answers as one does whose backend is away, which must not pass for a lost board.
func TestBasePathBehindAGatewayWithARefreshedToken(t *testing.T) {
	user := servertest.Start(t).NewUser(t, "user")
	user.NewBoard(t, "b")
	backend := http.StripPrefix("/team/boards", httputil.NewSingleHostReverseProxy(servertest.Must(url.Parse(user.URL))))
	onEachTransport(t, func(t *testing.T, transport client.Transport, _ string) {
		var requests, tokens atomic.Int32
		gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if statuses, i := []int{404, 403, 502}, int(requests.Add(1)-1); i < len(statuses) {
				http.Error(w, "<html>", statuses[i])
			} else {
				backend.ServeHTTP(w, r)
			}
		}))
		t.Cleanup(gateway.Close)
		source := func(context.Context) (string, error) {
			switch tokens.Add(1) {
			case 1:
				return "", errors.New("the keyring is locked")
			case 5:
				return "expired", nil
			}
			return user.Token + "\r\n", nil
		}
		mustMatch(t, follow(t, dial(t, gateway.URL+"/team/boards/", "", client.Config{Transport: transport, Token: source}), "b", client.FollowOptions{}), user)
	})
}

func TestHome(t *testing.T) {
	server := servertest.Start(t)
	onEachTransport(t, func(t *testing.T, transport client.Transport, boardID string) {
		t.Parallel()
		user, timeout := server.NewUser(t, "user"), testenv.Patience
		if transport >= client.LongPoll {
			timeout = 200 * time.Millisecond
		}
		var last error
		changes := 0
		for change, err := range dial(t, user.URL, user.Token, client.Config{Transport: transport, Timeout: timeout}).Home(patient(t)) {
			last = err
			if !change.GetBoards() {
				continue
			}
			changes++
			if changes == 1 {
				user.NewBoard(t, boardID)
			} else {
				revoke(t, server, user)
			}
		}
		if changes < 2 || !errors.Is(last, client.ErrUnauthenticated) {
			t.Errorf("%d changes, then %v", changes, last)
		}
	})
}

func TestBadInputIsRefusedWithoutTheNetwork(t *testing.T) {
	token, address := client.StaticToken("token"), fmt.Sprint("http://127.0.0.1:", testenv.FreePort(t))
	for _, config := range []client.Config{
		{Token: token},
		{URL: "127.0.0.1:1", Token: token},
		{URL: address + "?token=x", Token: token},
		{URL: address},
		{URL: address, Token: token, Transport: 9},
		{URL: address, Token: token, Timeout: -1},
	} {
		if _, err := client.New(config); err == nil {
			t.Errorf("%+v was taken", config)
		}
	}
	c := dial(t, address, "token", client.Config{})
	_, err := c.Follow(t.Context(), "../b", client.FollowOptions{})
	servertest.Refused(t, err, boardlogv1.Reason_REASON_INVALID)
	for _, err = range c.Events(patient(t), "b", "-1") {
	}
	servertest.Refused(t, err, boardlogv1.Reason_REASON_CURSOR_MALFORMED)
	if _, err := c.Follow(t.Context(), "b", client.FollowOptions{Saved: &boardlogv1.GetBoardResponse{Cursor: "5", NextPageToken: "more"}}); err == nil {
		t.Error("one page was taken for a whole board")
	}
}
