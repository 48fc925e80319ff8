package boardcache

import (
	"context"

	"github.com/boardlog/boardlog/internal/eventlog"
)

const (
	// ManyColdBoards is how many boards cost as much to load one by one as a scan of the whole log.
	ManyColdBoards = 64
	preloadBytes   = 8 << 20
)

// Holds reports whether a board is in memory, if perhaps not up to date.
func (c *Cache) Holds(key eventlog.Key) bool {
	entry := c.peek(key)
	if entry == nil {
		return false
	}
	view, _ := entry.upToDate()
	return view.Head.Seq > 0
}

// Preload is a scan of the whole log that loads many boards far sooner than reading each by itself,
// which searches the whole log every time. Those who need one at the same time share it.
type Preload struct {
	cache *Cache
	turn  chan struct{}
	// scanner is nil once the scan has ended.
	scanner *eventlog.Scanner
}

// PreloadFor returns a Preload if one pays for a reader of the log that has come to some commits,
// and will go on to end. A reader near the end meets too few boards, however long the log is.
func (c *Cache) PreloadFor(commits []*eventlog.Commit, end uint64) *Preload {
	if len(commits) == 0 || end-commits[0].StreamSeq < end/4 {
		return nil
	}
	cold := map[eventlog.Key]bool{}
	for _, commit := range commits {
		if !c.Holds(commit.Key) {
			cold[commit.Key] = true
		}
	}
	if len(cold) < ManyColdBoards {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.preloading == nil {
		c.preloading = &Preload{cache: c, turn: make(chan struct{}, 1), scanner: c.log.Scan(0)}
	}
	return c.preloading
}

// Step takes the scan one batch further towards end, and reports whether there is more to do.
func (p *Preload) Step(ctx context.Context, end uint64) (more bool, _ error) {
	done, err := takeTurn(ctx, p.turn)
	if err != nil {
		return false, err
	}
	defer done()
	byKey := map[eventlog.Key][]*eventlog.Commit{}
	for size := 0; p.scanner != nil && err == nil && size < preloadBytes; {
		var commits []*eventlog.Commit
		if commits, err = p.scanner.Next(ctx, end); len(commits) == 0 && err == nil {
			p.end()
		}
		for _, commit := range commits {
			if size += commit.Size; commit.Err == nil {
				byKey[commit.Key] = append(byKey[commit.Key], commit)
			}
		}
	}
	for key, commits := range byKey {
		p.cache.take(key, commits)
	}
	return p.scanner != nil && err == nil, err
}

func (p *Preload) end() {
	p.scanner = nil
	p.cache.mu.Lock()
	defer p.cache.mu.Unlock()
	if p.cache.preloading == p {
		p.cache.preloading = nil
	}
}

// take starts on no more boards once the cache is half full, so it pushes none out.
func (c *Cache) take(key eventlog.Key, commits []*eventlog.Commit) {
	entry := c.peek(key)
	if entry == nil && commits[0].First == 1 && c.Bytes() < c.config.Bytes/2 {
		entry = c.entry(key)
	}
	if entry != nil {
		entry.advance(commits, nil)
		c.resize(entry)
	}
}
