package eventlog_test

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var (
	one, two = eventlog.Board("one"), eventlog.Board("two")
	epoch    = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// commitAfter returns a commit whose event n happens n seconds after the epoch.
func commitAfter(key eventlog.Key, after eventlog.Mark, count int) *eventlog.Commit {
	var events []*boardlogv1.Event
	for i := range uint64(count) {
		seq := after.Seq + i + 1
		events = append(events, &boardlogv1.Event{Seq: seq, Time: timestamppb.New(epoch.Add(time.Duration(seq) * time.Second))})
	}
	return must(eventlog.NewCommit(key, after, events, nil))
}

func grow(t *testing.T, log *eventlog.Log, key eventlog.Key, after eventlog.Mark, count int) eventlog.Mark {
	t.Helper()
	commit := commitAfter(key, after, count)
	if err := log.Append(t.Context(), commit); err != nil {
		t.Fatal(err)
	}
	return commit.Mark
}

func readAll(t *testing.T, log *eventlog.Log, key eventlog.Key, until eventlog.Mark) (events int, err error) {
	for commit, err := range log.Read(t.Context(), key, eventlog.Mark{}, until) {
		if err != nil {
			return events, err
		}
		events += len(commit.Events)
	}
	return events, nil
}

func TestAnAppendHoldsOnlyOnTopOfTheHead(t *testing.T) {
	log := testenv.Log(t).Log
	first := grow(t, log, one, eventlog.Mark{}, 2)
	head := grow(t, log, one, first, 1)
	for name, commits := range map[string][]*eventlog.Commit{
		"a second beginning":           {commitAfter(one, eventlog.Mark{}, 1)},
		"a stale mark":                 {commitAfter(one, first, 1)},
		"a batch with one stale board": {commitAfter(two, eventlog.Mark{}, 1), commitAfter(one, first, 1)},
	} {
		if err := log.Append(t.Context(), commits...); !errors.Is(err, eventlog.ErrAppendUnconfirmed) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if end := must(log.End(t.Context())); end != head.StreamSeq || must(log.Head(t.Context(), two)) != nil {
		t.Fatalf("the log ends at %d, want %d", end, head.StreamSeq)
	}
}

func TestEverySeqAndTimeIsFoundAmongOtherBoards(t *testing.T) {
	log, random := testenv.Log(t).Log, rand.New(rand.NewPCG(1, 2))
	var head, other eventlog.Mark
	for range 25 {
		for range random.IntN(2) * random.IntN(12) {
			other = grow(t, log, two, other, 1)
		}
		head = grow(t, log, one, head, 1+random.IntN(4))
	}
	for seq := uint64(1); seq <= head.Seq; seq++ {
		if commit := must(log.Locate(t.Context(), one, head, seq)); commit.Key != one || commit.First > seq || commit.Seq < seq {
			t.Fatalf("event %d was found in %d to %d", seq, commit.First, commit.Seq)
		}
		at := epoch.Add(time.Duration(seq) * time.Second)
		if on, before := must(log.SeqAt(t.Context(), one, head, at)), must(log.SeqAt(t.Context(), one, head, at.Add(-1))); on != seq || before != seq-1 {
			t.Fatalf("the time of event %d gives %d, and just before it %d", seq, on, before)
		}
	}
}

func TestAMissingCommitQuarantinesOnlyItsBoard(t *testing.T) {
	env := testenv.Log(t)
	log := env.Log
	lost := grow(t, log, one, grow(t, log, one, eventlog.Mark{}, 1), 2)
	head := grow(t, log, one, grow(t, log, one, lost, 1), 1)
	other := grow(t, log, two, eventlog.Mark{}, 3)
	if err := must(env.Conn.JetStream.Stream(t.Context(), "BOARDLOG")).DeleteMsg(t.Context(), lost.StreamSeq); err != nil {
		t.Fatal(err)
	}

	events, readErr := readAll(t, log, one, head)
	_, locateErr := log.Locate(t.Context(), one, head, lost.Seq)
	_, loadErr := testenv.Join(t, env.Conn, boardcache.Config{}).Boards.Current(t.Context(), one)
	for _, err := range []error{readErr, locateErr, loadErr} {
		if refusal.ReasonOf(err) != refusal.Quarantined || events != 1 {
			t.Errorf("got %d events and %v", events, err)
		}
	}
	if events := must(readAll(t, log, two, other)); events != 3 {
		t.Errorf("the other board has %d events", events)
	}
	for _, commit := range must(log.Scan(0).Next(t.Context(), other.StreamSeq)) {
		if broken := commit.Key == one && commit.First > 1; (commit.Err != nil) != broken {
			t.Errorf("a scan gives %s at %d with %v", commit.Key, commit.First, commit.Err)
		}
	}
}

func TestAMessageThatThisBuildCannotReadIsRefused(t *testing.T) {
	env := testenv.Log(t)
	header := func(level string) nats.Header {
		return nats.Header{"Boardlog-Commit": {level + " 1 1 0123456789abcdef - 2026-01-01T00:00:00Z open"}}
	}
	for id, test := range map[string]struct {
		header nats.Header
		body   string
		want   boardlogv1.Reason
	}{
		"newer":   {header("100"), "", refusal.UpgradeNeeded},
		"foreign": {nil, "hello", refusal.Quarantined},
		"garbled": {header("1"), "\xff\xff", refusal.Quarantined},
		"empty":   {header("1"), "", refusal.Quarantined},
	} {
		must(env.Conn.JetStream.PublishMsg(t.Context(), &nats.Msg{Subject: "boardlog.log.board." + id, Header: test.header, Data: []byte(test.body)}))
		if _, err := env.Boards.Current(t.Context(), eventlog.Board(id)); refusal.ReasonOf(err) != test.want {
			t.Errorf("%s: %v", id, err)
		}
	}
}

func TestASnapshotFromAnotherHistoryIsNotLoaded(t *testing.T) {
	log := testenv.Log(t).Log
	head, name := grow(t, log, one, eventlog.Mark{}, 1), eventlog.StateSnapshot(1)
	foreign := head
	foreign.Tag = "0123456789abcdef"
	for _, at := range []eventlog.Mark{head, foreign} {
		if err := log.SaveSnapshot(t.Context(), one, name, at, []*stored.SnapshotPart{{}, {}}); err != nil {
			t.Fatal(err)
		}
		if parts, _, err := log.LoadSnapshot(t.Context(), one, name); (err == nil && len(parts) == 2) != (at == head) {
			t.Errorf("with the tag %s: %d parts, %v", at.Tag, len(parts), err)
		}
	}
}

func TestAStreamThatDropsMessagesIsRefused(t *testing.T) {
	env := testenv.Log(t)
	config := must(env.Conn.JetStream.Stream(t.Context(), "BOARDLOG")).CachedInfo().Config
	config.MaxAge, config.Discard = 7*24*time.Hour, jetstream.DiscardOld
	must(env.Conn.JetStream.UpdateStream(t.Context(), config))
	if _, err := eventlog.Open(t.Context(), env.Conn, testenv.Logger(t)); err == nil {
		t.Fatal("the log opened")
	}
}

func TestTheCacheForgetsALogThatWasReplaced(t *testing.T) {
	env := testenv.Log(t)
	grow(t, env.Log, one, eventlog.Mark{}, 5)
	must(env.Boards.Current(t.Context(), one))
	if err := env.Conn.JetStream.DeleteStream(t.Context(), "BOARDLOG"); err != nil {
		t.Fatal(err)
	}
	head := grow(t, must(eventlog.Open(t.Context(), env.Conn, testenv.Logger(t))), one, eventlog.Mark{}, 2)
	testenv.Eventually(t, "the cache has the new history", func() bool {
		view, _ := env.Boards.Cached(t.Context(), one)
		return view.Head.Tag == head.Tag
	})
}
