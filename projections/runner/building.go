package runner

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"
)

// maxErased bounds the boards that a previous generation may have lost before it is dropped.
const maxErased = 100

// builtBatch is when a rebuild began a batch, and the events that it took.
type builtBatch struct {
	at     time.Time
	events int64
}

// nextAt returns when the next batch may begin, under a job's present limit.
func (b builtBatch) nextAt(j job) time.Time {
	if !j.isThrottled() {
		return b.at
	}
	return b.at.Add(time.Duration(b.events) * time.Second / time.Duration(j.EventsPerSecond))
}

func (j job) isThrottled() bool { return j.EventsPerSecond > 0 && j.ReadyAt.IsZero() }

// build takes a rebuild or a revert one step further, if there is one.
func (w *worker) build(ctx context.Context, end uint64) error {
	current := w.checkpoint()
	job := current.job()
	switch {
	case w.live != nil && (job.Cancelled || w.building == nil && job.Revert && current.kept() == nil):
		return w.abandon(ctx)
	case w.building == nil && job.Revert && current.kept() != nil:
		return w.startRevert(ctx, current.kept())
	case w.building == nil && (w.live == nil || current.Job != nil):
		return w.startRebuild(ctx, end)
	case w.building == nil, time.Now().Before(w.lastBuilt.nextAt(job)):
		return nil
	}

	startedAt, before, limit := time.Now(), w.building.Events, w.BatchCommits
	if job.isThrottled() {
		limit = min(limit, int(job.EventsPerSecond/4)+1)
	}
	if err := w.step(ctx, &w.building, end, limit); err != nil || w.building == nil {
		return err
	}
	w.lastBuilt = builtBatch{startedAt, w.building.Events - before}

	// The step has read the checkpoint again, and the job may have been cancelled meanwhile.
	switch job = w.checkpoint().job(); {
	case !w.building.caughtUp(end), w.building.Unreconciled, w.live != nil && (job.Cancelled || !job.ReadyAt.IsZero()):
		return nil
	case len(w.building.Erased) > 0:
		return w.restoreErased(ctx)
	case job.NoSwitch && w.live != nil:
		return w.save(ctx, func(c *checkpoint) { cmp.Or(c.Job, &job).ReadyAt = time.Now() })
	}
	return w.switchOver(ctx)
}

func (f *follower) caughtUp(end uint64) bool {
	return f.preloading == nil && f.Sweep == nil && f.scanned >= end
}

func (w *worker) startRebuild(ctx context.Context, end uint64) error {
	id := newGenerationID()
	started := &generation{ID: id, Collection: w.id + "." + id, LogID: w.Log.ID(), BackfillUntil: end, Unreconciled: true}
	if w.spec.FromState && end > 0 {
		if err := w.startSweep(ctx, started); err != nil {
			return err
		}
	}
	err := w.Store.Collection(started.Collection).Create(ctx, w.spec.Indexes)
	if err == nil {
		err = w.save(ctx, func(c *checkpoint) {
			if c.Building = started; c.Job != nil {
				c.Job.Revert, c.Job.ReadyAt = false, time.Time{}
			}
		})
	}
	if err != nil {
		return err
	}
	w.Logger.Log(ctx, w.buildLevel(end), "rebuilding the projection", "generation", id, "commits", end)
	w.lastBuilt = builtBatch{}
	w.building, err = w.follow(ctx, started)
	return err
}

// buildLevel keeps a first fill from a short log out of the server's log: it is part of starting.
func (w *worker) buildLevel(commits uint64) slog.Level {
	const short = 1000
	if !w.hasServed && commits <= short {
		return slog.LevelDebug
	}
	return slog.LevelInfo
}

func (w *worker) startRevert(ctx context.Context, kept *generation) error {
	err := w.save(ctx, func(c *checkpoint) { c.Building, c.Previous = kept, nil })
	if err != nil {
		return err
	}
	w.Logger.Info("reverting the projection", "generation", kept.ID)
	w.lastBuilt = builtBatch{}
	w.building, err = w.follow(ctx, kept)
	return err
}

func (w *worker) abandon(ctx context.Context) error {
	if w.building != nil {
		w.building.stopReconciling()
	}
	w.building = nil
	if err := w.save(ctx, func(c *checkpoint) { c.Building, c.Job = nil, nil }); err != nil {
		return err
	}
	return w.tidy(ctx)
}

func (w *worker) switchOver(ctx context.Context) error {
	// The view moves first, so whoever sees the switch finds the view there. Both generations are
	// complete, so a crash in between shows nothing wrong.
	if err := w.Store.Publish(ctx, w.spec.Name, w.building.Collection, w.building.Hidden); err != nil {
		return err
	}
	level := w.buildLevel(w.building.BackfillUntil)
	w.building.BackfillUntil = 0
	err := w.save(ctx, func(c *checkpoint) {
		if c.Previous = nil; c.Live != nil && c.job().Keep > 0 {
			c.Previous = &previous{Generation: c.Live, Until: time.Now().Add(c.Job.Keep)}
		}
		c.Live, c.Building, c.Job = &w.building.generation, nil, nil
	})
	if err != nil {
		return err
	}
	if w.live != nil {
		w.live.stopReconciling()
	}
	w.live, w.building, w.hasServed = w.building, nil, true
	w.Logger.Log(ctx, level, "the projection has switched", "generation", w.live.ID, "events", w.live.Events)
	return w.tidy(ctx)
}

// eraseFromPrevious removes a board from the generation that stands still, before the live one
// passes the board's redaction or purge. A revert makes the board's documents again.
func (f *follower) eraseFromPrevious(ctx context.Context, owner string) error {
	kept := f.held.checkpoint().kept()
	if kept == nil || !f.isLive() {
		return nil
	}
	documents := f.held.Store.Collection(kept.Collection)
	if !slices.Contains(kept.Erased, owner) && len(kept.Erased) >= maxErased {
		if err := f.held.save(ctx, func(c *checkpoint) { c.Previous = nil }); err != nil {
			return err
		}
		return documents.Drop(ctx)
	}
	err := f.held.save(ctx, func(c *checkpoint) {
		if g := c.kept(); g != nil && !slices.Contains(g.Erased, owner) {
			g.Erased = append(g.Erased, owner)
		}
	})
	if err == nil {
		err = documents.Erase(ctx, f.held.term, owner)
	}
	if err != nil {
		return err
	}
	// The cause of a parking may quote the text.
	return documents.Unpark(ctx, owner)
}
