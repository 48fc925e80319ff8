package runner

import (
	"flag"
	"math"
	"testing"

	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
)

var (
	backlogBoards = flag.Int("backlog-boards", 8000, "the boards that BenchmarkBacklog writes in turn")
	backlogRounds = flag.Int("backlog-rounds", 25, "the commits of each of them")
)

// BenchmarkBacklog rebuilds a projection from events, with a cache that holds about a tenth of the boards. It does so
// board by board and, for comparison, in log order.
func BenchmarkBacklog(b *testing.B) {
	const boardBytes, cardBytes = 2048, 800
	cache := boardcache.Config{Bytes: *backlogBoards * (boardBytes + *backlogRounds*cardBytes) / 10}
	w := newWorld(b, testenv.Join(b, testenv.Connect(b, natsconn.Config{Dir: b.TempDir()}), cache))
	w.inTurn(*backlogBoards, *backlogRounds)
	run := func(b *testing.B, farBehind uint64) {
		for b.Loop() {
			uri, database := testenv.Mongo(b)
			w.store = openMongo(b, uri, database)
			n := w.start(titles{}, farBehindAt(farBehind), func(p *projection) { p.timing = defaultTiming })
			n.AwaitFirstGenerations(b.Context())
			n.stop()
		}
		b.ReportMetric(float64(b.N**backlogBoards**backlogRounds)/b.Elapsed().Seconds(), "events/s")
	}
	b.Run("by-board", func(b *testing.B) { run(b, defaultBacklogCommits) })
	b.Run("log-order", func(b *testing.B) { run(b, math.MaxInt64) })
}
