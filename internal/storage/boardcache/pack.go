package boardcache

import (
	"context"
	"slices"
	"time"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

const (
	// blockBytes is what JetStream loads to read one message.
	blockBytes = 8 << 20
	// usualCommitBytes stands for the commits that a load passes over.
	usualCommitBytes = 1 << 10
	// A board's packs fall due once its new commits are many, or are spread over packSpread of the log.
	packCommits = eventlog.PackEvents
	packSpread  = 8 * blockBytes
	// Commits with more than denseEvents each are cheap enough to read from the log.
	denseEvents = 16
	// packsAtOnce bounds how long other boards wait. Older events are left to the log.
	packsAtOnce = 256
	// packsWaiting bounds the boards whose packs are due. One that finds no place asks at its next commit.
	packsWaiting = 1024
	// Packing rests for packRest times as long as it works, since it reads under the writers' lock.
	packRest = 10
)

// unpacked is the commits after a seq that this node wrote or had to replay, and no pack holds.
type unpacked struct {
	after   uint64
	commits int
	// spread is how much of the log lies between them.
	spread int64
	queued bool
}

// spreadOf counts the bytes of log between two of a board's commits, unless they lie close together.
func spreadOf(gap int64) int64 {
	if gap < blockBytes/8 {
		return 0
	}
	return min(gap, blockBytes)
}

// spreadSince counts how far this node's commit lies from the board's last.
func (c *Cache) spreadSince(entry *entry) int64 {
	fed := c.fedBytes.Load()
	return spreadOf(fed - entry.fedAtLastCommit.Swap(fed))
}

// addReplayed counts a commit that a load has read after another. One from a pack adds no spread.
func (u *unpacked) addReplayed(commit *eventlog.Commit, after eventlog.Mark) {
	u.commits++
	if !commit.Copied {
		u.spread += spreadOf(int64(commit.StreamSeq-after.StreamSeq) * usualCommitBytes)
	}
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
	case owed.queued, owed.spread < packSpread && owed.commits < packCommits:
	case view.Purged, view.Head.Seq-owed.after > uint64(owed.commits)*denseEvents:
		*owed = unpacked{}
	default:
		select {
		case c.packsDue <- entry.key:
			owed.queued = true
		default:
		}
	}
}

// keepPacks gives the boards whose packs are due their turns, until ctx ends.
func (c *Cache) keepPacks(ctx context.Context) {
	for {
		select {
		case key := <-c.packsDue:
			started := time.Now()
			c.warnOf(ctx, c.savePacks(ctx, key))
			select {
			case <-time.After(packRest * time.Since(started)):
			case <-ctx.Done():
			}
		case <-ctx.Done():
			return
		}
	}
}

// takeUnpacked returns the view, and the first of its events that its packs are to have.
func (e *entry) takeUnpacked() (view View, first uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	view, owed := e.view, e.unpacked
	e.unpacked = (unpacked{})
	if owed.commits == 0 || view.Purged {
		return view, view.Head.Seq + 1
	}
	after := max(owed.after, view.Head.Seq-min(view.Head.Seq, packsAtOnce*eventlog.PackEvents))
	return view, max(eventlog.PackStart(after+1), view.State.RedactedThrough()+1)
}

// savePacks stores the packs that a board is owed. Each has the last commits of its segment that
// fit, and none from before a redaction.
func (c *Cache) savePacks(ctx context.Context, key eventlog.Key) error {
	entry := c.peek(key)
	if entry == nil {
		return nil
	}
	view, first := entry.takeUnpacked()
	var segment []*eventlog.Commit
	size := 0
	for commit, err := range c.log.ReadEncoded(ctx, key, view.Head, first, view.Head.Seq) {
		if err != nil || commit.Purged {
			return err
		}
		if _, err := commit.Encoded(); err != nil {
			return err
		}
		if commit.First >= first {
			segment, size = append(segment, commit), size+commit.Size
		}
		for size > eventlog.PackBytes {
			size -= segment[0].Size
			segment = slices.Delete(segment, 0, 1)
		}
		if commit.Seq < view.Head.Seq && eventlog.PackStart(commit.Seq+1) <= commit.First {
			continue
		}
		if erased, err := c.erasedSince(ctx, key, view); erased || err != nil {
			return err
		}
		if err := c.log.SavePack(ctx, segment); err != nil {
			return err
		}
		if err := c.dropIfErased(ctx, key, view); err != nil {
			return err
		}
		segment, size = nil, 0
	}
	return nil
}
