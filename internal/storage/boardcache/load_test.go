package boardcache_test

import (
	"fmt"
	"testing"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/dedup"
	"github.com/boardlog/boardlog/internal/testenv"
)

func coldCache(t testing.TB, env *testenv.LogEnv) *boardcache.Cache {
	cache := boardcache.New(env.Log, boardcache.Config{Logger: testenv.Logger(t)})
	testenv.Background(t, cache.Run)
	return cache
}

func TestAFirstLoadNoticesALostEnd(t *testing.T) {
	env := testenv.Log(t)
	shortened := newHistory(t, env, "shortened", 7)
	for range 3 {
		shortened.commit(t, 1)
	}
	env.AwaitIndex(t)
	testenv.Background(t, env.Log.KeepHighWaterMarks)
	notes := must(env.Conn.JetStream.Stream(t.Context(), "BOARDLOG_HEADS"))
	testenv.Eventually(t, "the head is noted", func() bool { return must(notes.Info(t.Context())).State.Msgs > 0 })
	if err := must(env.Conn.JetStream.Stream(t.Context(), "BOARDLOG")).DeleteMsg(t.Context(), shortened.view.Head.StreamSeq); err != nil {
		t.Fatal(err)
	}
	if _, err := coldCache(t, env).Cached(t.Context(), shortened.key); refusal.ReasonOf(err) != refusal.Quarantined {
		t.Errorf("got %v", err)
	}
}

func TestABoardLoadedFromALocalSnapshotIsTheSameAndKnowsItsRequests(t *testing.T) {
	env := testenv.Log(t)
	written := newHistory(t, env, "b", 7)
	find := func(cache *boardcache.Cache, seq uint64) *dedup.Applied {
		request := dedup.Request{Key: written.key, ActorID: "usr_a", ID: fmt.Sprint("r", seq)}
		return must(dedup.Find(t.Context(), env.Log, cache, written.view.Head, request))
	}
	for round := range 6 {
		written.commit(t, 1)
		env.AwaitIndex(t)
		find(env.Boards, 1)
		written.commit(t, 40)
		saved := written.view.Head
		testenv.Eventually(t, "a local snapshot is saved", func() bool {
			_, at := env.Log.LoadLocalSnapshot(written.key)
			return at.Tag == saved.Tag
		})
		for range round / 2 {
			written.commit(t, 1)
		}
		cold := coldCache(t, env)
		if round%2 == 0 {
			cold.BeginWrite(written.key)()
		}
		if !sameState(must(cold.Current(t.Context(), written.key)).State, written.view.State) {
			t.Fatalf("in round %d, the state differs", round)
		}
		head := written.view.Head.Seq
		if find(cold, 1) == nil || find(cold, saved.Seq) == nil || find(cold, head) == nil || find(cold, head+1) != nil {
			t.Fatalf("in round %d, the requests differ", round)
		}
	}
	// A repair resets the cache, to forget what may have come from a wrong snapshot.
	env.Boards.Reset()
	if content, _ := env.Log.LoadLocalSnapshot(written.key); content != nil {
		t.Error("a local snapshot has outlived a reset")
	}
}

func TestABoardIsNotEvictedDuringAWrite(t *testing.T) {
	env := testenv.Log(t)
	written, other := newHistory(t, env, "written", 7), newHistory(t, env, "other", 7)
	written.commit(t, 3)
	other.commit(t, 3)
	cache := boardcache.New(env.Log, boardcache.Config{Bytes: 1, Logger: testenv.Logger(t)})
	survives := func() bool {
		before := must(cache.Cached(t.Context(), written.key))
		must(cache.Cached(t.Context(), other.key))
		return must(cache.Cached(t.Context(), written.key)).State == before.State
	}
	done := cache.BeginWrite(written.key)
	if !survives() {
		t.Error("the board was loaded twice")
	}
	done()
	if survives() {
		t.Error("the board stayed in a full cache after the write")
	}
}
