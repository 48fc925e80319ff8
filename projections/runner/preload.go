package runner

import (
	"context"
	"sync"

	"github.com/boardlog/boardlog/internal/eventlog"
)

// manyColdBoards is how many boards cost as much to load one by one as a scan of the whole log.
const manyColdBoards = 64

// preloader loads boards into the cache by a scan of the whole log. The followers that need that
// at the same time share one scan, and take it further in turn.
type preloader struct {
	mu      sync.Mutex
	scanner *eventlog.Scanner
}

// wantsPreload reports whether loading a batch's boards one by one would take longer than a scan.
// A follower near the end of the log meets too few boards for that, however long the log is.
func (f *follower) wantsPreload(commits []*eventlog.Commit, from, end uint64) bool {
	if f.preloaded || from >= f.BackfillUntil && end-from < end/4 {
		return false
	}
	cold := map[eventlog.Key]bool{}
	for _, commit := range commits {
		if !f.held.Boards.Holds(commit.Key) {
			cold[commit.Key] = true
		}
	}
	return len(cold) >= manyColdBoards
}

// join returns the scan that is under way, or a new one.
func (p *preloader) join(log *eventlog.Log) *eventlog.Scanner {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.scanner == nil {
		p.scanner = log.Scan(0)
	}
	return p.scanner
}

// preload gives the cache one batch more of the log. A scan that fails is given up.
func (f *follower) preload(ctx context.Context, end uint64) error {
	shared := f.held.preloader
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if shared.scanner != f.preloading {
		f.preloading = nil
		return nil
	}
	var batch []*eventlog.Commit
	for size := 0; size < batchBytes; {
		commits, err := shared.scanner.Next(ctx, end)
		if len(commits) == 0 {
			shared.scanner, f.preloading = nil, nil
			f.held.Boards.Preload(batch)
			return err
		}
		for _, commit := range commits {
			size += commit.Size
		}
		batch = append(batch, commits...)
	}
	f.held.Boards.Preload(batch)
	return nil
}
