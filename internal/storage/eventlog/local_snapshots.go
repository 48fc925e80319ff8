package eventlog

import (
	"context"
	"encoding/binary"
	"sync"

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
}

type localSnapshot struct {
	key     Key
	at      Mark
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

// SaveLocalSnapshot queues a snapshot of a board at a mark for the node's index. It may never be stored.
func (l *Log) SaveLocalSnapshot(key Key, at Mark, content []byte) {
	if x := l.index.indexer.Load(); x != nil {
		x.snapshots.add(localSnapshot{key, at, content})
	}
}

// LoadLocalSnapshot returns a board's local snapshot and its mark, or nil if it has none from this history.
func (l *Log) LoadLocalSnapshot(key Key) (content []byte, at Mark) {
	l.readIndex(key, func(cursor *boardindex.Cursor) {
		saved, ok := cursor.Snapshot()
		seq, length := binary.Uvarint(saved.Body)
		if !ok || length <= 0 {
			return
		}
		if entry, ok := cursor.UpTo(seq); ok {
			if commit := parseEntry(key, entry); commit.Seq == seq && commit.Tag == saved.Header {
				content, at = saved.Body[length:], commit.Mark
			}
		}
	})
	return content, at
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
				body := append(binary.AppendUvarint(nil, save.at.Seq), save.content...)
				batch.PutSnapshot(string(save.key), boardindex.Entry{Header: save.at.Tag, Body: body})
			}
		}
		return nil
	})
}
