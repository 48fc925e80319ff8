package runner

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/lease"
	"github.com/boardlog/boardlog/internal/system/broadcast"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
	"github.com/boardlog/boardlog/projections/internal/failure"
	"github.com/boardlog/boardlog/projections/store"
)

// A projection's lease is stored in its checkpoint.
type (
	leaseCandidate = lease.Candidate[*checkpoint.Checkpoint]
	leaseTerm      = lease.Term[*checkpoint.Checkpoint]
)

// projection is one Projector in one Runner.
type projection struct {
	projector projections.Projector
	spec      projections.Spec
	// holder names this runner in the lease.
	holder       string
	batchCommits int
	// backlogCommits is how far behind a generation must be to catch up board by board.
	backlogCommits uint64
	timing         timing
	logger         *slog.Logger

	log  *eventlog.Log
	feed *eventlog.Feed
	// window lets the projections of one Runner share their reads of the log.
	window      *eventlog.Window
	boards      *boardcache.Cache
	store       store.Store
	checkpoints *checkpoint.Store

	// workArrived wakes the worker, and queryWaiting ends its batch delay. They reach only this
	// process, so every wait for them also has a timeout.
	workArrived, queryWaiting broadcast.Notifier
	holdsLease                atomic.Bool
	// publishing keeps a task from replacing the view with one that hides fewer fields.
	publishing sync.Mutex
	// lastMatch saves queries from matching the live generation with the log every time.
	lastMatch atomic.Pointer[logMatch]
	// lastWorkspaces caches the workspace of each board whose history cannot be read to its end.
	lastWorkspaces *lru.Cache[boardInGeneration, string]

	// Only the goroutine that calls run uses the fields below.

	// hasServed is true once this runner has had a live generation.
	hasServed bool
	// warnedAt is when a failure was last logged. It is zero while all is well.
	warnedAt time.Time
}

func newProjection(config Config, projector projections.Projector, holder string, window *eventlog.Window) *projection {
	spec := projector.Spec()
	lastWorkspaces, _ := lru.New[boardInGeneration, string](maxParkedCounted) // New fails only if the size is below 1.
	return &projection{
		projector:      projector,
		spec:           spec,
		holder:         holder,
		batchCommits:   config.BatchCommits,
		backlogCommits: defaultBacklogCommits,
		timing:         defaultTiming,
		logger:         config.Logger.With("projection", spec.Name),
		log:            config.Log,
		feed:           config.Feed,
		window:         window,
		boards:         config.Boards,
		store:          config.Store,
		checkpoints:    checkpoint.NewStore(config.Store, checkpoint.ID(spec)),
		lastWorkspaces: lastWorkspaces,
	}
}

func (p *projection) newCandidate() *leaseCandidate {
	return lease.NewCandidate(p.checkpoints, lease.Config{
		Holder: p.holder,
		Timing: p.timing.lease,
		// A runner that cannot read the log leaves the lease to one that can.
		CanWork: func(ctx context.Context) error {
			_, err := p.log.End(ctx)
			return err
		},
		OnWait: p.noteHealthy,
	})
}

// run takes the lease whenever it can, and works while it holds it. If term is not nil, it starts in
// that term. After any failure it starts again from the checkpoint, so recovery from an error uses
// the same code as recovery from a crash.
func (p *projection) run(ctx context.Context, candidate *leaseCandidate, term *leaseTerm) {
	defer candidate.Release(ctx)
	for {
		err := fault.Catch(func() (err error) {
			if term == nil {
				if term, err = candidate.Acquire(ctx); err != nil {
					return err
				}
			}
			return p.serve(ctx, term)
		})
		term = nil
		_, panicked := errors.AsType[*fault.Panic](err)
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, lease.ErrLost), errors.Is(err, store.ErrFenced):
			p.logger.Info("the lease passed to another runner, or the checkpoint was removed")
			candidate.NoteLoss()
			continue
		case panicked:
			p.logger.Error("the projection's runner failed, and will start again", "error", err)
		case time.Since(p.warnedAt) >= time.Minute:
			p.logger.Warn("the projection has stopped, and will catch up when it can", "error", err)
			p.warnedAt = time.Now()
		}
		if pause(ctx, p.timing.retry, nil) != nil {
			return
		}
	}
}

// serve runs a worker until it fails or the term ends.
func (p *projection) serve(ctx context.Context, term *leaseTerm) error {
	p.holdsLease.Store(true)
	defer p.holdsLease.Store(false)
	return term.Run(ctx, newWorker(p, term).run, func() {
		// Renewing the lease also reloads the checkpoint, which reveals the requests that other processes have
		// stored.
		if current := term.Record(); current.Job != nil || len(current.Redo) > 0 {
			p.workArrived.Notify()
		}
	})
}

// noteHealthy logs the recovery from a failure, if one was logged.
func (p *projection) noteHealthy() {
	if !p.warnedAt.IsZero() {
		p.logger.Info("the projection is running again")
		p.warnedAt = time.Time{}
	}
}

// matchLog fails with errOtherLog unless the log has every commit that a generation may reflect.
func (p *projection) matchLog(ctx context.Context, g *checkpoint.Generation) error {
	if g.LogID != p.log.ID() {
		return errOtherLog
	}
	err := p.log.CheckPosition(ctx, g.Horizon.Cursor())
	if err == nil && g.Position != g.Horizon {
		err = p.log.CheckPosition(ctx, g.Position.Cursor())
	}
	if reason := refusal.ReasonOf(err); reason == refusal.CursorAhead || reason == refusal.CursorDiverged {
		return errOtherLog
	}
	return err
}

// requestWork stores an operator's request in the checkpoint, and wakes the worker if it is in this
// process. It takes no context: if the caller hangs up at once, the request must still be stored.
func (p *projection) requestWork(change func(*checkpoint.Checkpoint) error) error {
	ctx := context.Background()
	var refused error
	err := p.checkpoints.Update(ctx, func(c *checkpoint.Checkpoint) error {
		refused = change(c)
		return refused
	})
	if refused != nil {
		return refused
	}
	p.workArrived.Notify()
	return failure.Unavailable(ctx, err)
}

// watch calls look with the newest checkpoint until look is done or fails. It does so after each
// change by this process, and at least every timing.progress.
func (p *projection) watch(ctx context.Context, look func(*checkpoint.Checkpoint) (done bool, err error)) error {
	for {
		changed := p.checkpoints.Changed()
		current, err := p.checkpoints.Read(ctx)
		if err != nil {
			return failure.Unavailable(ctx, err)
		}
		if done, err := look(current); done || err != nil {
			return err
		}
		if err := pause(ctx, p.timing.progress, changed); err != nil {
			return err
		}
	}
}
