package faults

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
	"github.com/boardlog/boardlog/services/backup"
)

// configured adds text in NATS's own configuration language to a server's options.
func configured(t *testing.T, text string) func(*server.Options) {
	return func(options *server.Options) {
		if err := options.ProcessConfigString(text); err != nil {
			t.Fatal(err)
		}
	}
}

func mustNotOpen(t *testing.T, config services.Config, want string) {
	t.Helper()
	config.Logger = testenv.Logger(t)
	node, err := services.Open(t.Context(), config)
	if err == nil {
		node.Close()
	}
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestAStreamThatCouldLoseOrKeepDataIsRefused(t *testing.T) {
	t.Parallel()
	nats := testenv.StartNATS(t)
	js := testenv.Connect(t, natsconn.Config{URL: nats.URL()}).JetStream
	cases := 0
	for _, stream := range []string{"%s_BOARDLOG", "%s_BOARDLOG_HEADS", "KV_%s_BOARDLOG_USERS"} {
		for want, config := range map[string]jetstream.StreamConfig{
			"Interest retention": {Retention: jetstream.InterestPolicy},
			"memory storage":     {Storage: jetstream.MemoryStorage},
			"deny_purge":         {DenyPurge: true},
		} {
			cases++
			namespace := fmt.Sprint("case", cases)
			config.Name = fmt.Sprintf(stream, namespace)
			must(js.CreateStream(t.Context(), config))
			mustNotOpen(t, services.Config{NATS: services.NATSConfig{URL: nats.URL(), Namespace: namespace}}, config.Name+": it has "+want)
		}
	}
}

func TestAWrongSetUpNamesTheFlagThatItNeeds(t *testing.T) {
	t.Parallel()
	strict := testenv.StartNATS(t, configured(t, `no_auth_user: u, accounts { A { users: [{user: u, password: p}], jetstream: {max_bytes_required: true} } }`))
	mustNotOpen(t, services.Config{NATS: services.NATSConfig{URL: strict.URL()}}, "--nats-max-mib")
	mustNotOpen(t, services.Config{NATS: services.NATSConfig{URL: strict.URL(), Domain: "other"}}, `in the domain "other"`)
	mustNotOpen(t, services.Config{NATS: services.NATSConfig{URL: strict.URL(), Namespace: "a.>"}}, "lower-case letters")
}

func TestASmallerLimitNeverCutsTheLog(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, servertest.WithNATS(testenv.StartNATS(t).URL()))
	server.Operator.NewBoard(t, "b")
	server.Operator.AddCards(t, "b", 500)
	server.Stop()
	config := server.Config
	config.NATS.MaxBytes = 50_000
	mustNotOpen(t, config, "larger --nats-max-mib")
	if events := server.Another(t).Operator.History(t, "b", ""); len(events) != 503 {
		t.Errorf("%d events are left", len(events))
	}
}

func TestALogThatNATSCannotOpenIsNotReplacedByAnEmptyOne(t *testing.T) {
	t.Parallel()
	for _, stream := range []string{"BOARDLOG", "KV_BOARDLOG_USERS", "BOARDLOG_SNAPSHOTS"} {
		server := servertest.Start(t)
		server.Operator.NewBoard(t, "b")
		server.Stop()
		settings := filepath.Join(string(filesOf(server, stream)), "..", "meta.inf")
		sound := must(os.ReadFile(settings))
		must(0, os.WriteFile(settings, sound[:10], 0o600))
		if stream != "BOARDLOG_SNAPSHOTS" { // A cache is made anew.
			mustNotOpen(t, server.Config, "opy ")
			must(0, os.WriteFile(settings, sound, 0o600))
		}
		server.Another(t).As(t, server.Operator).Records(t, "b")
	}
}

