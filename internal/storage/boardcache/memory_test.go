package boardcache_test

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/telemetry"
	"github.com/boardlog/boardlog/internal/testenv"
)

// fill gives cards 0 to count-1 a title of some KiB, in one commit each.
func (h *history) fill(t testing.TB, count, kib int) {
	for i := range count {
		key := api.CardKey(fmt.Sprint("c", i))
		after := &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Card{Card: &boardlogv1.Card{
			Title: strings.Repeat("x", kib<<10), ListId: "todo", Rank: fmt.Sprint(i),
		}}}
		h.append(t, []*boardlogv1.Event{{
			Seq: h.view.Head.Seq + 1, Type: api.EventCardUpdated, Time: timestamppb.Now(),
			Changes: []*boardlogv1.Change{{Key: key, Before: h.view.State.Get(key), After: after}},
		}}, nil)
	}
}

func onBehalfOf(t testing.TB, userID string) context.Context {
	ctx, request := telemetry.Shared(t.Context(), nil)
	request.SetUser(userID)
	return ctx
}

// overdraw leaves other work only what fits in the budget, until release.
func overdraw(t testing.TB, cache *boardcache.Cache) (release func()) {
	_, release, err := cache.Reserve(onBehalfOf(t, "filler"), 1<<40)
	if err != nil {
		t.Fatal(err)
	}
	return release
}

func visitAt(ctx context.Context, cache *boardcache.Cache, key eventlog.Key, seq uint64) (past boardcache.View, err error) {
	present := func(ctx context.Context) (boardcache.View, error) { return cache.Current(ctx, key) }
	visit := boardcache.Visit{Key: key, Present: present, Points: []boardcache.Point{{Seq: &seq}}}
	err = cache.Visit(ctx, visit, func(_ boardcache.View, views []boardcache.View) error {
		past = views[0]
		return nil
	})
	return past, err
}

func collected(state weak.Pointer[board.State]) func() bool {
	return func() bool {
		runtime.GC()
		return state.Value() == nil
	}
}

