package subscriptions_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	active  = boardlogv1.SubscriptionState_SUBSCRIPTION_STATE_ACTIVE
	failing = boardlogv1.SubscriptionState_SUBSCRIPTION_STATE_FAILING
	paused  = boardlogv1.SubscriptionState_SUBSCRIPTION_STATE_PAUSED
)

var quickWebhooks = servertest.With(func(config *services.Config) {
	config.WebhookAllow, config.FirstRetry = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}, 5*time.Millisecond
})

// team is a workspace with an admin and a viewer. The viewer owns the subscription that has the workspace's id.
type team struct {
	t          *testing.T
	id         string
	admin, bot *servertest.Client
}

var teams atomic.Int64

// newTeam also makes the shared boards "a" and "b".
func newTeam(t *testing.T, server *servertest.Server) *team {
	m := &team{t: t, id: fmt.Sprint("w", teams.Add(1)), admin: server.NewUser(t, "Ada"), bot: server.NewUser(t, "bot")}
	servertest.Must(m.admin.Workspace.SubmitWorkspace(t.Context(), servertest.Parse[boardlogv1.SubmitWorkspaceRequest](
		`{"workspaceId":%q,"commands":[{"createWorkspace":{"name":"W"}}, {"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}]}`,
		m.id, m.bot.UserID)))
	m.addBoard("a", "VISIBILITY_WORKSPACE")
	m.addBoard("b", "VISIBILITY_WORKSPACE")
	return m
}

// on returns the same team as it calls another node.
func (m *team) on(server *servertest.Server) *team {
	return &team{t: m.t, id: m.id, admin: server.As(m.t, m.admin), bot: server.As(m.t, m.bot)}
}

func (m *team) board(name string) string { return m.id + "-" + name }

func (m *team) addBoard(name, visibility string) {
	m.admin.Do(m.t, m.board(name), `{"createBoard":{"name":"Plans","workspaceId":%q,"visibility":%q}},
		{"createList":{"listId":"todo","name":"To do"}}`, m.id, visibility)
}

// add makes cards whose ids are their titles, and returns the last position.
func (m *team) add(board string, cards ...string) (position string) {
	for _, card := range cards {
		position = m.admin.Do(m.t, m.board(board), `{"createCard":{"cardId":%q,"listId":"todo","title":%[1]q}}`, card).GetPosition()
	}
	return position
}

// subscribe makes the team's subscription, with more fields in JSON, and returns its secret.
func (m *team) subscribe(fields string, args ...any) string {
	request := servertest.Parse[boardlogv1.CreateSubscriptionRequest]("{"+fields+"}", args...)
	request.SubscriptionId, request.WorkspaceId = m.id, m.id
	return servertest.Must(m.bot.Subscription.CreateSubscription(m.t.Context(), request)).GetSecret()
}

// pull demands deliveries about exactly these cards. It waits only if some are wanted.
func (m *team) pull(limit int, cards ...string) (ids []string) {
	m.t.Helper()
	request := servertest.Parse[boardlogv1.PullRequest](`{"subscriptionId":%q,"limit":%d,"wait":"%ds"}`, m.id, limit, 50*min(len(cards), 1))
	var got []string
	for _, delivery := range servertest.Must(m.bot.Subscription.Pull(m.t.Context(), request)).GetDeliveries() {
		got, ids = append(got, delivery.GetEvent().GetCard().GetTitle()), append(ids, delivery.GetId())
	}
	if !slices.Equal(got, cards) {
		m.t.Fatalf("pulled %q, want %q", got, cards)
	}
	return ids
}

func (m *team) ack(ids ...string) {
	servertest.Must(m.bot.Subscription.Ack(m.t.Context(), &boardlogv1.AckRequest{SubscriptionId: m.id, Ids: ids}))
}

func (m *team) get() *boardlogv1.Subscription {
	request := &boardlogv1.GetSubscriptionRequest{SubscriptionId: m.id}
	return servertest.Must(m.bot.Subscription.GetSubscription(m.t.Context(), request)).GetSubscription()
}

func (m *team) awaitState(state boardlogv1.SubscriptionState) (found *boardlogv1.Subscription) {
	m.t.Helper()
	testenv.Eventually(m.t, "the state is "+state.String(), func() bool { found = m.get(); return found.GetState() == state })
	return found
}

func (m *team) resume() {
	servertest.Must(m.bot.Subscription.ResumeSubscription(m.t.Context(), &boardlogv1.ResumeSubscriptionRequest{SubscriptionId: m.id}))
}

func (m *team) seek(to string, args ...any) {
	request := servertest.Parse[boardlogv1.SeekSubscriptionRequest]("{"+to+"}", args...)
	request.SubscriptionId = m.id
	servertest.Must(m.bot.Subscription.SeekSubscription(m.t.Context(), request))
}

// post is a request that a receiver has accepted.
type post struct {
	header http.Header
	body   []byte
}

// receiver is a webhook's receiver on loopback.
type receiver struct {
	t        *testing.T
	url      string
	accepted chan post
}

// newReceiver accepts a request unless refuse, which may be nil, has answered it and returns true.
func newReceiver(t *testing.T, refuse func(w http.ResponseWriter, r *http.Request, body string) bool) *receiver {
	accepted := make(chan post, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil && (refuse == nil || !refuse(w, r, string(body))) {
			accepted <- post{r.Header, body}
		}
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return &receiver{t, server.URL + "/secret", accepted}
}

func (r *receiver) next() post {
	r.t.Helper()
	select {
	case accepted := <-r.accepted:
		return accepted
	case <-time.After(testenv.Patience):
		r.t.Fatal("the receiver got nothing")
		return post{}
	}
}
