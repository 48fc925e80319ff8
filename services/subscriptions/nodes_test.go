package subscriptions_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/backupfile"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
	"github.com/boardlog/boardlog/services/backup"
)

func TestAnyNodeAnswersAndAnotherTakesOverWithoutMongoDB(t *testing.T) {
	t.Parallel()
	noMongo := servertest.With(func(config *services.Config) {
		config.Role, config.DataDir = services.RoleAPI, ""
		config.MongoURI = "mongodb://127.0.0.1:" + strconv.Itoa(testenv.FreePort(t))
	})
	holder := servertest.Start(t, servertest.WithNATS(testenv.StartNATS(t).URL()), quickWebhooks, noMongo)
	pulling, hooked, to := newTeam(t, holder), newTeam(t, holder), newReceiver(t, nil)
	hooked.subscribe(`"webhook":{"url":%q}`, to.url)
	other := holder.Another(t)
	pulling, hooked = pulling.on(other), hooked.on(other)

	pulling.subscribe("")
	_, err := pulling.admin.Subscription.Pull(t.Context(), &boardlogv1.PullRequest{SubscriptionId: pulling.id})
	servertest.Refused(t, err, refusal.Forbidden)
	pulling.add("a", "a1", "a2", "a3", "a4")
	ids := pulling.pull(0, "a1", "a2", "a3", "a4")
	pulling.ack(ids[0], ids[2])
	hooked.add("a", "before")
	to.expect("before")

	holder.Stop()
	hooked.add("a", "after")
	pulling.ack(ids[1])
	if again := pulling.pull(0, "a4"); !slices.Equal(again, ids[3:]) {
		t.Errorf("the ids were %q, and then %q", ids, again)
	}
	to.expect("after")
	attempts := servertest.Must(hooked.bot.Subscription.ListWebhookAttempts(t.Context(),
		&boardlogv1.ListWebhookAttemptsRequest{SubscriptionId: hooked.id})).GetAttempts()
	if len(attempts) == 0 || attempts[len(attempts)-1].GetSeq() != 3 {
		t.Errorf("the first node's attempt is not among %v", attempts)
	}
}

func TestADamagedBoardFailsVisiblyAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	url := testenv.StartNATS(t).URL()
	server := servertest.Start(t, servertest.WithNATS(url))
	m := newTeam(t, server)
	m.subscribe("")
	servertest.Must(m.bot.Subscription.CreateSubscription(t.Context(),
		&boardlogv1.CreateSubscriptionRequest{SubscriptionId: "one", BoardId: m.board("a")}))
	lost := m.add("a", "lost")
	m.add("a", "after")
	server.Stop()
	server.DeleteIndex(t)
	log := servertest.Must(testenv.Connect(t, natsconn.Config{URL: url}).JetStream.Stream(t.Context(), "BOARDLOG"))
	servertest.Must(0, log.DeleteMsg(t.Context(), seqOf(lost)))

	m = m.on(server.Another(t))
	m.add("b", "b1")
	m.pull(0, "b1")
	if state := m.awaitState(failing); strings.Contains(state.String(), m.board("a")) {
		t.Errorf("nobody can tell whether the owner may see the board, but the state names it: %v", state)
	}
	_, err := m.bot.Subscription.Pull(t.Context(), &boardlogv1.PullRequest{SubscriptionId: "one"})
	servertest.Refused(t, err, refusal.Quarantined)
}

func download(t *testing.T, server *servertest.Server) (file []byte) {
	stream := servertest.Must(boardlogv1connect.NewBackupServiceClient(server.Operator.RPC).Backup(t.Context(), new(boardlogv1.BackupRequest)))
	defer stream.Close()
	for {
		piece, err := stream.Receive()
		if errors.Is(err, io.EOF) {
			return file
		}
		file = append(file, servertest.Must(piece, err).GetData()...)
	}
}

// needsStateStore reports whether a backup has an entry that a build without the state store refuses.
func needsStateStore(file []byte) (needs bool) {
	servertest.Must(0, backupfile.Read(bytes.NewReader(file), func(entry *stored.BackupEntry) error {
		needs = needs || entry.GetRequiredState() != nil
		return nil
	}))
	return needs
}

func TestARestoreKeepsSubscriptionsAndCallsNobodyUntilItIsResumed(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, quickWebhooks, servertest.With(func(config *services.Config) { config.WebhookPauseAfter = time.Millisecond }))
	pulling, hooked := newTeam(t, server), newTeam(t, server)
	if needsStateStore(download(t, server)) {
		t.Error("a backup with no subscription needs a new build")
	}
	var down atomic.Bool
	down.Store(true)
	to := newReceiver(t, func(w http.ResponseWriter, _ *http.Request, _ string) bool {
		refuse := down.Load()
		if refuse {
			w.WriteHeader(http.StatusBadGateway)
		}
		return refuse
	})
	secret := hooked.subscribe(`"webhook":{"url":%q}`, to.url)
	hooked.add("a", "waiting")
	if reason := hooked.awaitState(paused).GetStateReason(); !strings.Contains(reason, "every attempt has failed") {
		t.Errorf("it is paused because %q", reason)
	}
	pulling.subscribe("")
	pulling.add("a", "a1", "a2")
	between := time.Now()
	pulling.add("a", "a3")
	pulling.ack(pulling.pull(1, "a1")...)
	file, dir := download(t, server), t.TempDir()
	server.Stop()
	down.Store(false)

	servertest.Must(backup.Restore(t.Context(), bytes.NewReader(file), natsconn.Config{Dir: filepath.Join(dir, "nats"), Logger: testenv.Logger(t)}))
	restored := servertest.Start(t, quickWebhooks, servertest.With(func(config *services.Config) { config.DataDir = dir }))
	pulling, hooked = pulling.on(restored), hooked.on(restored)
	hooked.resume()
	pulling.pull(0, "a2", "a3")
	pulling.seek(`"time":%q`, between.Format(time.RFC3339Nano))
	pulling.pull(0, "a3")
	held := hooked.awaitState(boardlogv1.SubscriptionState_SUBSCRIPTION_STATE_OUTBOUND_PAUSED)
	if !needsStateStore(file) || held.GetLag().GetEvents() != 1 || len(to.accepted) > 0 {
		t.Fatalf("after the restore, the webhook is %v", held)
	}
	servertest.Must(restored.Operator.Subscription.SetOutbound(t.Context(), new(boardlogv1.SetOutboundRequest)))
	if !to.expect("waiting").signedBy(secret) {
		t.Error("the secret has changed")
	}
}
