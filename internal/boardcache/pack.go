package boardcache

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/boardlog/boardlog/internal/eventlog"
)

const (
	// blockBytes is what JetStream loads to read one message.
	blockBytes = 8 << 20
	// A board's packs fall due once its new commits are many, or are spread over packSpread of the log.
	packCommits = eventlog.PackEvents
	packSpread  = 8 * blockBytes
	// Commits with more than denseEvents each are cheap enough to read from the log.
	denseEvents = 16
	// packsAtOnce bounds how long other chores wait. Older events are left to the log.
	packsAtOnce = 256
	// Packing rests for packRest times as long as it works, since it reads under the writers' lock.
	packRest = 10
)

// unpacked is the commits after a seq that this node wrote or had to replay, and no pack holds.
type unpacked struct {
	after   uint64
	commits int
	// spread is how much of the log lies between them.
	spread int64
}

// spreadSince counts how far this node's commit lies from the board's last. Commits that lie close
// together don't count.
func (c *Cache) spreadSince(entry *entry) int64 {
	fed := c.fedBytes.Load()
	if gap := fed - entry.fedAtLastCommit.Swap(fed); gap >= blockBytes/8 {
		return min(gap, blockBytes)
	}
	return 0
}

// owePacks counts commits, and queues the board's packs if those fall due.
func (c *Cache) owePacks(entry *entry, more unpacked) {
	entry.mu.Lock()
	defer entry.mu.Unlock()
	owed, view := &entry.unpacked, entry.view
	if owed.commits == 0 {
		owed.after = more.after
	}
	owed.commits, owed.spread = owed.commits+more.commits, owed.spread+more.spread
	switch {
	case view.Purged, owed.spread < packSpread && owed.commits < packCommits:
	case owed.spread < packSpread && view.Head.Seq-owed.after > uint64(owed.commits)*denseEvents:
		*owed = unpacked{}
	case !c.packTurn.take():
	case c.offer(c.packSave(entry.key, view, owed.after)):
		*owed = unpacked{}
	default:
		c.packTurn.release(0)
	}
}

// packSave stores the packs with a board's events after a seq, but for those up to a redaction.
// Each has the last commits of its stretch that fit.
func (c *Cache) packSave(key eventlog.Key, view View, after uint64) chore {
	after = max(after, view.Head.Seq-min(view.Head.Seq, packsAtOnce*eventlog.PackEvents))
	first := max(eventlog.PackStart(after+1), view.State.RedactedThrough()+1)
	return func(ctx context.Context) error {
		started := time.Now()
		defer func() { c.packTurn.release(packRest * time.Since(started)) }()
		var stretch []*eventlog.Commit
		size := 0
		for commit, err := range c.log.ReadEncoded(ctx, key, view.Head, first, view.Head.Seq) {
			if err != nil || commit.Purged {
				return err
			}
			if _, err := commit.Encoded(); err != nil {
				return err
			}
			if commit.First >= first {
				stretch, size = append(stretch, commit), size+commit.Size
			}
			for size > eventlog.PackBytes {
				size -= stretch[0].Size
				stretch = slices.Delete(stretch, 0, 1)
			}
			if commit.Seq < view.Head.Seq && eventlog.PackStart(commit.Seq+1) <= commit.First {
				continue
			}
			if erased, err := c.erasedSince(ctx, key, view); erased || err != nil {
				return err
			}
			if err := c.log.SavePack(ctx, stretch); err != nil {
				return err
			}
			if err := c.dropIfErased(ctx, key, view); err != nil {
				return err
			}
			stretch, size = nil, 0
		}
		return nil
	}
}

// restingTurn is a turn that may not be taken again until a rest is over.
type restingTurn struct {
	mu     sync.Mutex
	taken  bool
	freeAt time.Time
}

func (t *restingTurn) take() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.taken || time.Now().Before(t.freeAt) {
		return false
	}
	t.taken = true
	return true
}

func (t *restingTurn) release(rest time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.taken, t.freeAt = false, time.Now().Add(rest)
}
