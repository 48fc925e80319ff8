// Package boardsummary keeps, for many more boards than the board cache holds, what is needed to check access and to
// blank redacted text. A summary is a view that has only the board's or workspace's own record, its members and its
// redactions. It is made from the board's state, and is dropped when a commit changes any of those records.
package boardsummary

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

const (
	// cacheBytes holds the summaries of about 30,000 boards with three members each.
	cacheBytes = 64 << 20
	// feedWait is how long to wait for the feed. After that, it is quicker to ask the log about each board.
	feedWait = 250 * time.Millisecond
)

// Cache holds the most recently used summaries.
type Cache struct {
	log    *eventlog.Log
	feed   *eventlog.Feed
	boards *boardcache.Cache

	mu              sync.Mutex
	entries         *simplelru.LRU[eventlog.Key, *entry]
	bytes, maxBytes int
}

// entry is added before its board is loaded, so that it learns of the commits that arrive during the load.
type entry struct {
	// summary has no State while it is not known.
	summary boardcache.View
	// seen is the stream sequence of the board's last commit from the feed.
	seen uint64
}

// New returns an empty Cache. The caller must register it as an observer of the feed, after the board cache.
func New(log *eventlog.Log, feed *eventlog.Feed, boards *boardcache.Cache) *Cache {
	c := &Cache{log: log, feed: feed, boards: boards, maxBytes: cacheBytes}
	// NewLRU fails only on a size below 1.
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ eventlog.Key, e *entry) { c.bytes -= bytesOf(e.summary.State) })
	return c
}

// AsOf returns a source of summaries that include every commit up to a stream sequence. Once the feed has read that
// far, a summary in memory needs no I/O.
func (c *Cache) AsOf(ctx context.Context, streamSeq uint64) boardcache.Source {
	waiting, cancel := context.WithTimeout(ctx, feedWait)
	defer cancel()
	if _, err := c.feed.Wait(waiting, max(streamSeq, 1)-1); err != nil {
		return c.Current
	}
	return c.Cached
}

// Cached returns a summary that includes every commit that the feed has seen.
func (c *Cache) Cached(ctx context.Context, key eventlog.Key) (boardcache.View, error) {
	e, summary := c.lookUp(key)
	if summary.State != nil {
		return summary, nil
	}
	return c.load(ctx, key, e, c.boards.Cached)
}

// Current returns a summary that includes every commit acknowledged before the call, by any node.
func (c *Cache) Current(ctx context.Context, key eventlog.Key) (boardcache.View, error) {
	e, summary := c.lookUp(key)
	if summary.State != nil {
		head, err := c.log.HeadSince(ctx, key, summary.Head)
		if err != nil {
			return boardcache.View{}, err
		}
		if head != nil && head.Position() == summary.Head.Position() {
			return summary, nil
		}
	}
	return c.load(ctx, key, e, c.boards.Current)
}

func (c *Cache) lookUp(key eventlog.Key) (*entry, boardcache.View) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, found := c.entries.Get(key)
	if !found {
		e = new(entry)
		c.entries.Add(key, e)
		c.grow(bytesOf(nil))
	}
	return e, e.summary
}

// load makes a summary, and keeps it unless it is already out of date.
func (c *Cache) load(
	ctx context.Context, key eventlog.Key, e *entry, from boardcache.Source,
) (boardcache.View, error) {
	view, err := from(ctx, key)
	if err != nil {
		return boardcache.View{}, err
	}
	summary := summarize(view)
	c.mu.Lock()
	defer c.mu.Unlock()
	if listed, _ := c.entries.Peek(key); listed == e && summary.Head.StreamSeq >= e.seen {
		c.set(e, summary)
	}
	return summary, nil
}

func (c *Cache) set(e *entry, summary boardcache.View) {
	growth := bytesOf(summary.State) - bytesOf(e.summary.State)
	e.summary = summary
	c.grow(growth)
}

// grow counts more memory, and evicts summaries to make room for it. It always keeps the newest one.
func (c *Cache) grow(bytes int) {
	c.bytes += bytes
	for c.bytes > c.maxBytes && c.entries.Len() > 1 {
		c.entries.RemoveOldest()
	}
}

// Observe implements eventlog.Observer.
func (c *Cache) Observe(commit *eventlog.Commit) {
	c.mu.Lock()
	listed := c.entries.Contains(commit.Key)
	c.mu.Unlock()
	if !listed {
		return
	}
	changes := mayChange(commit) // Decoding may be slow, so it runs without the lock.
	c.mu.Lock()
	defer c.mu.Unlock()
	e, listed := c.entries.Peek(commit.Key)
	if !listed {
		return
	}
	e.seen = commit.StreamSeq
	switch head := e.summary.Head; {
	case e.summary.State == nil, commit.StreamSeq <= head.StreamSeq:
	case commit.Follows(head) && !changes:
		e.summary.Head = commit.Mark
	default:
		c.set(e, boardcache.View{})
	}
}

// Reset empties the cache.
func (c *Cache) Reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Purge()
}
