package migrationsfree

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// The set of subscriptions is apart from the others, because what it promises is in the state store and not in the log.
const subscriptionSet = "statedata/subscriptions"

var freezeSubscriptions = flag.Bool("freeze-subscriptions", false, "first write "+subscriptionSet+", which must not exist")

// frozenCall is a line of expected.jsonl in that set: what the owner of the subscriptions was last told.
type frozenCall struct {
	Token, Secret string
	// Deliveries holds the ids of the deliveries that have not been acknowledged.
	Deliveries []string
}

// The webhook never sends: its type of event does not occur, and outbound delivery is paused.
const (
	frozenPull = `{"subscriptionId":"pull","boardId":"b","types":["card"],"condition":"event.card.title != 'no'","ackWait":"60s"}`
	frozenHook = `{"subscriptionId":"hook","workspaceId":%q,"types":["comment"],
		"webhook":{"url":"https://receiver.invalid/","format":"WEBHOOK_FORMAT_SLACK"}}`
)

func pullIDs(t *testing.T, owner *servertest.Client) (ids []string) {
	request := servertest.Parse[boardlogv1.PullRequest](`{"subscriptionId":"pull","wait":"50s"}`)
	for _, delivery := range servertest.Must(owner.Subscription.Pull(t.Context(), request)).GetDeliveries() {
		ids = append(ids, delivery.GetId())
	}
	return ids
}

func subscribe(t *testing.T, owner *servertest.Client, request string, args ...any) *boardlogv1.CreateSubscriptionResponse {
	return servertest.Must(owner.Subscription.CreateSubscription(t.Context(), servertest.Parse[boardlogv1.CreateSubscriptionRequest](request, args...)))
}

func writeSubscriptionSet(t *testing.T) {
	s := newSite(t, nil)
	owner := s.NewUser(t, "owner")
	owner.NewBoard(t, "b")
	servertest.Must(s.Operator.Subscription.SetOutbound(t.Context(), &boardlogv1.SetOutboundRequest{Paused: true}))
	secret := subscribe(t, owner, frozenHook, owner.UserID).GetSecret()
	subscribe(t, owner, frozenPull)
	for _, title := range []string{"done", "waits", "done too", "waits too"} {
		owner.Do(t, "b", `{"createCard":{"listId":"todo","title":%q}}`, title)
	}
	ids := pullIDs(t, owner)
	servertest.Must(owner.Subscription.Ack(t.Context(), &boardlogv1.AckRequest{SubscriptionId: "pull", Ids: []string{ids[0], ids[2]}}))
	s.Stop()
	must(t, os.MkdirAll(filepath.Dir(subscriptionSet), 0o755))
	must(t, os.Mkdir(subscriptionSet, 0o755))
	writeLines(t, filepath.Join(subscriptionSet, "messages.jsonl"), dump(t, s.Conn.JetStream))
	writeLines(t, filepath.Join(subscriptionSet, "expected.jsonl"), []frozenCall{{owner.Token, secret, []string{ids[1], ids[3]}}})
}

func TestFrozenSubscriptionsKeepTheirSettingsAndTheirPlace(t *testing.T) {
	t.Parallel()
	if *freezeSubscriptions {
		writeSubscriptionSet(t)
	}
	s := newSite(t, readLines[message](t, filepath.Join(subscriptionSet, "messages.jsonl")))
	want := readLines[frozenCall](t, filepath.Join(subscriptionSet, "expected.jsonl"))[0]
	owner := servertest.Dial(t, s.URL, want.Token)
	// Creating a subscription again succeeds only if its settings are the same.
	subscribe(t, owner, frozenPull)
	hook := subscribe(t, owner, frozenHook, owner.UserID)
	if hook.GetSecret() != want.Secret || hook.GetSubscription().GetState() != boardlogv1.SubscriptionState_SUBSCRIPTION_STATE_OUTBOUND_PAUSED {
		t.Errorf("the webhook is %v", hook)
	}
	if got := pullIDs(t, owner); !slices.Equal(got, want.Deliveries) {
		t.Errorf("pulled %q, want %q", got, want.Deliveries)
	}
}
