package boardcache

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
)

const snapshotPartBytes = 1 << 20

// chore is background work that may be delayed or dropped, usually storing a snapshot.
type chore func(ctx context.Context) error

// Run stores snapshots in the background, until ctx ends.
func (c *Cache) Run(ctx context.Context) {
	for {
		select {
		case chore := <-c.chores:
			c.warnOf(ctx, chore(ctx))
		case <-ctx.Done():
			return
		}
	}
}

func (c *Cache) warnOf(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		c.config.Logger.Warn("could not keep up snapshots", "error", err)
	}
}

// offer queues a chore, unless too many are waiting.
func (c *Cache) offer(work chore) bool {
	select {
	case c.chores <- work:
		return true
	default:
		return false
	}
}

// snapshotDistance returns how many bytes of log to leave between snapshots of a given size. The distance is at
// least the snapshot's size. So snapshots use no more disk than the log, and replaying the log after a snapshot
// takes about as long as reading the snapshot.
func (c *Cache) snapshotDistance(snapshotBytes int) int {
	return max(c.config.SnapshotBytes, snapshotBytes)
}

// grew counts bytes of log that this node wrote or replayed, and queues a snapshot once there are enough.
// Commits from the feed are not counted, because every node would then store the same snapshots.
func (c *Cache) grew(entry *entry, bytes int) {
	defer c.grewLocally(entry, bytes)
	entry.mu.Lock()
	defer entry.mu.Unlock()
	view := entry.view
	if view.Purged {
		return
	}
	entry.unsavedState += bytes
	if entry.unsavedState >= c.snapshotDistance(view.State.Bytes()) && c.offerSave(view, c.stateSave(entry.key, view, view)) {
		entry.unsavedState = 0
	}
	if entry.requests == nil {
		return
	}
	entry.unsavedRequests += bytes
	if entry.unsavedRequests >= c.snapshotDistance(entry.requests.SnapshotBytes()) && c.offer(c.requestsSave(entry)) {
		entry.unsavedRequests = 0
	}
}

// stateSave returns a chore that stores view as a snapshot. now is the board's current view. All text that has
// been redacted up to now.Head must already be blank in view.
func (c *Cache) stateSave(key eventlog.Key, view, now View) chore {
	return func(ctx context.Context) error {
		if err := c.log.SaveSnapshot(ctx, key, eventlog.StateSnapshot(view.Head.Seq), view.Head, encodeState(view.State)); err != nil {
			return err
		}
		return c.dropIfErased(ctx, key, now)
	}
}

// dropIfErased deletes a board's snapshots if the board has been redacted or purged since saved.Head. Call it
// after each save: an erasure may have cleared the snapshots during the save, and missed the new snapshot.
func (c *Cache) dropIfErased(ctx context.Context, key eventlog.Key, saved View) error {
	erased, err := c.erasedSince(ctx, key, saved)
	if erased {
		return c.log.DeleteSnapshots(ctx, key)
	}
	return err
}

func (c *Cache) erasedSince(ctx context.Context, key eventlog.Key, saved View) (bool, error) {
	latest, err := c.Current(ctx, key)
	return err == nil && (latest.Purged || latest.State.RedactedAfter(saved.Head.Seq)), err
}

// nearestSnapshot returns the newest usable snapshot at or before event seq, or the empty board.
func (c *Cache) nearestSnapshot(ctx context.Context, key eventlog.Key, seq uint64) View {
	const tries = 3
	seqs, err := c.log.StateSnapshots(ctx, key)
	if err != nil {
		c.skipSnapshot(ctx, key, err)
	}
	seqs = slices.DeleteFunc(seqs, func(at uint64) bool { return at > seq })
	for _, at := range slices.Backward(seqs[max(len(seqs)-tries, 0):]) {
		parts, mark, err := c.log.LoadSnapshot(ctx, key, eventlog.StateSnapshot(at))
		if err == nil && mark.Seq == at {
			return View{State: DecodeState(parts, mark), Head: mark}
		}
		c.skipSnapshot(ctx, key, err)
	}
	return emptyView()
}

func (c *Cache) skipSnapshot(ctx context.Context, key eventlog.Key, err error) {
	if ctx.Err() == nil && !errors.Is(err, eventlog.ErrNoSnapshot) {
		c.config.Logger.WarnContext(ctx, "reading the log instead of a snapshot", "of", key.String(), "error", err)
	}
}

func encodeState(state *board.State) []*stored.SnapshotPart {
	parts, size := []*stored.SnapshotPart{{}}, 0
	for entry := range state.From("") {
		record := &stored.StampedRecord{Record: entry.Record, Seq: entry.Seq, UnixMicro: entry.UnixMicro}
		bytes := proto.Size(record)
		size += bytes
		if size > snapshotPartBytes {
			parts, size = append(parts, &stored.SnapshotPart{}), bytes
		}
		last := parts[len(parts)-1]
		last.Records = append(last.Records, record)
	}
	return parts
}

// DecodeState returns the state that a snapshot holds.
func DecodeState(parts []*stored.SnapshotPart, at eventlog.Mark) *board.State {
	return board.Restore(func(yield func(board.Entry) bool) {
		for _, part := range parts {
			for _, record := range part.GetRecords() {
				if !yield(board.Entry{Record: record.GetRecord(), Seq: record.GetSeq(), UnixMicro: record.GetUnixMicro()}) {
					return
				}
			}
		}
	}, at.Seq, at.Time)
}
