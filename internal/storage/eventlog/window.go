package eventlog

import (
	"context"
	"sort"
	"sync/atomic"
	"time"
)

const (
	windowBytes = 4 << 20
	// windowAge bounds how long a log that has lost commits may go on giving them.
	windowAge = 2 * time.Second
)

// Window keeps the commits that were scanned last, so that Scanners which follow the end of the
// log together read and decode each only once. They share its events, and must not change them.
type Window struct {
	log   *Log
	turn  chan struct{}
	stale atomic.Bool
	// commits are all that the log logID had after a stream sequence, up to the last of them.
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

// Scan is the Log's Scan, through the window.
func (w *Window) Scan(afterStreamSeq uint64) *Scanner {
	scanner := w.log.Scan(afterStreamSeq)
	scanner.fetch = w.fetch
	return scanner
}

// Reset has the window forget its commits, for a caller who has found that the log changed.
func (w *Window) Reset() { w.stale.Store(true) }

func (w *Window) fetch(ctx context.Context, after, count uint64) ([]*Commit, error) {
	select {
	case w.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	w.trim()
	if len(w.commits) > 0 && after < w.after {
		<-w.turn // One that lags holds nobody up.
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
	// A Scanner marks the commits that don't follow what it has seen, so each gets its own.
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
		_ = commit.Decode() // Each Scanner looks at the commit's Err.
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
