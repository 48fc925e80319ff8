package subscriptions_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func (p post) signedBy(secret string) bool {
	return servertest.Must(standardwebhooks.NewWebhook(secret)).Verify(p.body, p.header) == nil
}

// expect demands standard deliveries about these cards, and returns the last.
func (r *receiver) expect(cards ...string) (last post) {
	r.t.Helper()
	for _, card := range cards {
		var body struct {
			Type      string
			Timestamp time.Time
			Data      struct {
				BoardID string
				Event   struct{ Card struct{ Title string } }
			}
		}
		last = r.next()
		err := json.Unmarshal(last.body, &body)
		if err != nil || body.Type != "card.created" || body.Timestamp.IsZero() || body.Data.BoardID == "" || body.Data.Event.Card.Title != card {
			r.t.Fatalf("got %s (%v), want the card %s", last.body, err, card)
		}
	}
	return last
}

func signatures(t *testing.T, m *team) {
	to := newReceiver(t, nil)
	first := m.subscribe(`"webhook":{"url":%q}`, to.url)
	rotate := func(keepOld string) string {
		request := servertest.Parse[boardlogv1.RotateWebhookSecretRequest](`{"subscriptionId":%q,"keepOld":%q}`, m.id, keepOld)
		return servertest.Must(m.bot.Subscription.RotateWebhookSecret(t.Context(), request)).GetSecret()
	}
	second := rotate("3600s")
	m.add("a", "a1")
	if sent := to.expect("a1"); !sent.signedBy(first) || !sent.signedBy(second) {
		t.Error("after a rotation, both secrets must sign")
	}
	third := rotate("0s")
	tested := servertest.Must(m.bot.Subscription.TestWebhook(t.Context(), &boardlogv1.TestWebhookRequest{SubscriptionId: m.id}))
	if sent := to.next(); sent.signedBy(first) || sent.signedBy(second) || !sent.signedBy(third) || tested.GetAttempt().GetStatus() != 200 {
		t.Errorf("only the newest secret must sign the test, which gave %v", tested)
	}

	listed := servertest.Must(m.admin.Subscription.ListSubscriptions(t.Context(), &boardlogv1.ListSubscriptionsRequest{WorkspaceId: m.id}))
	if len(listed.GetSubscriptions()) != 1 || strings.Contains(listed.String(), "secret") {
		t.Errorf("the workspace's admin sees %v", listed)
	}
}

func applicationData(t *testing.T, m *team) {
	to := newReceiver(t, nil)
	m.subscribe(`"types":["data"],"condition":"event.changes[0].after.data.value['$a.b'] > 1","webhook":{"url":%q}`, to.url)
	m.admin.Do(t, m.board("a"), `{"putData":{"namespace":"n","key":"low","value":{"$a.b":1}}}, {"putData":{"namespace":"n","key":"high","value":{"$a.b":2}}}`)
	if body := strings.ReplaceAll(string(to.next().body), " ", ""); !strings.Contains(body, `"key":"data/n/high","data":{"value":{"$a.b":2}`) {
		t.Errorf("got %s", body)
	}
}

func failingBoard(t *testing.T, m *team) {
	refused := make(chan string, 1000)
	to := newReceiver(t, func(w http.ResponseWriter, r *http.Request, body string) bool {
		if !strings.Contains(body, "poison") {
			return false
		}
		w.WriteHeader(http.StatusInternalServerError)
		refused <- r.Header.Get("Webhook-Id")
		return true
	})
	m.subscribe(`"webhook":{"url":%q}`, to.url)
	m.add("a", "poison", "a2")
	m.add("b", "b1", "b2")
	to.expect("b1", "b2")
	failure := m.awaitState(failing).GetFailures()[0]
	first, second := <-refused, <-refused
	if id := failure.GetDeliveryId(); first != id || second != id || failure.GetError() != "the receiver answered 500" {
		t.Errorf("the failure is %v", failure)
	}
	servertest.Must(m.bot.Subscription.SkipDelivery(t.Context(),
		&boardlogv1.SkipDeliveryRequest{SubscriptionId: m.id, DeliveryId: failure.GetDeliveryId()}))
	to.expect("a2")
	m.awaitState(active)
	attempts := servertest.Must(m.bot.Subscription.ListWebhookAttempts(t.Context(), &boardlogv1.ListWebhookAttemptsRequest{SubscriptionId: m.id}))
	if !strings.Contains(attempts.String(), "answered 500") {
		t.Errorf("the attempts are %v", attempts)
	}
}

func goneAndRetryAfter(t *testing.T, m *team) {
	var requests atomic.Int64
	to := newReceiver(t, func(w http.ResponseWriter, _ *http.Request, _ string) bool {
		switch requests.Add(1) {
		case 1:
			w.WriteHeader(http.StatusGone)
		case 2:
			w.Header().Set("Retry-After", "1800")
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			return false
		}
		return true
	})
	m.subscribe(`"webhook":{"url":%q}`, to.url)
	m.add("a", "a1", "a2")
	if reason := m.awaitState(paused).GetStateReason(); !strings.Contains(reason, "410") || requests.Load() != 1 {
		t.Errorf("it is paused after %d requests, because %q", requests.Load(), reason)
	}
	m.resume()
	testenv.Eventually(t, "the receiver has answered 429", func() bool { return strings.Contains(m.get().GetStateReason(), "429") })
	m.add("b", "b1")
	if waiting := m.get(); time.Until(waiting.GetFailures()[0].GetRetryAt().AsTime()) < 25*time.Minute || requests.Load() != 2 {
		t.Errorf("after %d requests it is %v", requests.Load(), waiting)
	}
	m.resume()
	for range 3 {
		to.next()
	}
}

func hangingReceiver(t *testing.T, m *team) {
	hanging := make(chan struct{}, 100)
	stuck := newReceiver(t, func(_ http.ResponseWriter, r *http.Request, _ string) bool {
		hanging <- struct{}{}
		<-r.Context().Done()
		return true
	})
	servertest.Must(m.bot.Subscription.CreateSubscription(t.Context(), &boardlogv1.CreateSubscriptionRequest{
		SubscriptionId: m.id + "-stuck", WorkspaceId: m.id, Webhook: &boardlogv1.Webhook{Url: stuck.url},
	}))
	to := newReceiver(t, nil)
	m.subscribe(`"webhook":{"url":%q}`, to.url)
	m.add("a", "a1")
	<-hanging
	m.add("a", "a2")
	to.expect("a1", "a2")
	servertest.Must(m.bot.Subscription.DeleteSubscription(t.Context(), &boardlogv1.DeleteSubscriptionRequest{SubscriptionId: m.id + "-stuck"}))
}

func chatFormat(t *testing.T, m *team) {
	to := newReceiver(t, nil)
	m.subscribe(`"webhook":{"url":%q,"format":"WEBHOOK_FORMAT_SLACK"}`, to.url)
	m.admin.Do(t, m.board("a"), `{"createCard":{"listId":"todo","title":"<!channel>"}}`)
	var body struct{ Text string }
	if err := json.Unmarshal(to.next().body, &body); err != nil || !strings.HasPrefix(body.Text, "Plans: Ada ") ||
		!strings.Contains(body.Text, `"&lt;!channel&gt;"`) {
		t.Errorf("got %q, %v", body.Text, err)
	}
}
