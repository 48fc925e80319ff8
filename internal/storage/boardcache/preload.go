package boardcache

import (
	"context"
	"math"
	"slices"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

const (
	// ManyColdBoards is how many boards cost as much to load one by one as a scan of the whole log.
	ManyColdBoards = 64
	// A step of a preload reads about preloadBytes of log, or of snapshots for up to preloadBoards.
	preloadBytes, preloadBoards = 8 << 20, 500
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

// Preload loads many boards far sooner than reading each by itself, which searches the log every
// time. It takes each one's newest snapshot, and then what follows those from one scan of the log.
// Those who need one at the same time share it.
type Preload struct {
	cache *Cache
	turn  chan struct{}
	// next is the next step, or nil once all are done.
	next func(ctx context.Context, end uint64) error
	// waiting has the boards whose snapshots are still to be read, and reached the stream sequence
	// that each of the others has come to.
	waiting []eventlog.Key
	reached []uint64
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
		c.preloading = &Preload{cache: c, turn: make(chan struct{}, 1)}
		c.preloading.next = c.preloading.list
	}
	return c.preloading
}

// Step takes the work one batch further towards end, and reports whether there is more to do.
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

// scanStart returns where a scan should start, given where each board has come to, which it sorts.
// It leaves out the few that are furthest behind, if searching for each by itself costs less.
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
		if commits, err = p.scanner.Next(ctx, end); len(commits) == 0 && err == nil {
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

// hasRoom holds until the cache is half full. A preload then starts on no more boards, so it pushes none out.
func (c *Cache) hasRoom() bool { return c.Bytes() < c.config.Bytes/2 }

// take applies those of a board's consecutive commits that it lacks, up to one that is damaged.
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
