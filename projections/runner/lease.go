package runner

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/projections/store"
)

const (
	lossMemory = 2 * time.Minute
	maxLosses  = 5
)

var errLeaseLost = errors.New("the lease is no longer held")

// tenure is one term of holding a projection's lease.
type tenure struct {
	*projection
	term int64

	// mu keeps the heartbeat and the work from conflicting with each other.
	mu     sync.Mutex
	stored store.Checkpoint
}

// acquire waits until the lease is free, is this runner's from an earlier term, or has stood still.
// Told to seize it, it waits for nothing.
func (p *projection) acquire(ctx context.Context, seize bool) (*tenure, error) {
	var seen lease
	for seenAt := time.Now(); ; {
		askedAt := time.Now()
		stored, err := p.Store.Checkpoint(ctx, p.id)
		if err != nil {
			return nil, err
		}
		current := decode(stored)
		p.seen.Store(&glimpse{current, askedAt})
		if current.Lease != seen {
			seen, seenAt = current.Lease, time.Now()
		}
		if seize || seen.Holder == "" || seen.Holder == p.holder || askedAt.Sub(seenAt) >= p.patience() {
			held, err := p.take(ctx, stored, seen)
			if !errors.Is(err, errLeaseLost) {
				return held, err
			}
		}
		p.working()
		if err := pause(ctx, p.timing.standby, nil); err != nil {
			return nil, err
		}
	}
}

// patience is how long a lease must stand still. It doubles with each repeated loss, or runners
// whose store is slower than the expiry would take the lease from each other for ever.
func (p *projection) patience() time.Duration {
	if time.Since(p.lostAt) > lossMemory {
		p.losses = 0
	}
	return p.timing.expiry << max(p.losses-1, 0)
}

func (p *projection) noteLoss() {
	p.losses, p.lostAt = min(p.losses+1, maxLosses), time.Now()
}

func (p *projection) take(ctx context.Context, stored store.Checkpoint, seen lease) (*tenure, error) {
	// A runner that cannot read the log leaves the lease to one that can.
	if _, err := p.Log.End(ctx); err != nil {
		return nil, err
	}
	// Counting from the time keeps a term from coming round again after the checkpoint is lost.
	term := max(seen.Term+1, time.Now().UnixMilli())
	stored, err := p.update(ctx, stored, func(c *checkpoint) error {
		if c.Lease != seen {
			return errLeaseLost
		}
		c.Lease = lease{Holder: p.holder, Term: term}
		return nil
	})
	return &tenure{projection: p, term: term, stored: stored}, err
}

// release lets the next runner start at once. If it fails, that one waits for the lease to expire.
func (p *projection) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.timing.release)
	defer cancel()
	if stored, err := p.Store.Checkpoint(ctx, p.id); err == nil {
		_, _ = p.update(ctx, stored, func(c *checkpoint) error {
			if c.Lease.Holder != p.holder {
				return errLeaseLost
			}
			c.Lease.Holder = ""
			return nil
		})
	}
}

// serve works and renews the lease, until either fails.
func (t *tenure) serve(ctx context.Context) error {
	t.holding.Store(true)
	defer t.holding.Store(false)
	ctx, stop := context.WithCancelCause(ctx)
	var beating sync.WaitGroup
	beating.Go(func() { stop(fault.Catch(func() error { return t.beat(ctx) })) })
	stop(fault.Catch(func() error { return (&worker{tenure: t, others: map[string]sighting{}}).work(ctx) }))
	beating.Wait()
	return context.Cause(ctx)
}

func (t *tenure) beat(ctx context.Context) error {
	for pause(ctx, t.timing.beat, nil) == nil {
		if err := t.save(ctx, func(*checkpoint) {}); err != nil {
			return err
		}
		// A request from another process comes with no nudge.
		if current := t.checkpoint(); current.Job != nil || len(current.Redo) > 0 {
			t.nudge.fire()
		}
	}
	return ctx.Err()
}

// save changes the checkpoint and renews the lease, provided that the term still lasts.
func (t *tenure) save(ctx context.Context, change func(*checkpoint)) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	var err error
	t.stored, err = t.update(ctx, t.stored, func(c *checkpoint) error {
		if c.Lease.Holder != t.holder || c.Lease.Term != t.term {
			return errLeaseLost
		}
		c.Lease.Beat++
		change(c)
		return nil
	})
	return err
}

// checkpoint returns a copy of the checkpoint as of the last save.
func (t *tenure) checkpoint() *checkpoint {
	t.mu.Lock()
	defer t.mu.Unlock()
	return decode(t.stored)
}
