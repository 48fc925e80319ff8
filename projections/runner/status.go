package runner

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/projections/internal/failure"
)

// Status describes every projection, as the store has it.
func (r *Runner) Status(ctx context.Context) ([]*boardlogv1.Projection, error) {
	var all []*boardlogv1.Projection
	for _, p := range r.projections {
		status, err := p.status(ctx)
		if err != nil {
			return nil, failure.Unavailable(ctx, err)
		}
		all = append(all, status)
	}
	return all, nil
}

func (p *projection) status(ctx context.Context) (*boardlogv1.Projection, error) {
	current, err := p.checkpoints.Read(ctx)
	if err != nil {
		return nil, err
	}
	end, err := p.log.ReadableEnd(ctx)
	if err != nil {
		return nil, err
	}
	status := &boardlogv1.Projection{Name: p.spec.Name, Version: uint32(p.spec.Version), LeaseHolder: current.Lease.Holder}
	for _, g := range current.Generations() {
		described := &boardlogv1.Generation{Id: g.ID, Collection: g.Collection, Events: uint64(g.EventsDone())}
		if g.Position.Seq > 0 {
			described.Position = g.Position.Cursor().String()
		}
		if described.Lag, described.LagSeconds, err = p.lag(ctx, g.Position.Seq, end); err != nil {
			return nil, err
		}
		var count int
		if described.Parked, count, err = p.listParked(ctx, g); err != nil {
			return nil, err
		}
		described.ParkedCount = uint32(count)
		switch g {
		case current.Live:
			status.Live = described
		case current.Building:
			status.Building = described
		default:
			status.Previous, status.PreviousKeptUntil = described, timestamppb.New(current.Previous.Until)
		}
	}
	if job := current.Job; job != nil {
		status.Job = &boardlogv1.RebuildJob{Revert: job.Revert, NoSwitch: job.NoSwitch, MaxEventsPerSecond: job.EventsPerSecond}
	}
	return status, nil
}

// lag returns how many commits lie between a position and the end, and the age of the first.
func (p *projection) lag(ctx context.Context, position, end uint64) (commits uint64, seconds float64, err error) {
	if position >= end {
		return 0, 0, nil
	}
	storedAt, err := p.log.StoredAfter(ctx, position)
	return end - position, max(time.Since(storedAt).Round(time.Millisecond).Seconds(), 0), err
}
