package boardcache_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/dedup"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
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

// history writes a board as a node does. Its event n is request "rn", and edits card n modulo cards.
type history struct {
	env   *testenv.LogEnv
	key   eventlog.Key
	cards uint64
	view  boardcache.View
}

func newHistory(t testing.TB, env *testenv.LogEnv, id string, cards uint64) *history {
	key := eventlog.Board(id)
	return &history{env: env, key: key, cards: cards, view: must(env.Boards.Current(t.Context(), key))}
}

func (h *history) commit(t testing.TB, count int) (events []*boardlogv1.Event) {
	var receipts []*stored.Receipt
	for i := range uint64(count) {
		seq := h.view.Head.Seq + i + 1
		key := api.CardKey(fmt.Sprint("c", seq%h.cards))
		after := &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Card{Card: &boardlogv1.Card{
			Title: fmt.Sprint(strings.Repeat("title ", 8), seq), ListId: "todo", Rank: fmt.Sprint(seq),
		}}}
		events = append(events, &boardlogv1.Event{
			Seq: seq, Type: api.EventCardUpdated, Time: timestamppb.New(time.Unix(int64(seq), 0)), ActorId: "usr_a", RequestId: fmt.Sprint("r", seq),
			Changes: []*boardlogv1.Change{{Key: key, Before: h.view.State.Get(key), After: after}},
		})
		receipts = append(receipts, &stored.Receipt{FirstSeq: seq})
	}
	h.append(t, events, receipts)
	return events
}

func (h *history) append(t testing.TB, events []*boardlogv1.Event, receipts []*stored.Receipt) {
	commit := must(eventlog.NewCommit(h.key, h.view.Head, events, receipts))
	if err := h.env.Log.Append(t.Context(), commit); err != nil {
		t.Fatal(err)
	}
	h.view = boardcache.View{State: h.view.State.Apply(events...), Head: commit.Mark}
	h.env.Boards.Appended(commit, h.view.State)
}

func sameState(a, b *board.State) bool {
	return a.Seq() == b.Seq() && a.Time().Equal(b.Time()) && slices.EqualFunc(slices.Collect(a.From("")), slices.Collect(b.From("")), func(a, b board.Entry) bool {
		return a.Seq == b.Seq && a.UnixMicro == b.UnixMicro && proto.Equal(a.Record, b.Record)
	})
}

func TestSnapshotsChangeNothingButSpeed(t *testing.T) {
	env := testenv.Join(t, testenv.Log(t).Conn, boardcache.Config{SnapshotBytes: 1024})
	written := newHistory(t, env, "b", 7)
	var events []*boardlogv1.Event
	for i := range 30 {
		events = append(events, written.commit(t, 1+i%3)...)
	}
	testenv.Eventually(t, "there are snapshots", func() bool { return len(must(env.Log.StateSnapshots(t.Context(), written.key))) > 3 })
	for _, with := range []string{"with snapshots", "without"} {
		cold := boardcache.New(env.Log, boardcache.Config{Logger: testenv.Logger(t)})
		now := must(cold.Current(t.Context(), written.key))
		for seq := range uint64(len(events) + 1) {
			if past := must(cold.At(t.Context(), written.key, now, boardcache.Point{Seq: &seq})); !sameState(past.State, board.Empty().Apply(events[:seq]...)) {
				t.Fatalf("%s, the board at %d differs", with, seq)
			}
		}
		if err := env.Log.DeleteSnapshots(t.Context(), written.key); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheCacheKeepsToItsBytes(t *testing.T) {
	const size = 100 << 10
	env := testenv.Join(t, testenv.Log(t).Conn, boardcache.Config{Bytes: size})
	var boards []*history
	for i := range 20 {
		boards = append(boards, newHistory(t, env, fmt.Sprint("b", i), 50))
		boards[i].commit(t, 50)
	}
	for _, written := range boards {
		if view := must(env.Boards.Cached(t.Context(), written.key)); !sameState(view.State, written.view.State) || env.Boards.Bytes() > size {
			t.Fatalf("%s is at %d, in a cache of %d bytes", written.key, view.Head.Seq, env.Boards.Bytes())
		}
	}
}

func TestARequestOlderThanTheIndexIsFoundFromSince(t *testing.T) {
	config := boardcache.Config{RememberedRequests: 10, SnapshotBytes: 512}
	env := testenv.Join(t, testenv.Log(t).Conn, config)
	written := newHistory(t, env, "b", 3)
	found := func(node *testenv.LogEnv, actor string, seq uint64, since *api.Cursor) bool {
		request := dedup.Request{Key: written.key, ActorID: actor, ID: fmt.Sprint("r", seq), Since: since}
		applied := must(dedup.Find(t.Context(), node.Log, node.Boards, written.view.Head, request))
		return applied != nil && applied.Events[0].GetSeq() == seq
	}
	for range 20 {
		written.commit(t, 2)
		found(env, "usr_a", 0, nil)
	}
	for _, node := range []*testenv.LogEnv{env, testenv.Join(t, env.Conn, config)} {
		for seq := uint64(1); seq <= 40; seq++ {
			if got := found(node, "usr_a", seq, nil); got != (seq > 30) {
				t.Errorf("request %d with no since: found %v", seq, got)
			}
			if !found(node, "usr_a", seq, &api.Cursor{Seq: seq - 1}) || found(node, "usr_b", seq, &api.Cursor{}) {
				t.Errorf("request %d must be found from the cursor before it, and for its own actor only", seq)
			}
		}
	}
}
