package runner

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/boardlog/boardlog/projections/internal/checkpoint"
)

// builtBatch is when a rebuild began its last batch, and how many events that had.
type builtBatch struct {
	at     time.Time
	events int64
}

// nextAt returns when the job's rate limit allows the next batch.
func (b builtBatch) nextAt(job checkpoint.RebuildJob) time.Time {
	if !job.IsThrottled() {
		return b.at
	}
	return b.at.Add(time.Duration(b.events) * time.Second / time.Duration(job.EventsPerSecond))
}

// build takes a rebuild or a revert one step further, if there is one.
func (w *worker) build(ctx context.Context, end uint64) error {
	current := w.term.Record()
	job := current.JobOrZero()
	switch {
	case w.live != nil && (job.Cancelled || w.building == nil && job.Revert && current.Kept() == nil):
		return w.abandonJob(ctx)
	case w.building == nil && job.Revert && current.Kept() != nil:
		return w.startRevert(ctx, current.Kept())
	case w.building == nil && (w.live == nil || current.Job != nil):
		return w.startRebuild(ctx, end)
	case w.building == nil, time.Now().Before(w.lastBuilt.nextAt(job)):
		return nil
	}

	built := &w.building.generation
	startedAt, eventsBefore, limit := time.Now(), built.EventsDone(), w.projection.batchCommits
	if job.IsThrottled() {
		limit = min(limit, int(job.EventsPerSecond/4)+1)
	}
	if err := w.stepBuilding(ctx, w.pastLive(end), limit); err != nil || w.building == nil {
		return err
	}
	w.lastBuilt = builtBatch{at: startedAt, events: built.EventsDone() - eventsBefore}

	// The job may have been cancelled during the step.
	job = w.term.Record().JobOrZero()
	switch {
	case !w.building.caughtUp(w.pastLive(end)), built.Unreconciled:
		return nil
	case w.live != nil && (job.Cancelled || !job.ReadyAt.IsZero()):
		return nil
	case len(built.Erased) > 0:
		return w.restoreErased(ctx)
	case job.NoSwitch && w.live != nil:
		return w.term.Save(ctx, func(c *checkpoint.Checkpoint) { cmp.Or(c.Job, &job).ReadyAt = time.Now() })
	}
	return w.switchOver(ctx)
}

// pastLive returns end, or how far the live generation has read if that is further.
func (w *worker) pastLive(end uint64) uint64 {
	if w.live == nil {
		return end
	}
	return max(end, w.live.scanned)
}

// stepBuilding advances the building generation by one batch, while the live one goes on.
//
// The switch needs both at the same position, so the live generation waits a little for a batch that can get there.
// The wait doubles each time that it was too short, so a rebuild also ends under heavy load.
func (w *worker) stepBuilding(ctx context.Context, end uint64, limit int) error {
	const longestHold = time.Minute
	f := w.building
	mayCatchUp := !f.generation.Unreconciled && f.caughtUp(end-min(end, uint64(limit)))
	step := w.spawn(ctx, func(ctx context.Context) error { return f.advance(ctx, end, limit) })
	if mayCatchUp {
		if err := pause(ctx, w.hold, step.done); err != nil {
			return err
		}
		if isClosed(step.done) {
			w.hold = w.projection.timing.switchHold
		} else {
			w.hold = min(2*w.hold, longestHold)
		}
	}
	if err := w.followUntil(ctx, step); err != nil {
		return err
	}
	return w.afterStep(ctx, f, end, step.err)
}

func (p *projection) createCollection(ctx context.Context, name string) error {
	if p.spec.MostlyInserts {
		return p.store.CreateCompressed(ctx, name, p.spec.Indexes)
	}
	return p.store.Collection(name).Create(ctx, p.spec.Indexes)
}

func (w *worker) startRebuild(ctx context.Context, end uint64) error {
	p, id := w.projection, checkpoint.NewGenerationID()
	started := &checkpoint.Generation{
		ID: id, Collection: checkpoint.ID(p.spec) + "." + id, LogID: p.log.ID(), BackfillUntil: end, Unreconciled: true,
	}
	if p.spec.FromState && end > 0 {
		if err := p.startSweep(ctx, started); err != nil {
			return err
		}
	}
	if err := p.createCollection(ctx, started.Collection); err != nil {
		return err
	}
	err := w.term.Save(ctx, func(c *checkpoint.Checkpoint) {
		c.Building = started
		if c.Job != nil {
			c.Job.Revert, c.Job.ReadyAt = false, time.Time{}
		}
	})
	if err != nil {
		return err
	}
	p.logger.Log(ctx, w.buildLogLevel(end), "rebuilding the projection", "generation", id, "commits", end)
	w.lastBuilt = builtBatch{}
	w.building, err = w.follow(ctx, started)
	return err
}

// buildLogLevel is Debug for the first fill from a short log, which is a normal part of starting.
func (w *worker) buildLogLevel(commits uint64) slog.Level {
	const short = 1000
	if !w.projection.hasServed && commits <= short {
		return slog.LevelDebug
	}
	return slog.LevelInfo
}

func (w *worker) startRevert(ctx context.Context, kept *checkpoint.Generation) error {
	err := w.term.Save(ctx, func(c *checkpoint.Checkpoint) { c.Building, c.Previous = kept, nil })
	if err != nil {
		return err
	}
	w.projection.logger.Info("reverting the projection", "generation", kept.ID)
	w.lastBuilt = builtBatch{}
	w.building, err = w.follow(ctx, kept)
	return err
}

func (w *worker) abandonJob(ctx context.Context) error {
	if w.building != nil {
		w.building.stopReconciling()
	}
	w.building = nil
	if err := w.term.Save(ctx, func(c *checkpoint.Checkpoint) { c.Building, c.Job = nil, nil }); err != nil {
		return err
	}
	return w.cleanUp(ctx)
}

// switchOver makes the building generation the live one.
func (w *worker) switchOver(ctx context.Context) error {
	p, built := w.projection, &w.building.generation
	if w.live != nil {
		// The generation that is replaced may be kept, and must not be left with an erasure half done.
		if err := w.live.takeAllBack(ctx); err != nil {
			return err
		}
	}
	// The view moves before the checkpoint, so anyone who sees the switch also gets the new view. Both
	// generations are complete, so a crash between the two steps shows no wrong documents.
	if err := p.store.Publish(ctx, p.spec.Name, built.Collection, built.Hidden); err != nil {
		return err
	}
	level := w.buildLogLevel(built.BackfillUntil)
	built.BackfillUntil = 0
	err := w.term.Save(ctx, func(c *checkpoint.Checkpoint) {
		c.Previous = nil
		if keep := c.JobOrZero().Keep; c.Live != nil && keep > 0 {
			c.Previous = &checkpoint.Previous{Generation: c.Live, Until: time.Now().Add(keep)}
		}
		c.Live, c.Building, c.Job = built, nil, nil
	})
	if err != nil {
		return err
	}
	if w.live != nil {
		w.live.stopReconciling()
	}
	w.live, w.building = w.building, nil
	p.hasServed = true
	p.logger.Log(ctx, level, "the projection has switched", "generation", built.ID, "events", built.Events)
	return w.cleanUp(ctx)
}
