// Package boardcache keeps the states of boards and workspaces in memory, up to a size limit. It loads a state
// from a snapshot and the log. A cached state is always computed from a prefix of the log, so losing the cache
// or the snapshots affects only speed.
package boardcache

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/server/admission"
	"github.com/boardlog/boardlog/internal/server/defaults"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// DefaultBytes is the cache's size unless one is given.
const DefaultBytes = defaults.CacheBytes

// View is the state of a board or workspace at one point in its history. The state has no records if the board
// or workspace doesn't exist, or was purged.
type View struct {
	State  *board.State
	Head   eventlog.Mark
	Purged bool
}

// bytes estimates the memory that the view holds.
func (v View) bytes() int {
	const perView, perRecord, perCard = 2048, 400, 350
	return perView + v.State.Bytes() + perRecord*v.State.Len() + perCard*v.State.CardCount()
}

// Source returns the view for a key. It is Cache.Current, Cache.Cached, or a function that caches their results.
type Source func(ctx context.Context, key eventlog.Key) (View, error)

// Config sizes a Cache. Zero values mean the defaults.
type Config struct {
	Bytes int
	// WorkBytes limits the memory that calls use outside the cache. A third is for loading boards, a third for
	// reports, and a third for other work. WorkWait is how long a call may wait for that memory.
	WorkBytes int
	WorkWait  time.Duration
	// RememberedRequests is how many of a board's latest requests are recognised as retries without a `since` cursor.
	RememberedRequests int
	// SnapshotBytes is the minimum growth of a board's log between two snapshots.
	SnapshotBytes int
	Logger        *slog.Logger
}

// Cache holds the most recently used boards.
type Cache struct {
	log    meteredLog
	config Config
	// Work and reports may wait for a load, but a load never waits for them, so the separate budgets cannot
	// deadlock. Reports have their own budget because they also wait for MongoDB.
	loads, work, reports *admission.Budget

	chores chan chore
	// unsavedBytes is the total size of the views that are queued to be saved as snapshots.
	unsavedBytes atomic.Int64

	mu      sync.Mutex
	entries *sizedLRU[eventlog.Key, *entry]
	pasts   *sizedLRU[pastKey, View]
	// pinned holds the entries that are being written to, even if they have been evicted from entries.
	pinned map[eventlog.Key]*entry
}

// New returns an empty Cache. The caller must register it as an observer of a Feed, and call its Run method.
func New(log *eventlog.Log, config Config) *Cache {
	if config.Bytes == 0 {
		config.Bytes = DefaultBytes
	}
	if config.RememberedRequests == 0 {
		config.RememberedRequests = 100_000
	}
	if config.SnapshotBytes == 0 {
		config.SnapshotBytes = 128 << 10
	}
	config.WorkBytes = cmp.Or(config.WorkBytes, defaults.WorkBytes)
	config.WorkWait = cmp.Or(config.WorkWait, 30*time.Second)
	forPasts := config.Bytes / 8
	return &Cache{
		log: meteredLog{log}, config: config, chores: make(chan chore, 32),
		loads:   admission.NewBudget(config.WorkBytes/3, config.WorkWait),
		work:    admission.NewBudget(config.WorkBytes/3, config.WorkWait),
		reports: admission.NewBudget(config.WorkBytes/3, config.WorkWait),
		entries: newSizedLRU[eventlog.Key, *entry](config.Bytes - forPasts),
		pasts:   newSizedLRU[pastKey, View](forPasts),
		pinned:  map[eventlog.Key]*entry{},
	}
}

// Current returns a view that holds every commit acknowledged before the call, by any node.
func (c *Cache) Current(ctx context.Context, key eventlog.Key) (View, error) {
	return c.load(ctx, c.entry(key))
}

// Cached returns a view that holds every commit that this node has written or its feed has seen.
// It does no I/O if the board is in memory.
func (c *Cache) Cached(ctx context.Context, key eventlog.Key) (View, error) {
	return c.AtLeast(ctx, key, 0)
}

// AtLeast is like Cached, but the view also includes the board's commit at streamSeq.
func (c *Cache) AtLeast(ctx context.Context, key eventlog.Key, streamSeq uint64) (View, error) {
	entry := c.entry(key)
	if view, ok := entry.upToDate(); ok && view.Head.StreamSeq >= streamSeq {
		return view, nil
	}
	return c.load(ctx, entry)
}

// BeginWrite keeps a board in memory until done is called, so that one write loads it at most once. If the board must
// be loaded, its requests are indexed in the same read of its history.
func (c *Cache) BeginWrite(key eventlog.Key) (done func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := c.entryLocked(key)
	entry.written.Store(true)
	entry.writers++
	c.pinned[key] = entry
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		entry.writers--
		if entry.writers == 0 && c.pinned[key] == entry {
			delete(c.pinned, key)
		}
	}
}

// Appended updates the cache with a commit that this node has stored, and the board's state after that commit.
func (c *Cache) Appended(commit *eventlog.Commit, state *board.State) {
	entry := c.peek(commit.Key)
	if entry == nil {
		return
	}
	entry.advance([]*eventlog.Commit{commit}, state)
	c.resize(entry)
	c.grew(entry, commit.Size)
}

// Observe updates the cache with a commit from the feed.
func (c *Cache) Observe(commit *eventlog.Commit) {
	if entry := c.peek(commit.Key); entry != nil && entry.needs(commit) && commit.Decode() == nil {
		entry.advance([]*eventlog.Commit{commit}, nil)
		c.resize(entry)
	}
}

// Reset empties the cache. It also voids the local snapshots, because they were made from the cached boards.
func (c *Cache) Reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.log.VoidLocalSnapshots()
	c.entries.clear()
	c.pasts.clear()
	clear(c.pinned)
}

// Forget evicts a board, so that it is loaded from the log again on its next use.
func (c *Cache) Forget(key eventlog.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.remove(key)
	delete(c.pinned, key)
}

// Bytes estimates the memory that the cache holds.
func (c *Cache) Bytes() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries.total + c.pasts.total
}

// entry returns the board's entry, and creates it if needed. A new entry is added to the cache before it is
// loaded, so that it learns from the feed of commits that arrive during the load.
func (c *Cache) entry(key eventlog.Key) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entryLocked(key)
}

func (c *Cache) entryLocked(key eventlog.Key) *entry {
	if found, ok := c.entries.get(key); ok {
		return found
	}
	found := c.pinned[key]
	if found == nil {
		found = newEntry(key)
		found.era = c.log.LocalSnapshotEra()
	}
	c.entries.put(key, found, found.bytes())
	return found
}

func (c *Cache) peek(key eventlog.Key) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, _ := c.entries.peek(key)
	return cmp.Or(found, c.pinned[key])
}

func (c *Cache) resize(changed *entry) {
	size := changed.bytes()
	c.mu.Lock()
	defer c.mu.Unlock()
	if listed, _ := c.entries.peek(changed.key); listed == changed {
		c.entries.resize(changed.key, size)
	}
}
