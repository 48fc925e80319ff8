package boardcache

import (
	"context"
	"math"
	"slices"

	"github.com/boardlog/boardlog/internal/eventlog"
)

const (
	// ManyColdBoards is how many boards cost as much to load one by one as a scan of the whole log.
	ManyColdBoards = 64
	// A step of a preload reads about preloadBytes. Looking for a snapshot counts as lookBytes.
	preloadBytes, lookBytes = 8 << 20, 16 << 10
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
// which searches the whole log every time. It decodes only what follows each board's newest snapshot.
// Those who need one at the same time share it.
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
	keys := make([]eventlog.Key, len(commits))
	for i, commit := range commits {
		keys[i] = commit.Key
	}
	return c.PreloadOf(keys)
}

// PreloadOf returns a Preload if many of some boards are not in memory.
func (c *Cache) PreloadOf(keys []eventlog.Key) *Preload {
	cold := map[eventlog.Key]bool{}
	for i := 0; i < len(keys) && len(cold) < ManyColdBoards; i++ {
		if !c.Holds(keys[i]) {
			cold[keys[i]] = true
		}
	}
	if len(cold) < ManyColdBoards {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.preloading == nil {
		c.preloading = &Preload{cache: c, turn: make(chan struct{}, 1), scanner: c.log.Skim(0)}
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
			if size += commit.Size; commit.First == 1 && p.cache.start(ctx, commit.Key) {
				size += lookBytes
			}
			if commit.Err == nil {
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

// start brings a board's newest snapshot into memory, and reports whether it looked for one. It
// starts on no more boards once the cache is half full, so it pushes none out.
func (c *Cache) start(ctx context.Context, key eventlog.Key) bool {
	if c.Holds(key) || c.Bytes() >= c.config.Bytes/2 {
		return false
	}
	entry := c.entry(key)
	entry.startFrom(c.nearestSnapshot(ctx, key, math.MaxUint64))
	c.resize(entry)
	return true
}

// take applies those of a board's consecutive commits that it lacks, up to one that is damaged.
func (c *Cache) take(key eventlog.Key, commits []*eventlog.Commit) {
	entry := c.peek(key)
	if entry == nil {
		return
	}
	view, _ := entry.upToDate()
	next := slices.IndexFunc(commits, view.takes)
	if next < 0 {
		return
	}
	end := next
	for end < len(commits) && commits[end].Decode() == nil {
		end++
	}
	entry.advance(commits[next:end], nil)
	c.resize(entry)
}
