package eventlog

import (
	"context"
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/boardlog/boardlog/internal/storage/boardindex"
)

// The board index holds one local snapshot for each board. It is much cheaper to store and to read than a snapshot in
// JetStream, so a node can keep it close to the board's head. It is dropped at a redaction or a purge.

// maxQueuedSnapshotBytes limits the local snapshots that wait for the Indexer. Further ones are not stored.
const maxQueuedSnapshotBytes = 8 << 20

type snapshotQueue struct {
	mu    sync.Mutex
	saves []localSnapshot
	bytes int
	// era is stored with each snapshot, and those of another era are void.
	era atomic.Uint64
}

type localSnapshot struct {
	key     Key
	at      Mark
	era     uint64
	content []byte
}

func (q *snapshotQueue) add(save localSnapshot) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.bytes+len(save.content) <= maxQueuedSnapshotBytes {
		q.saves, q.bytes = append(q.saves, save), q.bytes+len(save.content)
	}
}

func (q *snapshotQueue) take() (saves []localSnapshot) {
	q.mu.Lock()
	defer q.mu.Unlock()
	saves, q.saves, q.bytes = q.saves, nil, 0
	return saves
}

// LocalSnapshotEra returns the number to pass to SaveLocalSnapshot. Read it before starting to load the board.
func (l *Log) LocalSnapshotEra() uint64 {
	if x := l.index.indexer.Load(); x != nil {
		return x.snapshots.era.Load()
	}
	return 0
}

// VoidLocalSnapshots begins a new era, in which no earlier local snapshot is loaded.
func (l *Log) VoidLocalSnapshots() {
	if x := l.index.indexer.Load(); x != nil {
		x.snapshots.era.Add(1)
	}
}

// SaveLocalSnapshot queues a snapshot of a board at a mark for the node's index. It may never be stored.
func (l *Log) SaveLocalSnapshot(key Key, at Mark, era uint64, content []byte) {
	if x := l.index.indexer.Load(); x != nil {
		x.snapshots.add(localSnapshot{key, at, era, content})
	}
}

// LoadLocalSnapshot returns a board's local snapshot and its mark, or nil if it has none from this history.
func (l *Log) LoadLocalSnapshot(key Key) (content []byte, at Mark) {
	l.readIndex(key, func(cursor *boardindex.Cursor) {
		saved, ok := cursor.Snapshot()
		if !ok || len(saved.Body) < 16 || binary.BigEndian.Uint64(saved.Body) != l.LocalSnapshotEra() {
			return
		}
		seq := binary.BigEndian.Uint64(saved.Body[8:])
		if entry, ok := cursor.UpTo(seq); ok {
			if commit := parseEntry(key, entry); commit.Seq == seq && commit.Tag == saved.Header {
				content, at = saved.Body[16:], commit.Mark
			}
		}
	})
	return content, at
}

// storeEra stores a new era, so that the snapshots which it made void stay void after a crash.
func (x *Indexer) storeEra(ctx context.Context) error {
	position := x.position
	position.SnapshotEra = x.snapshots.era.Load()
	if position == x.position {
		return nil
	}
	if err := x.index.Write(ctx, func(batch *boardindex.Batch) error {
		batch.MoveTo(position)
		return nil
	}); err != nil {
		return err
	}
	x.position = position
	return x.index.Flush(ctx)
}

// storeSnapshots stores the queued snapshots, except those from before an erasure that the index has already read.
// The index drops the others when it reads a later erasure.
func (x *Indexer) storeSnapshots(ctx context.Context, saves []localSnapshot) error {
	if len(saves) == 0 {
		return nil
	}
	return x.index.Write(ctx, func(batch *boardindex.Batch) error {
		for _, save := range saves {
			end, err := x.endOf(save.key)
			if err != nil {
				return err
			}
			if end.Seq > 0 && save.at.Seq >= end.erasedAt {
				body := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, save.era), save.at.Seq)
				body = append(body, save.content...)
				batch.PutSnapshot(string(save.key), boardindex.Entry{Header: save.at.Tag, Body: body})
			}
		}
		return nil
	})
}
