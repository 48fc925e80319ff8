package statestore

import "context"

const (
	// MaxBatch is the most entries that one call to Apply should get.
	MaxBatch = 500
	// batchBytes is the size at which a batch ends.
	batchBytes = 2 << 20
)

// FirstBatch returns how many of the writes, from the first, belong in one call to Apply. It leaves room for one more.
func FirstBatch(writes []Write) (count int) {
	for bytes := 0; count < min(len(writes), MaxBatch-1) && bytes < batchBytes; count++ {
		bytes += len(writes[count].Value)
	}
	return count
}

// Batch stores any number of entries with few flushes. It is not atomic, and not safe for concurrent use.
type Batch struct {
	store  *Store
	writes []Write
	bytes  int
}

// Batch returns an empty Batch. Call its Flush after the last Add.
func (s *Store) Batch() *Batch { return &Batch{store: s} }

// Add buffers an entry, and stores the buffer if it is full.
func (b *Batch) Add(ctx context.Context, write Write) error {
	b.writes, b.bytes = append(b.writes, write), b.bytes+len(write.Value)
	if len(b.writes) < MaxBatch && b.bytes < batchBytes {
		return nil
	}
	return b.Flush(ctx)
}

// Flush stores the buffered entries.
func (b *Batch) Flush(ctx context.Context) error {
	if len(b.writes) == 0 {
		return nil
	}
	_, err := b.store.Apply(ctx, b.writes...)
	b.writes, b.bytes = b.writes[:0], 0
	return err
}
