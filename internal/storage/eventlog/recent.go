package eventlog

import (
	"context"
	"sync"
	"time"
)

// recentCommits holds the commits that the feed has just read, not decoded. The index and the projectors follow
// closely behind the feed, so they rarely need to fetch a commit from NATS again.
type recentCommits struct {
	mu sync.Mutex
	// The run was read from the log with this id, in this epoch.
	logID string
	epoch uint64
	run   commitRun
}

// add keeps a copy of the commit that the feed read next after a stream sequence.
func (r *recentCommits) add(logID string, epoch, after uint64, commit *Commit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if logID != r.logID || epoch != r.epoch {
		r.logID, r.epoch, r.run = logID, epoch, commitRun{}
	}
	now := time.Now()
	r.run.add(after, new(*commit), now)
	r.run.trim(now)
}

func (r *recentCommits) next(logID string, epoch, after, count uint64) []*Commit {
	r.mu.Lock()
	defer r.mu.Unlock()
	if logID != r.logID || epoch != r.epoch {
		return nil
	}
	r.run.trim(time.Now())
	return r.run.next(after, count)
}

func (r *recentCommits) expire() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.run.trim(time.Now())
}

func (r *recentCommits) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.run = commitRun{}
}

// fetchRecent is like fetchAll, but takes the commits from the feed if it has just read them.
func (l *Log) fetchRecent(ctx context.Context, after, count uint64) ([]*Commit, error) {
	if commits := l.recent.next(l.ID(), l.epoch(), after, count); len(commits) > 0 {
		return commits, ctx.Err()
	}
	return l.fetchAll(ctx, after, count)
}
