package subscriptions_test

import (
	"bytes"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
	"github.com/boardlog/boardlog/services/backup"
)

// A backup of a running server holds the same progress that a crash would leave.
func TestACrashLosesNoEventAndNoAcknowledgement(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	late, early, other := newTeam(t, server), newTeam(t, server), newTeam(t, server)
	late.subscribe("")
	position := late.add("a", "a1")
	late.add("a", "a2")
	ids := late.pull(0, "a1", "a2")
	late.seek(`"afterPosition":%q`, position) // The delivery returns, as it does once its ack wait is over.
	late.ack(ids[1])
	late.add("a", "a3")

	early.subscribe("")
	early.add("a", "a1")
	early.ack() // This stores the cursor.
	early.add("a", "a2", "a3", "a4")
	ids = early.pull(3, "a1", "a2", "a3")

	other.subscribe("")
	other.add("a", "a1")
	other.ack(other.pull(0, "a1")...) // This stores the shared position.
	file, dir := download(t, server), t.TempDir()
	server.Stop()

	servertest.Must(backup.Restore(t.Context(), bytes.NewReader(file), natsconn.Config{Dir: filepath.Join(dir, "nats"), Logger: testenv.Logger(t)}))
	restored := servertest.Start(t, servertest.With(func(config *services.Config) { config.DataDir = dir }))
	late, early = late.on(restored), early.on(restored)
	if lags := fmt.Sprint(late.get().GetLag().GetEvents(), early.get().GetLag().GetEvents()); lags != "1 4" {
		t.Fatalf("the events that wait are %s", lags)
	}
	late.pull(0, "a3")
	for _, id := range ids {
		early.ack(id)
	}
	early.pull(0, "a4")
}

func TestADamagedEntryStopsNoOtherSubscription(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, quickWebhooks)
	damaged, hooked := newTeam(t, server), newTeam(t, server)
	damaged.subscribe(`"condition":"event.type != 'to be damaged'"`)
	to := newReceiver(t, func(w http.ResponseWriter, _ *http.Request, body string) bool {
		isTest := strings.Contains(body, "webhook.test")
		if isTest {
			w.WriteHeader(http.StatusTeapot)
		}
		return isTest
	})
	hooked.subscribe(`"webhook":{"url":%q}`, to.url)
	servertest.Must(hooked.bot.Subscription.TestWebhook(t.Context(), &boardlogv1.TestWebhookRequest{SubscriptionId: hooked.id}))
	hooked.add("a", "before")
	to.expect("before")
	server.Stop()
	for _, text := range []string{"to be damaged", "answered 418"} {
		testenv.FilesOf(filepath.Join(server.Config.DataDir, "nats"), "BOARDLOG_STATE").FlipBit(t, text)
	}

	server = server.Another(t)
	damaged, hooked = damaged.on(server), hooked.on(server)
	hooked.add("a", "after")
	to.expect("after")
	hooked.awaitState(active)
	_, pulled := damaged.bot.Subscription.Pull(t.Context(), &boardlogv1.PullRequest{SubscriptionId: damaged.id})
	_, listed := damaged.bot.Subscription.ListSubscriptions(t.Context(), new(boardlogv1.ListSubscriptionsRequest))
	for _, err := range []error{pulled, listed} {
		if servertest.Refused(t, err, refusal.Unavailable); !strings.Contains(err.Error(), "verify --repair") {
			t.Errorf("got %v", err)
		}
	}
}

func TestANATSUserOfTheFirstReleaseIsToldWhichPermissionItLacks(t *testing.T) {
	t.Parallel()
	nats := testenv.StartNATS(t, func(options *natsserver.Options) {
		servertest.Must(0, options.ProcessConfigString(
			`no_auth_user: u, authorization { users: [{user: u, password: p, permissions: {subscribe: ["_INBOX.>", "boardlog.presence.>"]}}] }`))
	})
	holder := servertest.Start(t, servertest.WithNATS(nats.URL()))
	outbound := func(on *servertest.Server) error {
		_, err := on.Operator.Subscription.GetOutbound(t.Context(), new(boardlogv1.GetOutboundRequest))
		return err
	}
	testenv.Eventually(t, "a single node needs no such permission", func() bool { return outbound(holder) == nil })
	if err := outbound(holder.Another(t)); err == nil || !strings.Contains(err.Error(), "subscribe to boardlog.consumers.>") {
		t.Errorf("another node answers %v", err)
	}
}

func TestANewURLStartsTheCountTowardAPauseAgain(t *testing.T) {
	t.Parallel()
	m := newTeam(t, servertest.Start(t, quickWebhooks, servertest.With(func(config *services.Config) { config.WebhookPauseAfter = time.Second })))
	refuseWith := func(status int) string {
		return newReceiver(t, func(w http.ResponseWriter, _ *http.Request, _ string) bool {
			w.Header().Set("Retry-After", "1800")
			w.WriteHeader(status)
			return true
		}).url
	}
	m.subscribe(`"webhook":{"url":%q}`, refuseWith(http.StatusBadGateway))
	m.add("a", "a1")
	m.awaitState(failing)
	failedAt := time.Now()
	testenv.Eventually(t, "the time before a pause has passed", func() bool { return time.Since(failedAt) > time.Second })
	servertest.Must(m.bot.Subscription.UpdateSubscription(t.Context(),
		&boardlogv1.UpdateSubscriptionRequest{SubscriptionId: m.id, Webhook: &boardlogv1.Webhook{Url: refuseWith(http.StatusTeapot)}}))
	testenv.Eventually(t, "the new receiver has failed", func() bool { return strings.Contains(m.get().GetStateReason(), "418") })
	if after := m.get(); after.GetState() != failing {
		t.Errorf("after one failure of the new receiver, it is %v", after)
	}
}
