package main

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// front keeps one address across the server's restarts, and can lose acknowledgements.
type front struct {
	to       atomic.Pointer[servertest.Server]
	dropAcks atomic.Bool
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	unavailable := func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusServiceUnavailable) }
	if f.dropAcks.Load() && strings.HasSuffix(r.URL.Path, "/Ack") {
		w.WriteHeader(http.StatusUnauthorized) // It ends the bot, as a crash would.
		return
	}
	proxy := httputil.NewSingleHostReverseProxy(servertest.Must(url.Parse(f.to.Load().URL)))
	proxy.Transport, proxy.ErrorHandler = &http.Transport{DisableKeepAlives: true}, unavailable
	proxy.ServeHTTP(w, r)
}

func TestTheBotCommentsOnceOnEachCardAcrossRestarts(t *testing.T) {
	server, entrance := servertest.Start(t), new(front)
	entrance.to.Store(server)
	address := httptest.NewServer(entrance)
	defer address.Close()
	user, bot := server.NewUser(t, "user"), server.NewUser(t, "bot")
	servertest.Must(user.Workspace.SubmitWorkspace(t.Context(), servertest.Parse[boardlogv1.SubmitWorkspaceRequest](
		`{"workspaceId":"w","commands":[{"createWorkspace":{"name":"W"}}, {"setMember":{"userId":%q,"role":"ROLE_COMMENTER"}}]}`, bot.UserID)))
	user.Do(t, "b", `{"createBoard":{"name":"B","workspaceId":"w","visibility":"VISIBILITY_WORKSPACE"}},
		{"createList":{"listId":"todo","name":"To do"}}, {"createList":{"listId":"done","name":"Done"}}`)
	finish := func(card string) {
		user.Do(t, "b", `{"createCard":{"cardId":%q,"listId":"todo","title":"T"}}, {"moveCard":{"cardId":%[1]q,"listId":"done"}}`, card)
	}
	start := func(ctx context.Context) <-chan error {
		ended := make(chan error, 1)
		config := client.Config{URL: address.URL, Token: client.StaticToken(bot.Token), MinBackoff: 10 * time.Millisecond}
		go func() { ended <- run(ctx, config, "w") }()
		return ended
	}

	finish("before")
	ended := start(t.Context())
	testenv.Eventually(t, "the bot has subscribed", func() bool {
		_, err := server.Operator.Subscription.GetSubscription(t.Context(), &boardlogv1.GetSubscriptionRequest{SubscriptionId: "done-w"})
		return err == nil
	})
	finish("first")
	awaitComments(t, user, "first")
	restart := func() {
		server.Stop()
		server = server.Another(t)
		user = server.As(t, user)
		entrance.to.Store(server)
	}
	restart()
	finish("second")
	awaitComments(t, user, "first", "second")

	// The bot dies before it can acknowledge, so after the server's restart it gets that delivery again.
	entrance.dropAcks.Store(true)
	finish("third")
	<-ended
	entrance.dropAcks.Store(false)
	finish("fourth")
	restart()
	ctx, stop := context.WithCancel(t.Context())
	ended = start(ctx)
	awaitComments(t, user, "first", "second", "third", "fourth")
	stop()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("the bot ended with %v", err)
	}
}

func awaitComments(t *testing.T, user *servertest.Client, want ...string) {
	t.Helper()
	var got []string
	testenv.Eventually(t, "the bot has commented", func() bool {
		got = nil
		for _, event := range user.History(t, "b", "") {
			if event.GetType() == api.EventCommentAdded {
				got = append(got, event.GetCard().GetId())
			}
		}
		return len(got) >= len(want)
	})
	if !slices.Equal(got, want) {
		t.Fatalf("the bot commented on %q, want %q", got, want)
	}
}
