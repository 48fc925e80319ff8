// Package lease lets one process at a time change a shared record.
//
// The lease is stored in the record that it protects. One compare-and-swap both checks the lease and
// saves a change, so a process that has lost the lease can never save again.
//
// A lease has no expiry time, so clocks need not agree. The holder keeps incrementing a counter. Another
// process takes the lease once it has seen the counter stay the same for long enough.
package lease

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

const (
	// lossMemory is how long a candidate remembers that it lost the lease.
	lossMemory = 2 * time.Minute
	// maxLosses is the most losses that count towards a longer wait. See NoteLoss.
	maxLosses = 5
)

// ErrLost means that another process has taken the lease, or that the record was removed.
var ErrLost = errors.New("the lease is no longer held")

// Timing holds a candidate's intervals.
type Timing struct {
	// Renew is how often the holder renews the lease.
	Renew time.Duration
	// Expiry is how long a lease must go without renewal before another candidate takes it.
	Expiry time.Duration
	// Poll is how often a waiting candidate reads the record.
	Poll time.Duration
	// Release is the timeout for releasing the lease.
	Release time.Duration
}

// Config describes a candidate. CanWork and OnWait are optional.
type Config struct {
	// Holder is the candidate's name, which must be unique among all candidates. NewHolder makes such a name.
	Holder string
	Timing Timing
	// CanWork is called just before the lease is taken. If it fails, this candidate does not take the lease.
	CanWork func(context.Context) error
	// OnWait is called each time that the candidate finds that another candidate holds the lease.
	OnWait func()
}

// NewHolder returns a unique name that also tells an operator the host and the process.
func NewHolder() string {
	host, _ := os.Hostname() // The name is unique even without the host.
	return fmt.Sprintf("%s/%d/%s", host, os.Getpid(), strings.ToLower(rand.Text()[:8]))
}

// Candidate competes for one lease. It is not safe for concurrent use.
type Candidate[R Record] struct {
	store  Store[R]
	config Config
	// losses counts the recent losses of the lease. lostAt is the time of the last loss.
	losses int
	lostAt time.Time
}

// NewCandidate returns a candidate that does not hold the lease yet.
func NewCandidate[R Record](store Store[R], config Config) *Candidate[R] {
	return &Candidate[R]{store: store, config: config}
}

// Acquire starts a new term. It waits until the lease is free, has expired, or is still held by this candidate
// from an earlier term.
func (c *Candidate[R]) Acquire(ctx context.Context) (*Term[R], error) { return c.acquire(ctx, false) }

// Seize starts a new term at once, even if another candidate holds the lease.
func (c *Candidate[R]) Seize(ctx context.Context) (*Term[R], error) { return c.acquire(ctx, true) }

func (c *Candidate[R]) acquire(ctx context.Context, force bool) (*Term[R], error) {
	var seen State
	seenAt := time.Now()
	for {
		// The lease's age is measured up to the start of the read, so a slow read cannot make it look expired.
		askedAt := time.Now()
		version, err := c.store.Load(ctx)
		if err != nil {
			return nil, err
		}
		if current := c.store.Decode(version).LeaseState(); current != seen {
			seen, seenAt = current, time.Now()
		}
		if force || seen.Holder == "" || seen.Holder == c.config.Holder || askedAt.Sub(seenAt) >= c.expiry() {
			term, err := c.take(ctx, version, seen)
			if !errors.Is(err, ErrLost) {
				return term, err
			}
		}
		if c.config.OnWait != nil {
			c.config.OnWait()
		}
		if err := sleep(ctx, c.config.Timing.Poll); err != nil {
			return nil, err
		}
	}
}

// take acquires the lease. It fails with ErrLost if the stored lease no longer equals seen.
func (c *Candidate[R]) take(ctx context.Context, version Version, seen State) (*Term[R], error) {
	if c.config.CanWork != nil {
		if err := c.config.CanWork(ctx); err != nil {
			return nil, err
		}
	}
	// A term number is at least the current time, so term numbers keep rising even if the record is lost.
	taken := State{Holder: c.config.Holder, Term: max(seen.Term+1, time.Now().UnixMilli())}
	version, err := Update(ctx, c.store, version, func(record R) error {
		if record.LeaseState() != seen {
			return ErrLost
		}
		record.SetLeaseState(taken)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &Term[R]{
		store: c.store, holder: taken.Holder, number: taken.Term, renewEvery: c.config.Timing.Renew, version: version,
	}, nil
}

// NoteLoss records that the lease was taken from this candidate. Each repeated loss doubles the time
// that it waits before taking the lease back. Otherwise, on a store that is slower than the expiry,
// candidates would take the lease from each other for ever and get no work done.
func (c *Candidate[R]) NoteLoss() {
	c.losses, c.lostAt = min(c.losses+1, maxLosses), time.Now()
}

func (c *Candidate[R]) expiry() time.Duration {
	if time.Since(c.lostAt) > lossMemory {
		c.losses = 0
	}
	return c.config.Timing.Expiry << max(c.losses-1, 0)
}

// Release frees the lease if this candidate holds it, so that another candidate can take it at once. It works
// even after ctx has ended. Errors are ignored, because an unreleased lease simply expires.
func (c *Candidate[R]) Release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.config.Timing.Release)
	defer cancel()
	version, err := c.store.Load(ctx)
	if err != nil {
		return
	}
	_, _ = Update(ctx, c.store, version, func(record R) error {
		state := record.LeaseState()
		if state.Holder != c.config.Holder {
			return ErrLost
		}
		state.Holder = ""
		record.SetLeaseState(state)
		return nil
	})
}

func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
	return ctx.Err()
}
