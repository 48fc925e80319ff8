package consumer

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/boardlog/boardlog/internal/storage/boardsummary"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/lease"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/system/fault"
)

// Config is what a Runner needs. Zero values mean the defaults.
type Config struct {
	Log       *eventlog.Log
	Feed      *eventlog.Feed
	Summaries *boardsummary.Cache
	State     *statestore.Store
	Logger    *slog.Logger
	// Alone says that no other node can share the log. The lease is then taken at once, and is not renewed.
	Alone bool
	// FirstRetry is the wait after a delivery's first failure; a second by default.
	FirstRetry time.Duration
	// Lease is the timing of the lease.
	Lease lease.Timing
	// MaxBehind is how many boards a consumer may have cursors for; 10,000 by default. At that limit, it reads no
	// more of the log until some of those boards are done.
	MaxBehind int
}

// Runner competes for the lease, and runs the consumers while it holds it.
type Runner struct {
	config Config
	tables tables
	// startedAt is where the log ended when the Runner was made. It changes only while no term is running.
	startedAt uint64
	features  map[string]func(context.Context, *Term) error
	metrics   *metrics
	term      atomic.Pointer[Term]
}

// NewRunner returns a Runner. The caller must register it as an observer of the feed, after the summaries, and call Run.
func NewRunner(config Config) *Runner {
	config.FirstRetry = cmp.Or(config.FirstRetry, time.Second)
	config.MaxBehind = cmp.Or(config.MaxBehind, 10_000)
	config.Lease = cmp.Or(config.Lease, lease.Timing{
		Renew: 2 * time.Second, Expiry: 6 * time.Second, Poll: 500 * time.Millisecond, Release: 2 * time.Second,
	})
	if config.Alone {
		config.Lease.Renew = 24 * time.Hour
	}
	r := &Runner{
		config: config, tables: tablesIn(config.State), startedAt: config.Feed.Reading(),
		features: map[string]func(context.Context, *Term) error{},
	}
	r.metrics = newMetrics(r)
	return r
}

// Add registers a consumer that always runs. Call it before Run.
func (r *Runner) Add(spec Spec) {
	r.Lead(spec.Name, func(ctx context.Context, term *Term) error { return term.Consume(ctx, spec) })
}

// Lead registers work that runs whenever this node holds the lease. Call it before Run. The work must go on until its
// context ends. If it returns earlier, it is started again after a second.
func (r *Runner) Lead(name string, work func(ctx context.Context, term *Term) error) {
	r.features[name] = work
}

// Observe implements eventlog.Observer.
func (r *Runner) Observe(commit *eventlog.Commit) {
	if term := r.term.Load(); term != nil {
		term.inbox.add(commit)
	}
}

var errLogChanged = errors.New("the log was replaced, or has lost commits")

// Reset implements eventlog.Observer.
func (r *Runner) Reset() {
	if term := r.term.Load(); term != nil {
		term.abort(errLogChanged)
	}
}

// Run runs until ctx ends. It then saves all progress, and hands the lease over.
func (r *Runner) Run(ctx context.Context) {
	candidate := lease.NewCandidate(leaseStore{r.tables}, lease.Config{
		Holder: lease.NewHolder(), Timing: r.config.Lease,
		CanWork: func(context.Context) error { return r.config.Feed.Check() },
	})
	acquire := candidate.Acquire
	if r.config.Alone {
		acquire = candidate.Seize
	} else {
		defer candidate.Release(ctx)
	}
	for warnedAt := (time.Time{}); ; {
		held, err := acquire(ctx)
		if err == nil {
			err = r.lead(ctx, held)
		}
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, lease.ErrLost) {
			candidate.NoteLoss()
		}
		if time.Since(warnedAt) > time.Minute || isPanic(err) {
			r.logFailure(ctx, "the consumers have stopped on this node, and will resume", err)
			warnedAt = time.Now()
		}
		sleep(ctx, 2*r.config.Lease.Poll)
	}
}

// lead runs one term. The term outlives ctx for a moment, to finish the deliveries under way and to save.
func (r *Runner) lead(ctx context.Context, held *lease.Term[*leaseRecord]) error {
	lasting, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	term := newTerm(r, held, abort)
	if err := term.load(ctx); err != nil {
		return err
	}
	r.term.Store(term)
	defer r.term.Store(nil)
	return held.Run(lasting, func(lasting context.Context) error { return term.run(lasting, ctx.Done()) }, func() {})
}

// runFeatures runs all registered work until ctx ends.
func (r *Runner) runFeatures(ctx context.Context, term *Term) {
	var running sync.WaitGroup
	for name, work := range r.features {
		running.Go(func() {
			for warned := false; ; warned = true {
				err := fault.Catch(func() error { return work(ctx, term) })
				if ctx.Err() == nil && !warned || isPanic(err) {
					r.logFailure(ctx, "a consumer has stopped, and will be started again", err, "work", name)
				}
				if !sleep(ctx, time.Second) {
					return
				}
			}
		})
	}
	running.Wait()
}

func (r *Runner) logFailure(ctx context.Context, message string, err error, more ...any) {
	level := slog.LevelWarn
	if isPanic(err) {
		level = slog.LevelError
	}
	r.config.Logger.Log(ctx, level, message, append(more, "error", err)...)
}

func isPanic(err error) bool { return errors.As(err, new(*fault.Panic)) }

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}

// signal leaves a signal in a channel that has room for one.
func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
