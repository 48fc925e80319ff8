package boardindex

import (
	"bytes"
	"cmp"
	"context"

	"github.com/cockroachdb/pebble/v2"
)

// Pebble keeps a replaced or deleted entry in its files until a compaction. So an erasure has two steps, and the
// index remembers the erasures that are between them, even across a restart.

// Erasure is a board whose files may still hold erased text.
type Erasure struct {
	Board string
	// Notes holds what was passed to BeginErasure.
	Notes [][]byte
}

// BeginErasure records that a board has text to erase, and removes its snapshot. A note replaces an earlier one of the
// same name.
func (b *Batch) BeginErasure(board, name string, note []byte) {
	_ = b.batch.Delete(appendCommitKey(nil, board, snapshotSeq), nil)
	start, _ := span(erasureKind, board)
	_ = b.batch.Set(append(start, name...), note, nil)
}

// Erasures returns up to limit of the erasures that are not finished.
func (x *Index) Erasures(limit int) (erasures []Erasure, _ error) {
	err := x.iterate([]byte{erasureKind}, []byte{erasureKind + 1}, func(iterator *pebble.Iterator) error {
		for found := iterator.First(); found; found = iterator.Next() {
			if board := boardOf(iterator.Key()); len(erasures) == 0 || erasures[len(erasures)-1].Board != board {
				if len(erasures) == limit {
					break
				}
				erasures = append(erasures, Erasure{Board: board})
			}
			if last := &erasures[len(erasures)-1]; len(iterator.Value()) > 0 {
				last.Notes = append(last.Notes, bytes.Clone(iterator.Value()))
			}
		}
		return nil
	})
	return erasures, err
}

// FinishErasure rewrites a board's files, so that they hold only its present entries.
func (x *Index) FinishErasure(ctx context.Context, board string) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(x.db.healthy, stop)()
	start, end := span(commitKind, board)
	err := x.db.Compact(ctx, start, end, false)
	if err := cmp.Or(context.Cause(x.db.healthy), err); err != nil {
		return err
	}
	return x.Write(ctx, func(b *Batch) error {
		start, end := span(erasureKind, board)
		return b.batch.DeleteRange(start, end, nil)
	})
}
