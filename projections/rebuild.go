package projections

import (
	"context"
	"errors"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// progressInterval is the longest that a rebuild goes without a report.
const progressInterval = 250 * time.Millisecond

// Rebuild has a new generation of a projection filled or, given "", of every projection. A rebuild
// that is already running is joined. It reports progress until all have switched.
//
// The request is stored, and whichever runner holds the lease does the work. So the work goes on
// if ctx ends or report fails.
func (r *Runner) Rebuild(ctx context.Context, name string, report func(*boardlogv1.RebuildResponse) error) error {
	chosen := r.projections
	if name != "" {
		one, err := r.named(name)
		if err != nil {
			return err
		}
		chosen = []*projection{one}
	}
	replaced := make([]string, len(chosen))
	for i, p := range chosen {
		var err error
		// A caller who hangs up at once must not leave only some of them asked for.
		if replaced[i], err = p.requestRebuild(context.WithoutCancel(ctx)); err != nil {
			return unavailable(ctx, err)
		}
	}
	for i, p := range chosen {
		for done := false; !done; {
			changed := p.changed.next()
			progress, err := p.progress(ctx, replaced[i])
			if err != nil {
				return unavailable(ctx, err)
			}
			if err := report(progress); err != nil {
				return err
			}
			if done = progress.GetDone(); !done {
				if err := pause(ctx, progressInterval, changed.Done()); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// requestRebuild returns the id of the generation that the rebuild will replace, if there is one.
func (p *projection) requestRebuild(ctx context.Context) (replaced string, err error) {
	stored, err := p.Store.Checkpoint(ctx, p.id)
	if err != nil {
		return "", err
	}
	underWay := errors.New("a rebuild is under way")
	_, err = p.update(ctx, stored, func(c *checkpoint) error {
		if replaced = ""; c.Live != nil {
			replaced = c.Live.ID
		}
		if c.Live == nil || c.Building != nil {
			return underWay
		}
		c.RebuildWanted = true
		return nil
	})
	p.nudge.fire()
	if errors.Is(err, underWay) {
		err = nil
	}
	return replaced, err
}

func (p *projection) progress(ctx context.Context, replaced string) (*boardlogv1.RebuildResponse, error) {
	current, err := p.load(ctx)
	if err != nil {
		return nil, err
	}
	progress := &boardlogv1.RebuildResponse{Projection: p.spec.Name}
	filled := current.Building
	if current.Live != nil && current.Live.ID != replaced {
		filled = current.Live
		progress.Done, progress.CommitsTotal = true, filled.Position.Seq
		progress.Parked, err = p.listParked(ctx, filled)
	} else {
		progress.CommitsTotal, err = p.Log.End(ctx)
	}
	if filled != nil {
		progress.Generation, progress.CommitsDone, progress.Events = filled.ID, filled.Position.Seq, uint64(filled.Events)
	}
	return progress, err
}

// Status describes every projection, as the store has it.
func (r *Runner) Status(ctx context.Context) ([]*boardlogv1.Projection, error) {
	var all []*boardlogv1.Projection
	for _, p := range r.projections {
		status, err := p.status(ctx)
		if err != nil {
			return nil, unavailable(ctx, err)
		}
		all = append(all, status)
	}
	return all, nil
}

func (p *projection) status(ctx context.Context) (*boardlogv1.Projection, error) {
	current, err := p.load(ctx)
	if err != nil {
		return nil, err
	}
	end, err := p.Log.End(ctx)
	if err != nil {
		return nil, err
	}
	status := &boardlogv1.Projection{Name: p.spec.Name, Version: uint32(p.spec.Version), LeaseHolder: current.Lease.Holder}
	for _, g := range current.generations() {
		described := &boardlogv1.Generation{
			Id: g.ID, Collection: g.Collection, Lag: end - min(end, g.Position.Seq), Events: uint64(g.Events),
		}
		if g.Position.Seq > 0 {
			described.Position = g.Position.cursor().String()
		}
		if described.Parked, err = p.listParked(ctx, g); err != nil {
			return nil, err
		}
		if g == current.Live {
			status.Live = described
		} else {
			status.Building = described
		}
	}
	return status, nil
}
