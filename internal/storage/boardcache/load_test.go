package boardcache_test

import (
	"fmt"
	"testing"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/testenv"
)

var marker = &boardlogv1.Record{Key: api.CardKey("marker"), Value: &boardlogv1.Record_Card{Card: &boardlogv1.Card{}}}

// saveMarker stores a snapshot with a record that the log lacks, which shows where a state came from.
func (h *history) saveMarker(t testing.TB) {
	parts := []*stored.SnapshotPart{{Records: []*stored.StampedRecord{{Record: marker, Seq: 1}}}}
	if err := h.env.Log.SaveSnapshot(t.Context(), h.key, eventlog.StateSnapshot(h.view.Head.Seq), h.view.Head, parts); err != nil {
		t.Fatal(err)
	}
}

func coldCache(t testing.TB, env *testenv.LogEnv) *boardcache.Cache {
	cache := boardcache.New(env.Log, boardcache.Config{Logger: testenv.Logger(t)})
	testenv.Background(t, cache.Run)
	return cache
}

// preloadedCache adds enough boards that a scan of the whole log pays, and has a new cache make it.
func preloadedCache(t testing.TB, env *testenv.LogEnv) *boardcache.Cache {
	var keys []eventlog.Key
	for n := range 2 * boardcache.ManyColdBoards {
		other := newHistory(t, env, fmt.Sprint("other", n), 7)
		other.commit(t, 1)
		keys = append(keys, other.key)
	}
	cache, end := coldCache(t, env), must(env.Log.End(t.Context()))
	for preload, more := cache.PreloadOf(keys), true; more; {
		more = must(preload.Step(t.Context(), end))
	}
	return cache
}

func eachWayToLoad(t *testing.T, test func(*testing.T, *testenv.LogEnv, func(testing.TB, *testenv.LogEnv) *boardcache.Cache)) {
	t.Run("one by one", func(t *testing.T) { test(t, testenv.Log(t), coldCache) })
	t.Run("preloaded", func(t *testing.T) { test(t, testenv.Log(t), preloadedCache) })
}

func TestAPreloadGoesOnFromEachSnapshot(t *testing.T) {
	env := testenv.Log(t)
	saved, unsaved := newHistory(t, env, "saved", 7), newHistory(t, env, "unsaved", 7)
	saved.commit(t, 3)
	saved.saveMarker(t)
	for range 2 {
		saved.commit(t, 1)
		unsaved.commit(t, 2)
	}
	cache := preloadedCache(t, env)
	if !cache.Holds(saved.key) || !cache.Holds(unsaved.key) {
		t.Fatal("a board was not loaded")
	}
	if state := must(cache.Current(t.Context(), saved.key)).State; state.Get(marker.GetKey()) == nil || state.Len() != 3 || state.Seq() != 5 {
		t.Errorf("the saved board has %d records at event %d", state.Len(), state.Seq())
	}
	if !sameState(must(cache.Current(t.Context(), unsaved.key)).State, unsaved.view.State) {
		t.Error("the board with no snapshot differs")
	}
}

func TestAFirstLoadNoticesALostEnd(t *testing.T) {
	eachWayToLoad(t, func(t *testing.T, env *testenv.LogEnv, start func(testing.TB, *testenv.LogEnv) *boardcache.Cache) {
		shortened := newHistory(t, env, "shortened", 7)
		for range 3 {
			shortened.commit(t, 1)
		}
		testenv.Background(t, env.Log.KeepHighWaterMarks)
		notes := must(env.Conn.JetStream.Stream(t.Context(), "BOARDLOG_HEADS"))
		testenv.Eventually(t, "the head is noted", func() bool { return must(notes.Info(t.Context())).State.Msgs > 0 })
		if err := must(env.Conn.JetStream.Stream(t.Context(), "BOARDLOG")).DeleteMsg(t.Context(), shortened.view.Head.StreamSeq); err != nil {
			t.Fatal(err)
		}
		if _, err := start(t, env).Cached(t.Context(), shortened.key); refusal.ReasonOf(err) != refusal.Quarantined {
			t.Errorf("got %v", err)
		}
	})
}
