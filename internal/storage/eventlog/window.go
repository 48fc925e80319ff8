package eventlog

import (
	"context"
	"sort"
	"sync/atomic"
	"time"
)

const (
	windowBytes = 4 << 20
	// windowAge is how long a commit stays cached. It limits how long a commit that the log has lost is still returned.
	windowAge = 2 * time.Second
)

// Window caches the most recently scanned commits. When several Scanners follow the end of the log, each commit
// is then read and decoded only once. The Scanners share the events, and must not change them.
type Window struct {
	log   *Log
	turn  chan struct{}
	stale atomic.Bool
	// commits is a gap-free run of the log with id logID, starting after the stream sequence w.after.
	logID   string
	after   uint64
	commits []windowed
	bytes   int
}

type windowed struct {
	*Commit
	readAt time.Time
}

// Window returns an empty Window.
func (l *Log) Window() *Window { return &Window{log: l, turn: make(chan struct{}, 1)} }

// Scan is like Log.Scan, but reads through the window's cache.
func (w *Window) Scan(afterStreamSeq uint64) *Scanner {
	scanner := w.log.Scan(afterStreamSeq)
	scanner.fetch = w.fetch
	return scanner
}

// Reset discards the cached commits. Call it after finding that the log was replaced or has lost commits.
func (w *Window) Reset() { w.stale.Store(true) }

func (w *Window) fetch(ctx context.Context, after, count uint64) ([]*Commit, error) {
	select {
	case w.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	w.trim()
	if len(w.commits) > 0 && after < w.after {
		<-w.turn // Unlock first, so that a Scanner that is behind the window does not block the others.
		return w.log.fetchAll(ctx, after, count)
	}
	defer func() { <-w.turn }()
	first := sort.Search(len(w.commits), func(i int) bool { return w.commits[i].StreamSeq > after })
	if first == len(w.commits) {
		if first == 0 || w.commits[first-1].StreamSeq < after {
			w.logID, w.after, w.commits, w.bytes, first = w.log.ID(), after, nil, 0, 0
		}
		if err := w.extend(ctx, after, count); err != nil {
			return nil, err
		}
	}
	// Each Scanner gets its own copies, because a Scanner sets Err on commits that fail its continuity check.
	copies := make([]*Commit, min(len(w.commits)-first, int(count)))
	for i := range copies {
		copies[i] = new(*w.commits[first+i].Commit)
	}
	return copies, nil
}

func (w *Window) extend(ctx context.Context, after, count uint64) error {
	commits, err := w.log.fetchAll(ctx, after, count)
	now := time.Now()
	for _, commit := range commits {
		// A Scanner may not need a large commit decoded, and decoding it here would hold up all of them.
		if !commit.IsLarge() {
			_ = commit.Decode() // Decode keeps any error in the commit's Err, which each Scanner checks.
		}
		w.commits, w.bytes = append(w.commits, windowed{commit, now}), w.bytes+commit.Size
	}
	return err
}

func (w *Window) trim() {
	replaced, oldest := w.stale.Swap(false) || w.logID != w.log.ID(), time.Now().Add(-windowAge)
	for len(w.commits) > 0 && (replaced || w.bytes > windowBytes || w.commits[0].readAt.Before(oldest)) {
		w.after, w.bytes = w.commits[0].StreamSeq, w.bytes-w.commits[0].Size
		w.commits[0] = windowed{}
		w.commits = w.commits[1:]
	}
}
