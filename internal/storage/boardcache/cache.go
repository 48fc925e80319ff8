// Package boardcache keeps the states of boards and workspaces in memory, bounded by bytes, and
// rebuilds any of them from a snapshot and the log. What it holds is only ever a prefix of the
// log, so losing it, or the snapshots, changes nothing but speed.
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

// View is a board or workspace at one point. One that doesn't exist, or was purged, has no records.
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

// Source gives views. It is a Cache's Current or Cached, or something that remembers their answers.
type Source func(ctx context.Context, key eventlog.Key) (View, error)

// Config sizes a Cache. Zero values mean the defaults.
type Config struct {
	Bytes int
	// WorkBytes bounds what calls hold outside the cache: a third each for boards being loaded, for
	// reports, and for other work. WorkWait is how long a call may wait for its part.
	WorkBytes int
	WorkWait  time.Duration
	// RememberedRequests is how many of a board's latest requests are recognised without `since`.
	RememberedRequests int
	// SnapshotBytes is the least that a board's log grows between two snapshots.
	SnapshotBytes int
	Logger        *slog.Logger
}

// Cache holds the boards that were used last.
type Cache struct {
	log    meteredLog
	config Config
	// Work and reports may wait for a load, but never the reverse, so separate budgets cannot
	// deadlock. Reports have their own because they also wait for MongoDB.
	loads, work, reports *admission.Budget

	chores chan chore
	// unsavedBytes is the size of the views that wait among the chores.
	unsavedBytes atomic.Int64
	// fedBytes counts the log that the feed has brought, to tell how far apart commits lie.
	fedBytes atomic.Int64
	packsDue chan eventlog.Key

	mu      sync.Mutex
	entries *sizedLRU[eventlog.Key, *entry]
	pasts   *sizedLRU[pastKey, View]
	// preloading is the scan that is under way, if any.
	preloading *Preload
}

// New returns an empty Cache. Have a Feed call its Observe, and call its Run.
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
		log: meteredLog{log}, config: config, chores: make(chan chore, 32), packsDue: make(chan eventlog.Key, packsWaiting),
		loads:   admission.NewBudget(config.WorkBytes/3, config.WorkWait),
		work:    admission.NewBudget(config.WorkBytes/3, config.WorkWait),
		reports: admission.NewBudget(config.WorkBytes/3, config.WorkWait),
		entries: newSizedLRU[eventlog.Key, *entry](config.Bytes - forPasts),
		pasts:   newSizedLRU[pastKey, View](forPasts),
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

// AtLeast is Cached, but the view also holds the board's commit at a stream sequence.
func (c *Cache) AtLeast(ctx context.Context, key eventlog.Key, streamSeq uint64) (View, error) {
	entry := c.entry(key)
	if view, ok := entry.upToDate(); ok && view.Head.StreamSeq >= streamSeq {
		return view, nil
	}
	return c.load(ctx, entry)
}

// Appended takes a commit that this node has stored, and the state after it.
func (c *Cache) Appended(commit *eventlog.Commit, state *board.State) {
	entry := c.peek(commit.Key)
	if entry == nil {
		return
	}
	entry.advance([]*eventlog.Commit{commit}, state)
	c.resize(entry)
	c.grew(entry, commit.Size)
	c.owePacks(entry, unpacked{after: commit.First - 1, commits: 1, spread: c.spreadSince(entry)})
}

// Observe takes a commit from the feed.
func (c *Cache) Observe(commit *eventlog.Commit) {
	c.fedBytes.Add(int64(commit.Size))
	if entry := c.peek(commit.Key); entry != nil && entry.needs(commit) && commit.Decode() == nil {
		entry.advance([]*eventlog.Commit{commit}, nil)
		c.resize(entry)
	}
}

// Reset forgets everything.
func (c *Cache) Reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.clear()
	c.pasts.clear()
	c.preloading = nil
}

// Forget has a board read again from the log.
func (c *Cache) Forget(key eventlog.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.remove(key)
}

// Bytes estimates the memory that the cache holds.
func (c *Cache) Bytes() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries.total + c.pasts.total
}

// entry returns the board's entry. A new one is listed before it is loaded, so that the feed can
// tell it of commits that come meanwhile.
func (c *Cache) entry(key eventlog.Key) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, ok := c.entries.get(key)
	if !ok {
		found = newEntry(key)
		c.entries.put(key, found, found.bytes())
	}
	return found
}

func (c *Cache) peek(key eventlog.Key) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, _ := c.entries.peek(key)
	return found
}

func (c *Cache) resize(changed *entry) {
	size := changed.bytes()
	c.mu.Lock()
	defer c.mu.Unlock()
	if listed, _ := c.entries.peek(changed.key); listed == changed {
		c.entries.resize(changed.key, size)
	}
}
