package boardcache

import (
	"encoding/binary"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/storage/dedup"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
)

// Snapshots in JetStream are far apart, compared with the size of a small board. So a node also keeps a snapshot of
// each small board in its board index, which makes loading it several times cheaper.
const (
	// maxLocalBytes limits the state in a local snapshot, and likewise its request index.
	maxLocalBytes = 128 << 10
	// leastLocalDistance is the minimum growth of a board's log between two local snapshots.
	leastLocalDistance = 4 << 10
	// staleLocalEvents is how far behind a local snapshot must be for JetStream to be asked for a newer one.
	staleLocalEvents = 1000
)

type localSnapshot struct {
	// part holds the records, and perhaps the request index.
	part *stored.SnapshotPart
	// unsavedState is the entry's count toward its next snapshot in JetStream, which an eviction would otherwise lose.
	unsavedState int
}

// grewLocally counts bytes of log that this node wrote or replayed, and saves a local snapshot once there are enough.
func (c *Cache) grewLocally(entry *entry, bytes int) {
	view, due := entry.dueLocally(bytes)
	if due == nil {
		return
	}
	due.part.Records = encodeState(view.State)[0].GetRecords() // A small state has only one part.
	prefix := binary.AppendUvarint(nil, uint64(due.unsavedState))
	if content, err := (proto.MarshalOptions{}).MarshalAppend(prefix, due.part); err == nil {
		c.log.SaveLocalSnapshot(entry.key, view.Head, entry.era, content)
	}
}

// dueLocally returns a snapshot that lacks only the view's records, or nil if none is due.
func (e *entry) dueLocally(grown int) (View, *localSnapshot) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.unsavedLocally += grown
	size := e.view.State.Bytes()
	withRequests := e.requests != nil && e.requests.At().Tag == e.view.Head.Tag && e.requests.SnapshotBytes() <= maxLocalBytes
	if e.view.Purged || size > maxLocalBytes {
		return View{}, nil
	}
	if withRequests {
		size += e.requests.SnapshotBytes()
	}
	// A byte of log takes longer to load than a byte of snapshot, so the distance is only half the size.
	if e.unsavedLocally < max(leastLocalDistance, size/2) {
		return View{}, nil
	}
	part := new(stored.SnapshotPart)
	if withRequests {
		part = e.requests.Encode()
	}
	e.unsavedLocally = 0
	return e.view, &localSnapshot{part: part, unsavedState: e.unsavedState}
}

// loadLocal returns a board's local snapshot, or nil if it has none.
func (c *Cache) loadLocal(key eventlog.Key) (*localSnapshot, eventlog.Mark) {
	content, at := c.log.LoadLocalSnapshot(key)
	unsavedState, length := binary.Uvarint(content)
	part := new(stored.SnapshotPart)
	if length <= 0 || proto.Unmarshal(content[length:], part) != nil {
		return nil, eventlog.Mark{}
	}
	return &localSnapshot{part: part, unsavedState: int(unsavedState)}, at
}

// startLocally moves an empty entry forward to the board's local snapshot, if there is one, and returns its view.
func (c *Cache) startLocally(entry *entry) View {
	saved, at := c.loadLocal(entry.key)
	if saved == nil {
		return entry.startFrom(emptyView())
	}
	if entry.written.Load() && len(saved.part.GetRequests()) > 0 {
		entry.startRequests(dedup.DecodeIndex(saved.part, at, c.config.RememberedRequests))
	}
	entry.mu.Lock()
	entry.unsavedState = saved.unsavedState
	entry.mu.Unlock()
	return entry.startFrom(View{State: DecodeState([]*stored.SnapshotPart{saved.part}, at), Head: at})
}

// localRequests returns the request index in a board's local snapshot, or nil if there is none close to head.
func (c *Cache) localRequests(key eventlog.Key, head eventlog.Mark) *dedup.Index {
	saved, at := c.loadLocal(key)
	if saved == nil || len(saved.part.GetRequests()) == 0 || at.Seq+staleLocalEvents < head.Seq {
		return nil
	}
	return dedup.DecodeIndex(saved.part, at, c.config.RememberedRequests)
}
