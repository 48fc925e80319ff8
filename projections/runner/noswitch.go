package runner

import (
	"context"
	"errors"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
	"github.com/boardlog/boardlog/projections/internal/compare"
	"github.com/boardlog/boardlog/projections/internal/failure"
)

var errJobEnded = errors.New("the job has ended")

// compareAndDrop ends a rebuild with NoSwitch. It reports where the live generation differs from the
// new one, and then cancels the job, which drops the new one.
func (j pendingJob) compareAndDrop(ctx context.Context, live, fresh *checkpoint.Generation, report rebuildReporter) error {
	p := j.projection
	totals := &boardlogv1.RebuildResponse{
		Projection: p.spec.Name, Generation: fresh.ID, Events: uint64(fresh.Events),
		CommitsDone: fresh.Position.Seq, CommitsTotal: fresh.Position.Seq,
	}
	comparison := compare.Generations{
		Projection: p.spec.Name,
		Live:       p.store.Collection(live.Collection),
		Fresh:      p.store.Collection(fresh.Collection),
		CatchUp:    func(ctx context.Context) error { return p.awaitBoth(ctx, live, fresh) },
		Totals:     totals,
		Report:     report,
	}
	err := comparison.Run(ctx)
	if errors.Is(err, errJobEnded) {
		totals.Cancelled = true
	} else if err != nil {
		return err
	}
	if totals.Parked, _, err = p.listParked(ctx, fresh); err != nil {
		return failure.Unavailable(ctx, err)
	}
	if _, err := p.cancelJob(ctx, j.job.ID); err != nil {
		return err
	}
	totals.Done = true
	return report(totals)
}

// awaitBoth waits until both generations reach the present end of the log. It fails if either is replaced.
func (p *projection) awaitBoth(ctx context.Context, live, fresh *checkpoint.Generation) error {
	end, err := p.log.ReadableEnd(ctx)
	if err != nil {
		return err
	}
	watchdog := p.newWatchdog()
	return p.watch(ctx, func(c *checkpoint.Checkpoint) (bool, error) {
		switch {
		case c.Live == nil || c.Live.ID != live.ID:
			return false, p.liveWasLost()
		case c.Building == nil || c.Building.ID != fresh.ID:
			return false, errJobEnded
		}
		for _, g := range []*checkpoint.Generation{live, fresh} {
			if intact, err := p.store.Collection(g.Collection).Intact(ctx); !intact {
				return false, failure.Unavailable(ctx, err)
			}
		}
		p.queryWaiting.Notify()
		return min(c.Live.Position.Seq, c.Building.Position.Seq) >= end, watchdog.check(c, time.Now())
	})
}
