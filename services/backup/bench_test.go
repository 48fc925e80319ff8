package backup_test

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"runtime"
	"testing"

	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services/backup"
)

var benchCards = flag.Int("cards", 200_000, "how many cards BenchmarkBackup's log has, on 10 boards")

func BenchmarkBackup(b *testing.B) {
	server := servertest.Start(b)
	for i := range 10 {
		board := fmt.Sprint("b", i)
		server.Operator.NewBoard(b, board)
		server.Operator.AddCards(b, board, *benchCards/10)
	}
	file := servertest.Must(download(b, server))
	perSecond := func(b *testing.B) { b.ReportMetric(float64(*benchCards*b.N)/b.Elapsed().Seconds(), "events/s") }
	b.Run("backup", func(b *testing.B) {
		for b.Loop() {
			servertest.Must(download(b, server))
		}
		perSecond(b)
		b.ReportMetric(float64(len(file))/float64(*benchCards), "file-B/event")
	})
	server.Stop()
	b.Run("restore", func(b *testing.B) {
		for b.Loop() {
			servertest.Must(backup.Restore(b.Context(), bytes.NewReader(file), into(b, b.TempDir())))
		}
		perSecond(b)
	})
	// What the reader holds half-way through must not grow with -cards.
	b.Run("reader's memory", func(b *testing.B) {
		for b.Loop() {
			before := liveHeap()
			midway := hook(func() { b.ReportMetric(float64(liveHeap()-before)/1024, "live-KiB") })
			servertest.Must(backup.Check(io.MultiReader(bytes.NewReader(file[:len(file)/2]), midway,
				bytes.NewReader(file[len(file)/2:]))))
		}
	})
}

// hook is an empty reader that runs when it is reached.
type hook func()

func (h hook) Read([]byte) (int, error) {
	h()
	return 0, io.EOF
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // Pools are emptied in two steps.
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
