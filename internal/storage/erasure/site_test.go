package erasure_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/erasure"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// site is a NATS server that a test can crash, and a log on it.
type site struct {
	t       testing.TB
	options *server.Options
	nats    *server.Server
	conn    *natsconn.Conn
	log     *eventlog.Log
}

func newSite(t testing.TB, changes ...func(*server.Options)) *site {
	s := &site{t: t, options: &server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true,
		JetStream: true, StoreDir: t.TempDir(), MaxPayload: 2 * natsconn.MinPayload,
	}}
	for _, change := range changes {
		change(s.options)
	}
	s.start()
	t.Cleanup(s.stop)
	s.conn = testenv.Connect(t, natsconn.Config{URL: s.nats.ClientURL()})
	s.log = must(eventlog.Open(t.Context(), s.conn, testenv.Logger(t)))
	return s
}

func (s *site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) start() {
	s.nats = must(server.NewServer(s.options.Clone()))
	s.nats.Start()
	if !s.nats.ReadyForConnections(testenv.Patience) {
		s.t.Fatal("NATS did not start")
	}
	if address, ok := s.nats.Addr().(*net.TCPAddr); ok {
		s.options.Port = address.Port
	}
}

func (s *site) stop() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

// crash restarts NATS without the indexes that only a clean stop brings up to date.
func (s *site) crash() {
	reconnects := s.log.Reconnects()
	s.stop()
	for _, index := range must(filepath.Glob(filepath.Join(s.options.StoreDir, "jetstream/*/streams/*/msgs/index.db"))) {
		s.check(os.Remove(index))
	}
	s.start()
	testenv.Eventually(s.t, "NATS is back", func() bool { return s.log.Reconnects() > reconnects })
}

// sweep starts a node's feed and sweeper.
func (s *site) sweep(config erasure.Config) *erasure.Sweeper {
	config.Delay, config.Logger = 20*time.Millisecond, testenv.Logger(s.t)
	feed := must(s.log.Follow(s.t.Context()))
	sweeper := erasure.NewSweeper(s.log, feed, config)
	testenv.Background(s.t, sweeper.Run, func(ctx context.Context) { feed.Run(ctx, sweeper) })
	return sweeper
}

// history writes a board as a node does that dies before each clean-up.
type history struct {
	*site
	key  eventlog.Key
	head eventlog.Mark
}

func (s *site) board(id string) *history {
	h := &history{site: s, key: eventlog.Board(id)}
	h.write(card("secret"))
	return h
}

func card(title string) *boardlogv1.Record {
	return &boardlogv1.Record{Key: "cards/c", Value: &boardlogv1.Record_Card{Card: &boardlogv1.Card{Title: title}}}
}

func (h *history) next(eventType string, records ...*boardlogv1.Record) *eventlog.Commit {
	event := &boardlogv1.Event{Seq: h.head.Seq + 1, Type: eventType, Time: timestamppb.Now()}
	for _, record := range records {
		event.Changes = append(event.Changes, &boardlogv1.Change{Key: record.GetKey(), After: record})
	}
	return must(eventlog.NewCommit(h.key, h.head, []*boardlogv1.Event{event}, nil))
}

func (h *history) append(commit *eventlog.Commit) {
	h.check(h.log.Append(h.t.Context(), commit))
	h.head = commit.Mark
}

func (h *history) write(record *boardlogv1.Record) { h.append(h.next(api.EventCardUpdated, record)) }

func (h *history) tombstone() { h.append(h.next(api.EventBoardPurged)) }

func (h *history) redact(key string) {
	note := &boardlogv1.Record_Redaction{Redaction: &boardlogv1.Redaction{Seq: h.head.Seq + 1}}
	h.append(h.next(api.EventRecordRedacted, &boardlogv1.Record{Key: api.RedactionKey(key), Value: note}))
}

// fill appends small commits, a full batch at a time.
func (h *history) fill(batches int) {
	for range batches {
		commits := make([]*eventlog.Commit, eventlog.MaxBatch)
		for i := range commits {
			commits[i] = h.next(api.EventCardUpdated, card("filler"))
			h.head = commits[i].Mark
		}
		h.check(h.log.Append(h.t.Context(), commits...))
		h.head = commits[len(commits)-1].Mark
	}
}

func (h *history) save(name eventlog.SnapshotName, record *boardlogv1.Record) {
	parts := []*stored.SnapshotPart{{Records: []*stored.StampedRecord{{Record: record, Seq: h.head.Seq}}}}
	h.check(h.log.SaveSnapshot(h.t.Context(), h.key, name, h.head, parts))
}

func (h *history) snapshot(record *boardlogv1.Record) {
	h.save(eventlog.StateSnapshot(h.head.Seq), record)
}

// pack stores a pack of the commits from event first on.
func (h *history) pack(first uint64) { testenv.SavePack(h.t, h.conn, h.log, h.key, first) }

func (h *history) commits() uint64 { return must(h.log.CountCommits(h.t.Context(), h.key)) }

func (h *history) parts() int { return len(must(h.log.Parts(h.t.Context(), h.key))) }

func (h *history) awaitPurged() {
	h.t.Helper()
	testenv.Eventually(h.t, h.key.String()+" has only its tombstone", func() bool { return h.commits() == 1 && h.parts() == 0 })
}

func (h *history) awaitNoSnapshots() {
	h.t.Helper()
	testenv.Eventually(h.t, h.key.String()+" has no snapshots", func() bool { return h.parts() == 0 })
}

// awaitEarlierChecks returns once the sweeper has checked what its feed had brought. Boards that
// fall due together are checked in any order, so that takes two purges.
func (s *site) awaitEarlierChecks() {
	for _, id := range []string{"signal1", "signal2"} {
		signal := s.board(id)
		signal.tombstone()
		signal.awaitPurged()
	}
}

// eraseWholeBlocks purges one board and redacts another, and cleans up after both as a node does.
// Each clean-up empties a block that holds NATS's record of an earlier deletion. NATS then keeps
// that block's file, and does not record that its messages are gone.
func (s *site) eraseWholeBlocks() (purged, redacted *history) {
	large := card(strings.Repeat("x", 3<<20))
	other, earlier := s.board("other"), s.board("earlier")
	purged, redacted = s.board("purged"), s.board("redacted")
	other.snapshot(card(""))
	earlier.snapshot(card(""))
	earlier.tombstone()
	for i := range uint64(5) {
		purged.write(large)
		redacted.save(eventlog.StateSnapshot(i+1), large)
		if i == 2 {
			s.check(s.log.Purge(s.t.Context(), earlier.key, earlier.head))
		}
	}
	other.save(eventlog.RequestsSnapshot, nil)
	for range 5 {
		redacted.write(card("secret"))
	}
	purged.tombstone()
	redacted.redact("cards/c")
	s.check(s.log.Purge(s.t.Context(), purged.key, purged.head))
	s.check(s.log.DeleteSnapshots(s.t.Context(), redacted.key))
	return purged, redacted
}
