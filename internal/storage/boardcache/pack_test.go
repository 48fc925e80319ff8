package boardcache_test

import (
	"slices"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/testenv"
)

func TestAQuietBoardIsReadFromAPack(t *testing.T) {
	env := testenv.Log(t)
	quiet, busy := newHistory(t, env, "quiet", 5), newHistory(t, env, "busy", 5)
	var events []*boardlogv1.Event
	var third eventlog.Mark
	for i := range 14 {
		for range 20 {
			busy.commit(t, 1)
		}
		if i > 3 {
			env.Boards.Observe(&eventlog.Commit{Key: eventlog.Board("large"), Size: 8 << 20})
		}
		events = append(events, quiet.commit(t, 1+i%2)...)
		if i == 2 {
			third = quiet.view.Head
		}
	}
	snapshots := must(env.Conn.JetStream.Stream(t.Context(), "BOARDLOG_SNAPSHOTS"))
	testenv.Eventually(t, "there is a pack", func() bool {
		_, err := snapshots.GetLastMsgForSubject(t.Context(), "boardlog.snapshot.board.quiet.pack.1.0")
		return err == nil
	})
	readAll := func() (read []*boardlogv1.Event, err error) {
		for commit, err := range env.Log.Read(t.Context(), quiet.key, eventlog.Mark{}, quiet.view.Head) {
			if err != nil {
				return nil, err
			}
			read = append(read, commit.Events...)
		}
		return read, nil
	}

	// With a commit gone from the log, only its copy can give the whole history.
	if err := must(env.Conn.JetStream.Stream(t.Context(), "BOARDLOG")).DeleteMsg(t.Context(), third.StreamSeq); err != nil {
		t.Fatal(err)
	}
	if !slices.EqualFunc(must(readAll()), events, func(a, b *boardlogv1.Event) bool { return proto.Equal(a, b) }) {
		t.Error("the pack and the log after it differ from what was written")
	}
	for _, event := range events {
		if commit := must(env.Log.Locate(t.Context(), quiet.key, quiet.view.Head, event.GetSeq())); commit.Tag != event.GetTag() {
			t.Errorf("event %d was found in commit %v", event.GetSeq(), commit.Mark)
		}
	}
	if err := env.Log.DeleteSnapshots(t.Context(), quiet.key); err != nil {
		t.Fatal(err)
	}
	if _, err := readAll(); refusal.ReasonOf(err) != refusal.Quarantined {
		t.Errorf("without the pack, the read gave %v", err)
	}
}

func TestLoadingAScatteredBoardGivesItAPack(t *testing.T) {
	unflushed := testenv.StartNATS(t, func(options *server.Options) { options.SyncAlways = false })
	env := &testenv.LogEnv{Conn: testenv.Connect(t, natsconn.Config{URL: unflushed.URL()})}
	env.Log = must(eventlog.Open(t.Context(), env.Conn, testenv.Logger(t)))
	env.Boards = boardcache.New(env.Log, boardcache.Config{})
	together, scattered := newHistory(t, env, "together", 5), newHistory(t, env, "scattered", 5)
	for range 9 {
		together.commit(t, 1)
	}
	for range 8 {
		for range 8 << 10 {
			must(env.Conn.JetStream.PublishAsync("boardlog.log.board.other", nil, jetstream.WithStallWait(time.Minute)))
		}
		<-env.Conn.JetStream.PublishAsyncComplete()
		scattered.commit(t, 1)
	}

	restarted := boardcache.New(env.Log, boardcache.Config{Logger: testenv.Logger(t)})
	testenv.Background(t, restarted.Run)
	must(restarted.Current(t.Context(), together.key))
	must(restarted.Current(t.Context(), scattered.key))
	testenv.Eventually(t, "there is a pack", func() bool { return len(must(env.Log.Packs(t.Context(), scattered.key))) == 1 })
	if packs := must(env.Log.Packs(t.Context(), together.key)); len(packs) > 0 {
		t.Errorf("commits that lie together got the packs %v", packs)
	}
}

func TestABusyBoardIsPackedFromAnyEventOn(t *testing.T) {
	env := testenv.Log(t)
	busy := newHistory(t, env, "busy", 5)
	var events []*boardlogv1.Event
	// Commits of three events cross the ends of the segments.
	for range eventlog.PackEvents {
		events = append(events, busy.commit(t, 3)...)
	}
	testenv.Eventually(t, "there are three packs", func() bool {
		return slices.Equal(must(env.Log.Packs(t.Context(), busy.key)), []uint64{1, 513, 1025})
	})
	events = append(events, busy.commit(t, 3)...)
	for _, first := range []uint64{1, 2, 511, 512, 513, 514, 1025, 1027, 1536, 1539} {
		next := first - (first-1)%3
		for commit, err := range env.Log.ReadEncoded(t.Context(), busy.key, busy.view.Head, first, busy.view.Head.Seq) {
			if err != nil {
				t.Fatal(err)
			}
			for _, encoded := range must(commit.Encoded()) {
				if !proto.Equal(must(encoded.Decode()), events[next-1]) {
					t.Fatalf("from %d, event %d came in place of %d", first, encoded.Seq, next)
				}
				next++
			}
		}
		if next != uint64(len(events))+1 {
			t.Errorf("from %d, the read ended before %d", first, next)
		}
	}
}

func TestBoardsTakeTurnsAtPacksButForDenseOrRedactedOnes(t *testing.T) {
	env := *testenv.Log(t)
	// With no feed, this cache learns of the redaction only if it asks the log.
	env.Boards = boardcache.New(env.Log, boardcache.Config{SnapshotBytes: 1 << 30, Logger: testenv.Logger(t)})
	spreadOut := func(id string, eventsEach int) *history {
		written := newHistory(t, &env, id, 5)
		for range 9 {
			env.Boards.Observe(&eventlog.Commit{Key: eventlog.Board("large"), Size: 8 << 20})
			written.commit(t, eventsEach)
		}
		return written
	}
	spreadOut("dense", 20)
	elsewhere, redacted := env, spreadOut("redacted", 1)
	elsewhere.Boards, redacted.env = boardcache.New(env.Log, boardcache.Config{}), &elsewhere
	redacted.redact(t)
	first, second := spreadOut("first", 1), spreadOut("second", 1)

	testenv.Background(t, env.Boards.Run)
	testenv.Eventually(t, "both quiet boards have a pack", func() bool {
		return len(must(env.Log.Packs(t.Context(), first.key))) == 1 && len(must(env.Log.Packs(t.Context(), second.key))) == 1
	})
	if stored := must(env.Conn.JetStream.Stream(t.Context(), "BOARDLOG_SNAPSHOTS")).CachedInfo().State.LastSeq; stored != 2 {
		t.Errorf("%d packs were stored", stored)
	}
}

func TestABadPackIsPassedOver(t *testing.T) {
	env := testenv.Log(t)
	busy := newHistory(t, env, "busy", 5)
	busy.commit(t, 200)
	name := eventlog.PackSnapshot(1)
	for _, pack := range [][]byte{nil, []byte("\xff\xff\xff\xff\x0f"), s2.Encode(nil, []byte("no pack"))} {
		if err := env.Log.SaveSnapshot(t.Context(), busy.key, name, busy.view.Head, []*stored.SnapshotPart{{Pack: pack}}); err != nil {
			t.Fatal(err)
		}
		if commit, err := env.Log.Locate(t.Context(), busy.key, busy.view.Head, 1); err != nil || len(commit.Events) != 200 {
			t.Errorf("beside the pack %q, the first event is in %v: %v", pack, commit, err)
		}
	}
}
