package eventlog

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// bulkBytes is the most that a Window decodes in one fetch, if the commits are large. A busy board makes large commits
// too, but fewer than an import.
const bulkBytes = 2 << 20

// Window caches the most recently scanned commits. When several Scanners follow the end of the log, each commit
// is then read and decoded only once. The Scanners share the events, and must not change them.
//
// Of large commits that come in bulk, a Window keeps only the headers, so that a whole import fits. Log.Decode fetches
// one again for a caller that needs its events.
type Window struct {
	log   *Log
	turn  chan struct{}
	stale atomic.Bool
	// run is from the log with id logID.
	logID string
	run   commitRun
}

// Window returns an empty Window.
func (l *Log) Window() *Window { return &Window{log: l, turn: make(chan struct{}, 1)} }

// Scan is like Log.Scan, but reads through the window's cache. It need not decode large commits, or those for
// which skim returns true.
func (w *Window) Scan(afterStreamSeq uint64, skim func(*Commit) bool) *Scanner {
	scanner := w.log.Scan(afterStreamSeq)
	scanner.fetch = w.fetch
	scanner.sound = func(commit *Commit, after Mark) error {
		if commit.isLarge() || skim(commit) {
			return commit.checkFollows(after)
		}
		return commit.check(after)
	}
	return scanner
}

// Reset discards the cached commits. Call it after finding that the log was replaced or has lost commits.
func (w *Window) Reset() {
	w.log.recent.clear()
	w.stale.Store(true)
}

func (w *Window) fetch(ctx context.Context, after, count uint64) ([]*Commit, error) {
	select {
	case w.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if w.stale.Swap(false) || w.logID != w.log.ID() {
		w.logID, w.run = w.log.ID(), commitRun{}
	}
	w.run.trim(time.Now())
	if len(w.run.commits) > 0 && after < w.run.after {
		<-w.turn // Unlock first, so that a Scanner that is behind the window does not block the others.
		return w.log.fetchAll(ctx, after, count)
	}
	defer func() { <-w.turn }()
	if commits := w.run.next(after, count); len(commits) > 0 {
		return commits, nil
	}
	return w.extend(ctx, after, count)
}

// extend reads and caches the commits after a stream sequence. The caller gets them whole, even the large ones.
func (w *Window) extend(ctx context.Context, after, count uint64) ([]*Commit, error) {
	fetch := w.log.fetchAll
	if len(w.run.commits) > 0 && after == w.run.end() {
		fetch = w.log.fetchRecent
	}
	commits, err := fetch(ctx, after, count)
	if err != nil {
		return nil, err
	}
	bytes := 0
	for _, commit := range commits {
		bytes += commit.Size
	}
	now := time.Now()
	for _, commit := range commits {
		if !commit.isLarge() || bytes <= bulkBytes {
			_ = commit.Decode() // Decode keeps any error in the commit's Err, which each Scanner checks.
		}
		kept := new(*commit)
		kept.body = nil
		w.run.add(after, kept, now)
		after = commit.StreamSeq
	}
	return commits, nil
}

// Decode is like Commit.Decode, but also takes a commit of which a Window kept only the header. It fails only if that
// commit cannot be fetched again. Damage is reported in the commit's Err.
func (l *Log) Decode(ctx context.Context, commit *Commit) error {
	if commit.Err == nil && !commit.hasContent() {
		again, err := l.fetchAll(ctx, commit.StreamSeq-1, 1)
		if err != nil {
			return err
		}
		if len(again) == 0 || again[0].StreamSeq != commit.StreamSeq || again[0].Tag != commit.Tag {
			return refusal.New(refusal.Unavailable, "the commit at stream sequence %d has gone; try again", commit.StreamSeq)
		}
		commit.body = again[0].body
	}
	_ = commit.Decode() // Decode keeps any error in the commit's Err.
	return nil
}
