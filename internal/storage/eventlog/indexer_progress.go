package eventlog

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	progressInterval = 10 * time.Second
	// indexWait is the longest that one call to AwaitIndex blocks.
	indexWait = 250 * time.Millisecond
)

// fillProgress is zero unless the index is filling.
type fillProgress struct{ startedAt, reportedAt time.Time }

// Behind returns how many stream sequences of the log the index has not read.
func (x *Indexer) Behind() uint64 {
	end := x.feed.Reading()
	if x.log.usableIndex() == nil {
		return end
	}
	return end - min(x.log.index.through.Load(), end)
}

// isFilling reports whether the index is so far behind that reading the rest from JetStream is slow.
func (x *Indexer) isFilling() bool { return x.Behind() > warmSpan }

func (x *Indexer) reportProgress(ctx context.Context) {
	const worthReporting = 10 * warmSpan
	now, logger, progress := time.Now(), x.log.logger, &x.progress
	switch {
	case x.Behind() > worthReporting && now.Sub(progress.reportedAt) > progressInterval:
		if progress.startedAt.IsZero() {
			progress.startedAt = now
		}
		progress.reportedAt = now
		logger.InfoContext(ctx, "filling the board index; boards that are not in memory load slowly meanwhile",
			"percent", 100*x.position.StreamSeq/max(x.feed.Reading(), 1), "commits_left", x.Behind(), "dir", x.index.Dir())
	case !x.isFilling() && !progress.startedAt.IsZero():
		logger.InfoContext(ctx, "the board index is up to date", "took", now.Sub(progress.startedAt).Round(time.Second))
		*progress = fillProgress{}
	}
}

// AwaitIndex is for a job that will load the boards of many commits. While the index is filling, each load may search
// the whole log, so waiting is quicker. AwaitIndex waits briefly, and returns false if the job should call it again.
//
// A job does not wait if the index has far more commits to read than the job has, or is not working.
func (l *Log) AwaitIndex(ctx context.Context, commits uint64) (ready bool) {
	x := l.index.indexer.Load()
	if x == nil {
		return true
	}
	return x.await(ctx, indexWait, func() bool { return !x.isFilling() || commits < x.Behind()/4 || x.failing.Load() })
}

// await starts a lazy Indexer, and reports whether done became true within the timeout.
func (x *Indexer) await(ctx context.Context, timeout time.Duration, done func() bool) bool {
	x.start()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		stepped := x.stepped.Next()
		if done() {
			return true
		}
		select {
		case <-stepped:
		case <-ctx.Done():
			return false
		}
	}
}

// IndexFillProgress returns how far the board index has read the log while it is filling, and otherwise zero.
func (l *Log) IndexFillProgress() uint64 {
	if x := l.index.indexer.Load(); x == nil || !x.isFilling() {
		return 0
	}
	return l.index.through.Load()
}

// HasIndexed reports whether the board index can be read, and has the log up to a stream sequence.
func (l *Log) HasIndexed(streamSeq uint64) bool {
	return l.usableIndex() != nil && l.index.through.Load() >= streamSeq
}

// Metrics returns the index's Prometheus collectors.
func (x *Indexer) Metrics() []prometheus.Collector {
	return []prometheus.Collector{
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "boardlog_index_lag_commits", Help: "The commits that this node's board index has yet to copy from the log.",
		}, func() float64 { return float64(x.Behind()) }),
	}
}
