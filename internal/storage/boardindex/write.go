package boardindex

import (
	"context"
	"encoding/json"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// maxSublevels limits the files that a read must merge. Writes wait for compactions beyond it.
const maxSublevels = 12

// Batch is a set of changes that are stored together. Its methods ignore Pebble's errors, which only an indexed
// batch can have.
type Batch struct {
	batch      *pebble.Batch
	key, value []byte
}

// Write stores the changes that fill makes, unless it returns an error.
func (x *Index) Write(ctx context.Context, fill func(*Batch) error) error {
	if err := x.db.throttle(ctx); err != nil {
		return err
	}
	batch := &Batch{batch: x.db.NewBatch()}
	defer batch.batch.Close()
	if err := fill(batch); err != nil {
		return err
	}
	x.db.unflushed += batch.batch.Len()
	err := batch.batch.Commit(pebble.NoSync)
	if err != nil {
		x.db.fail(err)
	}
	return err
}

// Put adds or replaces a commit.
func (b *Batch) Put(board string, entry Entry) {
	b.key, b.value = appendCommitKey(b.key[:0], board, entry.First), entry.appendValue(b.value[:0])
	_ = b.batch.Set(b.key, b.value, nil)
}

// PutSnapshot adds or replaces a board's snapshot. The board must have commits.
func (b *Batch) PutSnapshot(board string, snapshot Entry) {
	snapshot.First = snapshotSeq
	b.Put(board, snapshot)
}

// Drop removes a board's commits and its snapshot. FinishErasure removes their bytes from the disk.
func (b *Batch) Drop(board string) {
	start, end := span(commitKind, board)
	_ = b.batch.DeleteRange(start, end, nil)
	b.BeginErasure(board, "", nil)
}

// MoveTo sets the index's position.
func (b *Batch) MoveTo(position Position) {
	value, _ := json.Marshal(position) // It has only strings and numbers.
	_ = b.batch.Set([]byte(positionKey), value, nil)
}

// throttle keeps writes from getting far ahead of flushes and compactions.
func (db *database) throttle(ctx context.Context) (err error) {
	if db.unflushed < flushBytes {
		return nil
	}
	if err := db.await(ctx, db.flushed); err != nil {
		return err
	}
	db.unflushed = 0
	db.flushed, err = db.AsyncFlush()
	for err == nil && db.Metrics().Levels[0].Sublevels > maxSublevels {
		pause, stop := context.WithTimeout(context.Background(), 20*time.Millisecond)
		err = db.await(ctx, pause.Done())
		stop()
	}
	return err
}

// Flush returns once the batches written so far would survive a crash.
func (x *Index) Flush(ctx context.Context) error { return x.db.flush(ctx) }

func (db *database) flush(ctx context.Context) error {
	flushed, err := db.AsyncFlush()
	if err != nil {
		return err
	}
	return db.await(ctx, flushed)
}

// await waits until done is closed, or the database has a fault.
func (db *database) await(ctx context.Context, done <-chan struct{}) error {
	if done == nil {
		return nil
	}
	select {
	case <-done:
	case <-db.healthy.Done():
	case <-ctx.Done():
		return ctx.Err()
	}
	return context.Cause(db.healthy)
}
