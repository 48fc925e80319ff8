package lease

import (
	"context"
	"sync"
	"time"

	"github.com/boardlog/boardlog/internal/system/fault"
)

// Term is one unbroken period of holding a lease. It is safe for concurrent use.
type Term[R Record] struct {
	store      Store[R]
	holder     string
	number     int64
	renewEvery time.Duration

	// mu is held during a save, so that renewals and the holder's own saves never conflict.
	mu      sync.Mutex
	version Version
}

// Number returns the term's number, which is higher than that of every earlier term. Use it as a fencing token
// for writes to other stores.
func (t *Term[R]) Number() int64 { return t.number }

// Run calls work, and keeps renewing the lease until work returns. If a renewal fails, Run cancels work's
// context. It returns the first error or panic from work or from a renewal, or context.Canceled if there was
// none.
//
// Run calls renewed after each renewal, which is when changes by other processes become visible.
func (t *Term[R]) Run(ctx context.Context, work func(context.Context) error, renewed func()) error {
	ctx, stop := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() { stop(fault.Catch(func() error { return t.keepRenewing(ctx, renewed) })) })
	stop(fault.Catch(func() error { return work(ctx) }))
	renewing.Wait()
	return context.Cause(ctx)
}

func (t *Term[R]) keepRenewing(ctx context.Context, renewed func()) error {
	for sleep(ctx, t.renewEvery) == nil {
		if err := t.Renew(ctx); err != nil {
			return err
		}
		renewed()
	}
	return ctx.Err()
}

// Renew renews the lease, and picks up what others have changed in the record.
func (t *Term[R]) Renew(ctx context.Context) error { return t.Save(ctx, func(R) {}) }

// Save changes the record and renews the lease, in one write. It fails with ErrLost if the term is over.
// It may call change more than once.
func (t *Term[R]) Save(ctx context.Context, change func(R)) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	var err error
	t.version, err = Update(ctx, t.store, t.version, func(record R) error {
		state := record.LeaseState()
		if state.Holder != t.holder || state.Term != t.number {
			return ErrLost
		}
		state.Beat++
		record.SetLeaseState(state)
		change(record)
		return nil
	})
	return err
}

// Record returns a copy of the record as of the last save or renewal. It does no I/O.
func (t *Term[R]) Record() R {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.store.Decode(t.version)
}
