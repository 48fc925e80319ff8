package runner

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/boardlog/boardlog/projections/internal/checkpoint"
)

// After one of these errors, a generation cannot be used again.
var (
	errDropped    = errors.New("its collection was dropped")
	errOtherLog   = errors.New("the log was replaced, was restored from a backup, or has lost its end")
	errIncomplete = errors.New("it may have missed commits that the log has")
)

// worker is the goroutine that writes a projection during a lease term. It follows the log with the live
// generation, and starts the building generation's steps, so it can switch when both are at the same position.
type worker struct {
	projection *projection
	term       *leaseTerm

	live, building *follower
	lastBuilt      builtBatch
	cleanedAt      time.Time
	// hold is how long the live generation waits for a rebuild's last batch.
	hold time.Duration
	// tasks waits for the goroutines that spawn starts.
	tasks sync.WaitGroup
	// otherVersions holds, by id, when the checkpoints of other versions were last seen to change.
	otherVersions map[string]seenRevision
	// reconcilers waits for the goroutines that reconcile generations.
	reconcilers sync.WaitGroup
}

func newWorker(p *projection, term *leaseTerm) *worker {
	return &worker{projection: p, term: term, hold: p.timing.switchHold, otherVersions: map[string]seenRevision{}}
}

// run returns only with an error.
func (w *worker) run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer w.reconcilers.Wait()
	defer w.tasks.Wait()
	defer stop()
	p, start := w.projection, w.term.Record()
	var err error
	if w.live, err = w.follow(ctx, start.Live); err != nil {
		return err
	}
	if w.building, err = w.follow(ctx, start.Building); err != nil {
		return err
	}
	// feedAt is the feed's position when it last woke the worker. lastEnd is where the log ended when the worker
	// was last idle.
	var feedAt, lastEnd uint64
	if w.live != nil {
		lastEnd = w.live.scanned
	}
	for {
		workArrived, queryWaiting, startedAt := p.workArrived.Next(), p.queryWaiting.Next(), time.Now()
		end, err := p.log.ReadableEnd(ctx)
		if err != nil {
			return err
		}
		if err := w.workUpTo(ctx, end); err != nil {
			return err
		}
		rest := w.restTime(end)
		if rest <= 0 {
			continue
		}
		p.noteHealthy()

		nextBatchAt := startedAt.Add(w.batchDelay(end - min(end, lastEnd)))
		select {
		case <-time.After(min(rest, time.Until(nextBatchAt))):
		case <-workArrived:
		case <-queryWaiting:
		case <-ctx.Done():
		}
		feedAt = w.awaitCommit(ctx, max(end, feedAt), w.restTime(end), workArrived)
		lastEnd = end
		if isClosed(workArrived) {
			// The renewal picks up the request from the checkpoint.
			if err := w.term.Renew(ctx); err != nil {
				return err
			}
		}
	}
}

// restTime returns how long the worker can sleep, provided that the log does not grow past end.
func (w *worker) restTime(end uint64) time.Duration {
	current, longest := w.term.Record(), w.projection.timing.lease.Renew
	job := current.JobOrZero()
	switch {
	case w.building == nil && (w.live == nil || current.Job != nil), w.live != nil && len(current.Redo) > 0:
		return 0
	case w.building != nil && w.building.reconciling != nil && w.building.caughtUp(end):
		return longest
	case w.building != nil && (job.ReadyAt.IsZero() || !w.building.caughtUp(end)):
		return min(longest, time.Until(w.lastBuilt.nextAt(job)))
	}
	return longest
}

// batchDelay returns the time between two batches, given the size of the last. Each batch has a fixed
// cost, and writes a card once however often it changed. So on a busy log, fewer batches are cheaper.
func (w *worker) batchDelay(commits uint64) time.Duration {
	const busy = 8
	return w.projection.timing.batchDelay * time.Duration(min(commits, busy)) / busy
}

// awaitCommit waits for a commit after a stream sequence, and returns where the feed is then.
// It returns zero if the timeout passes, or early is closed, before that.
func (w *worker) awaitCommit(ctx context.Context, after uint64, timeout time.Duration, early <-chan struct{}) uint64 {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	go func() {
		select {
		case <-early:
			cancel()
		case <-ctx.Done():
		}
	}()
	at, _ := w.projection.feed.Wait(ctx, after)
	return at
}

// workUpTo brings the live generation to the end of the log. It then does one step of whatever
// operators have asked for.
func (w *worker) workUpTo(ctx context.Context, end uint64) error {
	p := w.projection
	if err := w.followLive(ctx, end); err != nil {
		return err
	}
	if time.Since(w.cleanedAt) >= p.timing.cleanup {
		if err := w.cleanUp(ctx); err != nil {
			return err
		}
	}
	if err := w.redoNext(ctx); err != nil {
		return err
	}
	return w.build(ctx, end)
}

// followLive brings the live generation, if there is one, to a stream sequence.
func (w *worker) followLive(ctx context.Context, end uint64) error {
	for w.live != nil {
		w.projection.hasServed = true
		if err := w.afterStep(ctx, w.live, end, w.live.advance(ctx, end, w.projection.batchCommits)); err != nil {
			return err
		}
		if w.live != nil && w.live.caughtUp(end) {
			break
		}
	}
	return nil
}

// afterStep takes the result of advancing w.live or w.building. If the generation turns out to be lost, afterStep
// sets that field to nil.
func (w *worker) afterStep(ctx context.Context, f *follower, end uint64, err error) error {
	if err == nil && f.caughtUp(end) {
		err = w.reconcile(ctx, f)
	}
	if errors.Is(err, errDropped) || errors.Is(err, errOtherLog) || errors.Is(err, errIncomplete) {
		return w.discard(ctx, f, err)
	}
	return err
}

// discard removes a lost generation from the checkpoint, which leads to a rebuild.
func (w *worker) discard(ctx context.Context, f *follower, cause error) error {
	p, lostID := w.projection, f.generation.ID
	f.stopReconciling()
	f.stopDeferred()
	p.logger.Warn("a generation is lost, and the projection will be rebuilt", "generation", lostID, "cause", cause)
	if errors.Is(cause, errOtherLog) {
		// The feed may not have noticed yet, and the rebuild must not use states from the old log.
		p.boards.Reset()
		p.window.Reset()
	}
	if f == w.building {
		// The next rebuild may fail in the same way, so don't start it at once.
		if err := pause(ctx, p.timing.retry, nil); err != nil {
			return err
		}
		w.building = nil
	} else {
		w.live = nil
	}
	w.cleanedAt = time.Time{}
	return w.term.Save(ctx, func(c *checkpoint.Checkpoint) {
		if c.Live != nil && c.Live.ID == lostID {
			// Without a live generation, nothing would apply erasures to the previous one.
			c.Live, c.Previous = nil, nil
			return
		}
		c.Building = nil
		if c.JobOrZero().Revert {
			c.Job = nil
		}
	})
}
