package boardcache_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/testenv"
)

// BenchmarkPastAgainstPresent reads a board of 2,000 cards with an empty cache: its present, and
// a random past. A read of the past loads the present too, since access is checked on that.
func BenchmarkPastAgainstPresent(b *testing.B) {
	for _, events := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(events, " events"), func(b *testing.B) {
			env, random := testenv.Log(b), rand.New(rand.NewPCG(1, 1))
			written := newHistory(b, env, "b", 2000)
			for range events / 50 {
				written.commit(b, 50)
			}
			read := func(seq *uint64) time.Duration {
				cold, start := boardcache.New(env.Log, boardcache.Config{Logger: testenv.Logger(b)}), time.Now()
				now := must(cold.Current(b.Context(), written.key))
				must(cold.At(b.Context(), written.key, now, boardcache.Point{Seq: seq}))
				return time.Since(start)
			}
			var present, past time.Duration
			for b.Loop() {
				// The present's cost depends on how far its last snapshot lies behind, so that varies too.
				written.commit(b, 50)
				present += read(nil)
				past += read(new(1 + random.Uint64N(uint64(events))))
			}
			b.ReportMetric(present.Seconds()*1000/float64(b.N), "present-ms")
			b.ReportMetric(past.Seconds()*1000/float64(b.N), "past-ms")
			b.ReportMetric(past.Seconds()/present.Seconds(), "past/present")
		})
	}
}