// use does a little of everything that needs NATS.
func use(t *testing.T, nats services.NATSConfig) (*servertest.Server, *bytes.Buffer) {
	server := servertest.Start(t, servertest.With(func(config *services.Config) { config.NATS = nats }))
	operator, ctx := server.Operator, t.Context()
	user := must(operator.User.CreateUser(ctx, &boardlogv1.CreateUserRequest{Name: "erased", Email: "erased@example.com"})).GetUser()
	must(operator.User.EraseUser(ctx, &boardlogv1.EraseUserRequest{UserId: user.GetId()}))
	must(operator.User.CreateLoginLink(ctx, &boardlogv1.CreateLoginLinkRequest{}))
	operator.NewBoard(t, "b")
	operator.AddCards(t, "b", 1000)
	must(operator.Board.CopyBoard(ctx, &boardlogv1.CopyBoardRequest{BoardId: "b", NewBoardId: "copy"}))
	must(operator.Board.PurgeBoard(ctx, &boardlogv1.PurgeBoardRequest{BoardId: "copy"}))
	must(operator.Presence.SetPresence(ctx, &boardlogv1.SetPresenceRequest{BoardId: "b", ClientId: "c"}))
	other := server.Another(t).Operator
	testenv.Eventually(t, "presence reaches another node", func() bool {
		return len(must(other.Presence.GetPresence(ctx, &boardlogv1.GetPresenceRequest{BoardId: "b"})).GetPresence().GetVisitors()) == 1
	})
	if events := other.History(t, "b", ""); len(events) != 1003 {
		t.Errorf("another node reads %d events", len(events))
	}
	if found := must(verify(t, operator, false)); found != "" {
		t.Errorf("verify finds %q", found)
	}
	file := new(bytes.Buffer)
	must(backUp(t, operator, &boardlogv1.BackupRequest{}, file))
	return server, file
}

func TestNamespacesShareAnAccountAndNothingElse(t *testing.T) {
	t.Parallel()
	url := testenv.StartNATS(t).URL()
	first := servertest.Start(t, servertest.WithNATS(url)).Operator
	first.NewBoard(t, "b")
	second, file := use(t, services.NATSConfig{URL: url, Namespace: "second"})

	_, err := second.As(t, first).Replay.GetBoard(t.Context(), &boardlogv1.GetBoardRequest{BoardId: "b"})
	servertest.Refused(t, err, refusal.Unauthenticated)
	visitors := must(first.Presence.GetPresence(t.Context(), &boardlogv1.GetPresenceRequest{BoardId: "b"})).GetPresence().GetVisitors()
	if events := first.History(t, "b", ""); len(events) != 3 || len(visitors) > 0 {
		t.Errorf("the first installation has %d events and the visitors %v", len(events), visitors)
	}

	must(backup.Restore(t.Context(), bytes.NewReader(file.Bytes()), natsconn.Config{URL: url, Namespace: "third", Logger: testenv.Logger(t)}))
	third := servertest.Start(t, servertest.With(func(config *services.Config) { config.NATS = services.NATSConfig{URL: url, Namespace: "third"} }))
	if events := third.As(t, second.Operator).History(t, "b", ""); len(events) != 1003 {
		t.Errorf("the restored installation has %d events", len(events))
	}
}

func TestTheManualsPermissionsAreEnough(t *testing.T) {
	t.Parallel()
	permissions := regexp.MustCompile(`(?s)permissions \{.*?\n\}`).Find(must(os.ReadFile("../../docs/reference/nats.md")))
	if permissions == nil {
		t.Fatal("the manual lists no permissions")
	}
	nats := testenv.StartNATS(t, configured(t, "no_auth_user: u\nauthorization { users: [{user: u, password: p\n"+string(permissions)+"\n}] }"))
	_, file := use(t, services.NATSConfig{URL: nats.URL(), Namespace: "acme"})
	nats = testenv.StartNATS(t, configured(t, "no_auth_user: u\nauthorization { users: [{user: u, password: p\n"+string(permissions)+"\n}] }"))
	must(backup.Restore(t.Context(), bytes.NewReader(file.Bytes()), natsconn.Config{URL: nats.URL(), Namespace: "acme", Logger: testenv.Logger(t)}))
}

func TestJetStreamIsReachedInItsDomain(t *testing.T) {
	t.Parallel()
	port := testenv.FreePort(t)
	testenv.StartNATS(t, configured(t, fmt.Sprintf("jetstream { domain: hub }\nleafnodes { listen: \"127.0.0.1:%d\" }", port)))
	leaf := testenv.StartNATS(t, configured(t, fmt.Sprintf("jetstream { domain: leaf }\nleafnodes { remotes: [{url: \"nats://127.0.0.1:%d\"}] }", port)))
	hub := testenv.Connect(t, natsconn.Config{URL: leaf.URL(), Domain: "hub"}).JetStream
	testenv.Eventually(t, "the leaf reaches the hub", func() bool {
		_, err := hub.AccountInfo(t.Context())
		return err == nil
	})
	use(t, services.NATSConfig{URL: leaf.URL(), Domain: "hub"})
	if own := must(testenv.Connect(t, natsconn.Config{URL: leaf.URL()}).JetStream.AccountInfo(t.Context())); own.Streams > 0 {
		t.Errorf("the leaf has %d streams of its own", own.Streams)
	}
}
