package boardcache

import (
	"context"
	"math"
	"slices"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

const (
	// ManyColdBoards is the number of uncached boards at which loading each separately costs as much as one
	// scan of the whole log.
	ManyColdBoards = 64
	// One step of a preload reads about preloadBytes of log or snapshots, and the snapshots of at most
	// preloadBoards boards.
	preloadBytes, preloadBoards = 8 << 20, 500
)

// Holds reports whether a board is in memory. The cached view may be stale.
func (c *Cache) Holds(key eventlog.Key) bool {
	entry := c.peek(key)
	if entry == nil {
		return false
	}
	view, _ := entry.upToDate()
	return view.Head.Seq > 0
}

// Preload loads many boards much faster than separate loads, each of which would search the log. It loads each
// board's newest snapshot, and then gets the later commits from one scan of the log. Concurrent callers share
// one Preload.
type Preload struct {
	cache *Cache
	turn  chan struct{}
	// next is the next step, or nil once all are done.
	next func(ctx context.Context, end uint64) error
	// waiting lists the boards whose snapshots are still to be read. reached holds the stream sequence of each
	// snapshot read so far, or zero for a board without a snapshot.
	waiting []eventlog.Key
	reached []uint64
	scanner *eventlog.Scanner
}

// PreloadFor returns a Preload if that would speed up a reader of the log, and nil otherwise. The reader has
// just read the given commits, and will continue up to end. A reader in the last quarter of the log gets nil,
// because it will see too few of the boards.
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

// PreloadOf returns a Preload if at least ManyColdBoards of the given boards are not in memory, and nil otherwise.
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
		c.preloading = &Preload{cache: c, turn: make(chan struct{}, 1)}
		c.preloading.next = c.preloading.list
	}
	return c.preloading
}

// Step runs one batch of the preload, which ends at the stream sequence end. It reports whether there is more to do.
func (p *Preload) Step(ctx context.Context, end uint64) (more bool, _ error) {
	done, err := takeTurn(ctx, p.turn)
	if err != nil {
		return false, err
	}
	defer done()
	if p.next != nil {
		err = p.next(ctx, end)
	}
	return p.next != nil && err == nil, err
}

func (p *Preload) list(ctx context.Context, _ uint64) (err error) {
	if p.waiting, err = p.cache.log.Histories(ctx); err == nil {
		p.next = p.readSnapshots
	}
	return err
}

func (p *Preload) readSnapshots(ctx context.Context, end uint64) error {
	for boards, size := 0, 0; boards < preloadBoards && size < preloadBytes; boards++ {
		if len(p.waiting) == 0 || !p.cache.hasRoom() {
			p.next, p.scanner = p.scan, p.cache.log.Skim(scanStart(p.reached, end))
			p.waiting, p.reached = nil, nil
			return nil
		}
		if key := p.waiting[0]; !p.cache.Holds(key) {
			snapshot := p.cache.nearestSnapshot(ctx, key, math.MaxUint64)
			if err := ctx.Err(); err != nil {
				return err
			}
			if snapshot.Head.Seq > 0 {
				entry := p.cache.entry(key)
				entry.startFrom(snapshot)
				p.cache.resize(entry)
			}
			p.reached, size = append(p.reached, snapshot.Head.StreamSeq), size+snapshot.State.Bytes()
		}
		p.waiting = p.waiting[1:]
	}
	return nil
}

// scanStart returns the stream sequence at which the scan should start, given the stream sequence that each
// board has reached. The scan skips the boards that are furthest behind, if loading those separately costs
// less. scanStart sorts reached in place.
func scanStart(reached []uint64, end uint64) uint64 {
	slices.Sort(reached)
	start, least, searches := end, uint64(math.MaxUint64), uint64(0)
	for _, at := range append(reached, end) {
		behind := end - min(at, end)
		if cost := behind*ManyColdBoards + searches; cost < least {
			start, least = at, cost
		}
		searches += behind
	}
	return start
}

func (p *Preload) scan(ctx context.Context, end uint64) (err error) {
	byKey := map[eventlog.Key][]*eventlog.Commit{}
	for size := 0; p.next != nil && err == nil && size < preloadBytes; {
		var commits []*eventlog.Commit
		commits, err = p.scanner.Next(ctx, end)
		// A failed scan ends the preload too. The remaining boards are then loaded one by one.
		if len(commits) == 0 && ctx.Err() == nil {
			p.end()
		}
		for _, commit := range commits {
			size += commit.Size
			if commit.Err == nil {
				byKey[commit.Key] = append(byKey[commit.Key], commit)
			}
		}
	}
	for key, commits := range byKey {
		p.cache.take(key, commits)
	}
	return err
}

func (p *Preload) end() {
	p.next, p.scanner = nil, nil
	p.cache.mu.Lock()
	defer p.cache.mu.Unlock()
	if p.cache.preloading == p {
		p.cache.preloading = nil
	}
}

// hasRoom reports whether the cache is less than half full. Beyond that, a preload adds no more boards, so that
// it does not evict any.
func (c *Cache) hasRoom() bool { return c.Bytes() < c.config.Bytes/2 }

// take applies a board's consecutive commits to its entry. It skips commits that the entry already has, and
// stops at a damaged commit.
func (c *Cache) take(key eventlog.Key, commits []*eventlog.Commit) {
	entry := c.peek(key)
	if entry == nil && commits[0].First == 1 && c.hasRoom() {
		entry = c.entry(key)
	}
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
