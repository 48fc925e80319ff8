package erasure_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/storage/erasure"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only on a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkSweepAtStart has 100,000 boards write five commits each in turn, and redacts 1,000 of
// them. It waits for the oldest purge to be finished. The CPU time includes NATS's. Use -benchtime=1x.
func BenchmarkSweepAtStart(b *testing.B) {
	s := newSite(b)
	oldest := s.board("oldest")
	oldest.tombstone()
	boards := make([]history, 100_000)
	for i := range boards {
		boards[i] = history{site: s, key: eventlog.Board(fmt.Sprint("b", i))}
	}
	for range 5 {
		for start := 0; start < len(boards); start += eventlog.MaxBatch {
			var commits []*eventlog.Commit
			for i := range eventlog.MaxBatch {
				commits = append(commits, boards[start+i].next(api.EventCardUpdated, card(strings.Repeat("x", 400))))
			}
			s.check(s.log.Append(b.Context(), commits...))
			for i, commit := range commits {
				boards[start+i].head = commit.Mark
			}
		}
	}
	for i := range 1000 {
		boards[i*100].redact("cards/c")
	}
	newest := s.board("newest")
	newest.tombstone()

	b.ResetTimer()
	started, cpu := time.Now(), cpuTime()
	s.sweep(erasure.Config{})
	for _, purged := range []*history{newest, oldest} {
		for purged.commits() > 1 {
			time.Sleep(100 * time.Millisecond)
		}
		b.ReportMetric(time.Since(started).Seconds(), "s-to-"+purged.key.BoardID())
	}
	b.ReportMetric((cpuTime() - cpu).Seconds(), "cpu-s")
}
