package boardcache_test

import (
	"testing"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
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
