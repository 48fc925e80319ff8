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
	// usualCommitBytes is the assumed size of a commit, for estimating the distance between two stream sequences.
	usualCommitBytes = 1 << 10
	// A board is packed once it has packCommits new commits, or its new commits are spread over packSpread
	// bytes of log.
	packCommits = eventlog.PackEvents
	packSpread  = 8 * blockBytes
	// Commits that average more than denseEvents events are cheap enough to read from the log, so they are not packed.
	denseEvents = 16
	// packsAtOnce limits the packs saved for a board in one run, so that other boards do not wait long. Older
	// events stay unpacked.
	packsAtOnce = 256
	// packsWaiting limits the queue of boards to pack. If the queue is full, a board tries again at its next commit.
	packsWaiting = 1024
	// Packing pauses for packRest times as long as it has worked, because its reads hold a NATS lock that writers need.
	packRest = 10
)

// unpacked counts a board's commits that are in no pack yet. It counts only commits that this node wrote or
// replayed. They all follow the event whose seq is in the field after.
type unpacked struct {
	after   uint64
	commits int
	// spread estimates how many bytes of log are between these commits.
	spread int64
	queued bool
}

// spreadOf returns how much a gap between two of a board's commits adds to their spread. A small gap adds
// nothing, and a large gap adds at most one block.
func spreadOf(gap int64) int64 {
	if gap < blockBytes/8 {
		return 0
	}
	return min(gap, blockBytes)
}

// spreadSince returns the spread between the commit that this node just wrote and its previous commit to the board.
func (c *Cache) spreadSince(entry *entry) int64 {
	fed := c.fedBytes.Load()
	return spreadOf(fed - entry.fedAtLastCommit.Swap(fed))
}

// addReplayed counts a commit that a load has read, given the mark of the previous commit. A commit that came
// from a pack adds no spread.
func (u *unpacked) addReplayed(commit *eventlog.Commit, after eventlog.Mark) {
	u.commits++
	if !commit.Copied {
		u.spread += spreadOf(int64(commit.StreamSeq-after.StreamSeq) * usualCommitBytes)
	}
}

// owePacks adds to a board's count of unpacked commits, and queues the board for packing once the count or the
// spread is high enough.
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

// keepPacks saves the packs of the queued boards, one board at a time, until ctx ends.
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

// takeUnpacked resets the count of unpacked commits. It returns the view, and the seq of the first event to pack.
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

// savePacks stores packs for a board's unpacked commits. If a segment's commits do not all fit, its pack keeps
// the newest ones. No pack includes commits from before a redaction.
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
