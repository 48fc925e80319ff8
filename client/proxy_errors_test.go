package client_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"connectrpc.com/connect/v2"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// startGateway returns the URL of an HTTP proxy that itself answers each request for which reject gives a status.
func startGateway(t *testing.T, serverURL string, reject func(*http.Request) int) string {
	onward := httputil.NewSingleHostReverseProxy(servertest.Must(url.Parse(serverURL)))
	transport := new(http.Transport)
	onward.Transport = transport
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := reject(r); status != 0 {
			_, _ = io.Copy(io.Discard, r.Body)
			http.Error(w, "<h1>No</h1>", status)
			return
		}
		onward.ServeHTTP(w, r)
	}))
	t.Cleanup(transport.CloseIdleConnections)
	t.Cleanup(gateway.Close)
	return gateway.URL
}

func TestProxysRejectionsAreFinal(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	user := server.NewUser(t, "user")
	user.NewBoard(t, "b")
	const addCard = `{"createCard":{"listId":"todo","title":%q}}`
	long := strings.Repeat("x", 5000)

	for status, attempts := range map[int]int32{413: 1, 414: 1, 431: 1, 400: 5, 411: 5, 415: 5} {
		check := func(t *testing.T, err error) {
			t.Helper()
			tooLarge := api.RefusalOf(err).GetReason() == boardlogv1.Reason_REASON_TOO_LARGE
			if connect.CodeOf(err) != connect.CodeInvalidArgument || tooLarge != (attempts == 1) ||
				!strings.Contains(err.Error(), fmt.Sprint("HTTP status ", status)) {
				t.Fatalf("got %v", err)
			}
		}
		t.Run(fmt.Sprint(status, " to an edit"), func(t *testing.T) {
			var rejected atomic.Int32
			c := dial(t, startGateway(t, server.URL, func(r *http.Request) int {
				if r.ContentLength < int64(len(long)) {
					return 0
				}
				rejected.Add(1)
				return status
			}), user.Token, client.Config{})
			store := servertest.Must(client.OpenFileStore(t.TempDir()))
			t.Cleanup(func() { _ = store.Close() })
			outbox := openOutbox(t, c, store)
			large := servertest.Must(outbox.AddRequest(servertest.Request("b", addCard, long)))
			small := servertest.Must(outbox.AddRequest(servertest.Request("b", addCard, "Small")))
			_, err := large.Wait(patient(t))
			check(t, err)
			if _, err := small.Wait(patient(t)); err != nil || rejected.Load() != attempts {
				t.Fatalf("the next edit got %v, after %d rejections", err, rejected.Load())
			}
			outbox.Close()
			kept := openOutbox(t, c, store).Refused()
			if len(kept) != 1 || kept[0].Request().GetCommands()[0].GetCreateCard().GetTitle() != long {
				t.Fatalf("after a restart, %d requests are kept as refused", len(kept))
			}
			check(t, kept[0].Err())
		})
		gateway := startGateway(t, server.URL, func(*http.Request) int { return status })
		for _, transport := range append([]client.Transport{client.Auto}, transports...) {
			t.Run(fmt.Sprint(status, " to ", transport), func(t *testing.T) {
				c := dial(t, gateway, user.Token, client.Config{Transport: transport})
				check(t, untilState(t, follow(t, c, "b", client.FollowOptions{}), client.Stopped).Err)
			})
		}
	}

	t.Run("a passing answer is tried again", func(t *testing.T) {
		answers := []int{400, 403, 404, 405, 408, 429, 500, 502, 503, 504, 0}
		var tries atomic.Int32
		c := dial(t, startGateway(t, server.URL, func(*http.Request) int { return answers[tries.Add(1)-1] }), user.Token, client.Config{})
		entry := servertest.Must(openOutbox(t, c, nil).AddRequest(servertest.Request("b", addCard, "Patient")))
		if _, err := entry.Wait(patient(t)); err != nil {
			t.Fatal(err)
		}
	})

	t.Run("the cursors of 200 long ids fit in a small head", func(t *testing.T) {
		c := dial(t, startGateway(t, server.URL, func(r *http.Request) int {
			if len(servertest.Must(httputil.DumpRequest(r, false))) > 1<<10 {
				return http.StatusRequestURITooLong
			}
			return 0
		}), user.Token, client.Config{})
		request := new(boardlogv1.GetCursorsRequest)
		for i := range 200 {
			request.BoardIds = append(request.BoardIds, fmt.Sprintf("%064d", i))
		}
		if answer, err := c.Replay.GetCursors(patient(t), request); len(answer.GetBoards()) != 200 {
			t.Fatalf("got %d cursors, and %v", len(answer.GetBoards()), err)
		}
	})
}
