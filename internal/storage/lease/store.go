package lease

import (
	"context"
	"errors"
)

// maxAttempts bounds how often Update tries again after a conflict.
const maxAttempts = 20

// ErrConflict means that somebody else has changed the record since it was read.
var ErrConflict = errors.New("the record has changed since it was read")

// State is the lease as it is stored.
type State struct {
	// Holder is empty while the lease is free.
	Holder string
	// Term rises each time that the lease is taken.
	Term int64
	// Beat rises each time that the holder renews the lease.
	Beat int64
}

// Record is a value that holds a lease, together with the data that the lease protects.
type Record interface {
	LeaseState() State
	SetLeaseState(State)
}

// Version is one stored version of a record. Only the Store looks inside it.
type Version struct {
	Revision string
	Data     []byte
}

// Store keeps one record, and changes it only by compare-and-swap.
type Store[R Record] interface {
	// Load returns the newest version. A missing record is not an error.
	Load(ctx context.Context) (Version, error)
	// Swap stores a record if old is still the newest version. Otherwise it fails with ErrConflict.
	Swap(ctx context.Context, old Version, record R) (Version, error)
	// Decode returns a copy that the caller may change. A missing record gives an empty one.
	Decode(Version) R
}

// Update changes a record without holding its lease. It starts from a version that may be out of
// date, and calls change again after each conflict. If change fails, nothing is stored.
// Even with an error, it returns the newest version that it has seen.
func Update[R Record](ctx context.Context, store Store[R], from Version, change func(R) error) (Version, error) {
	for range maxAttempts {
		record := store.Decode(from)
		if err := change(record); err != nil {
			return from, err
		}
		next, err := store.Swap(ctx, from, record)
		if err == nil {
			return next, nil
		}
		if errors.Is(err, ErrConflict) {
			next, err = store.Load(ctx)
		}
		if err != nil {
			return from, err
		}
		from = next
	}
	return from, ErrConflict
}