func TestLargeLoadsWaitForMemoryAndSmallOnesDoNot(t *testing.T) {
	env := testenv.Log(t)
	large, small := newHistory(t, env, "large", 1), newHistory(t, env, "small", 3)
	large.fill(t, 12, 256)
	large.fill(t, 2, 256) // The log outgrows the board, so a snapshot falls due.
	small.commit(t, 5)
	testenv.Eventually(t, "a snapshot has several parts", func() bool {
		seqs := must(env.Log.StateSnapshots(t.Context(), large.key))
		return len(seqs) > 0 && must(env.Log.SnapshotParts(t.Context(), large.key, eventlog.StateSnapshot(seqs[len(seqs)-1]))) > 1
	})
	for _, from := range []string{"a snapshot", "the log"} {
		var warnings strings.Builder
		config := boardcache.Config{WorkBytes: 3 << 20, WorkWait: time.Nanosecond, Logger: slog.New(slog.NewTextHandler(&warnings, nil))}
		cold := boardcache.New(env.Log, config)
		release := cold.FillLoads()
		if _, err := cold.Current(t.Context(), large.key); refusal.ReasonOf(err) != refusal.Busy {
			t.Fatalf("a load from %s with no room gave %v", from, err)
		}
		if most := map[string]int{"a snapshot": 1 << 20, "the log": 5 << 19}[from]; cold.Bytes() > most || warnings.Len() > 0 {
			t.Errorf("a refused load from %s took %d bytes, and logged %q", from, cold.Bytes(), warnings.String())
		}
		must(cold.Current(t.Context(), small.key))
		release()
		if !sameState(must(cold.Current(t.Context(), large.key)).State, large.view.State) {
			t.Errorf("the next load from %s gave another board", from)
		}
		if err := env.Log.DeleteSnapshots(t.Context(), large.key); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAPastIsChargedForItsOwnSize(t *testing.T) {
	env := testenv.Join(t, testenv.Log(t).Conn, boardcache.Config{WorkBytes: 24 << 20, WorkWait: time.Nanosecond, SnapshotBytes: 1 << 30})
	shrunk := newHistory(t, env, "b", 1)
	shrunk.fill(t, 16, 256)
	largest := shrunk.view
	shrunk.fill(t, 16, 0)
	release := overdraw(t, env.Boards)
	must(visitAt(t.Context(), env.Boards, shrunk.key, 1))
	if _, err := visitAt(t.Context(), env.Boards, shrunk.key, largest.Head.Seq); refusal.ReasonOf(err) != refusal.Busy {
		t.Fatalf("a past that is larger than a user's share gave %v", err)
	}
	release()
	if !sameState(must(visitAt(t.Context(), env.Boards, shrunk.key, largest.Head.Seq)).State, largest.State) {
		t.Error("alone, it gave another board")
	}
}

func TestAVisitThatWaitsKeepsNoBoardAliveAndIsAuthorizedAgain(t *testing.T) {
	env := testenv.Log(t)
	written := newHistory(t, env, "b", 3)
	written.commit(t, 5)
	cache := boardcache.New(env.Log, boardcache.Config{WorkBytes: 3, Logger: testenv.Logger(t)})
	state, release := weak.Make(must(cache.Current(t.Context(), written.key)).State), overdraw(t, cache)
	asked := 0
	present := func(ctx context.Context) (boardcache.View, error) {
		asked++
		if asked > 1 {
			return boardcache.View{}, refusal.NoBoard("b")
		}
		return cache.Current(ctx, written.key)
	}
	visited := make(chan error, 1)
	go func() {
		visit := boardcache.Visit{Key: written.key, Present: present, Points: []boardcache.Point{{Seq: new(uint64(2))}}}
		visited <- cache.Visit(t.Context(), visit, func(boardcache.View, []boardcache.View) error { return nil })
	}()
	testenv.Eventually(t, "the visit waits", func() bool { return cache.Waiting() == 1 })
	cache.Forget(written.key)
	testenv.Eventually(t, "the board is collected", collected(state))
	release()
	if err := <-visited; refusal.ReasonOf(err) != refusal.BoardNotFound {
		t.Fatalf("a caller who lost access while waiting got %v", err)
	}
}

func TestWorkThatOverdrawsCanNestAndLoad(t *testing.T) {
	env := testenv.Log(t)
	written := newHistory(t, env, "b", 1)
	written.fill(t, 8, 256)
	cache := boardcache.New(env.Log, boardcache.Config{WorkBytes: 3, WorkWait: time.Nanosecond, Logger: testenv.Logger(t)})
	ctx, release, err := cache.Reserve(t.Context(), 1<<20)
	defer release()
	if err != nil {
		t.Fatal(err)
	}
	if past := must(visitAt(ctx, cache, written.key, 7)); past.State.CardCount() != 7 {
		t.Errorf("the past has %d cards", past.State.CardCount())
	}
	if _, err := visitAt(t.Context(), cache, written.key, 6); refusal.ReasonOf(err) != refusal.Busy {
		t.Errorf("the nested visit gave up the outer claim: other work got %v", err)
	}
}

func TestAHeldViewGoesWithItsEntryOrOnceTheBoardHasChangedALot(t *testing.T) {
	env := testenv.Log(t)
	written := newHistory(t, env, "b", 1)
	written.fill(t, 1, 512)
	held, alone := written.view, env.Boards.Bytes()
	hold := env.Boards.Hold(written.key, held)
	written.fill(t, 1, 512)
	if view, _ := hold.View(); view.State != held.State || env.Boards.Bytes() < alone+512<<10 {
		t.Fatalf("after one edit the view is at %d, and the cache counts %d bytes", view.Head.Seq, env.Boards.Bytes())
	}
	for range 8 {
		written.fill(t, 1, 512)
	}
	if _, ok := hold.View(); ok {
		t.Error("the view outlasted 9 MiB of edits")
	}
	hold = env.Boards.Hold(written.key, written.view)
	env.Boards.Forget(written.key)
	if _, ok := hold.View(); ok {
		t.Error("the view outlasted its entry")
	}
}
