package runner

import (
	"cmp"
	"context"
	"errors"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

const (
	// progressInterval is the longest that a rebuild goes without a report.
	progressInterval = 250 * time.Millisecond
	// defaultKeep is how long a generation stays once it has been replaced.
	defaultKeep = 24 * time.Hour
)

// Rebuild has a new generation filled, for one projection or for all, and reports progress until
// each has switched. A rebuild that is already running is joined.
//
// The request is stored, and whichever runner holds the lease does the work. So the work goes on
// if ctx ends or report fails.
func (r *Runner) Rebuild(ctx context.Context, request *boardlogv1.RebuildRequest, report func(*boardlogv1.RebuildResponse) error) error {
	chosen, err := r.chosen(request.GetProjection())
	if err != nil {
		return err
	}
	if request.GetBoardId() != "" {
		return r.rebuildBoard(ctx, chosen, request.GetBoardId(), report)
	}
	if err := admitAll(ctx, chosen, func(p *projection, c *checkpoint) error { return p.admit(c, request) }); err != nil {
		return err
	}
	jobs := make([]attended, len(chosen))
	for i, p := range chosen {
		if jobs[i], err = p.askForJob(func(c *checkpoint) error { return p.joinRebuild(c, request) }); err != nil {
			return err
		}
	}
	return attendAll(ctx, jobs, report)
}

// admitAll asks first, so that a request which one projection refuses starts no work in the others.
func admitAll(ctx context.Context, chosen []*projection, admit func(*projection, *checkpoint) error) error {
	for _, p := range chosen {
		current, err := p.load(ctx)
		if err != nil {
			return unavailable(ctx, err)
		}
		if err := admit(p, current); err != nil {
			return err
		}
	}
	return nil
}

// admit refuses a rebuild that cannot start, or join what is under way.
func (p *projection) admit(c *checkpoint, request *boardlogv1.RebuildRequest) error {
	switch under := c.Job; {
	case c.Live == nil && request.GetNoSwitch():
		return refusal.New(refusal.NotFound, "the %s projection has no live generation to compare with; rebuild it first", p.spec.Name)
	case under != nil && c.Live != nil && (under.Revert || under.Cancelled || under.NoSwitch != request.GetNoSwitch()):
		return p.otherJob(under)
	}
	return nil
}

func (p *projection) otherJob(under *job) error {
	what := "is being rebuilt; wait for that, or end it with rebuild --cancel"
	switch {
	case under.Cancelled:
		what = "is dropping a cancelled rebuild; try again in a moment"
	case under.Revert:
		what = "is being reverted; wait for that, or end it with rebuild --cancel"
	case under.NoSwitch:
		what = "has a rebuild with --no-switch; give that flag to join it, or end it with rebuild --cancel"
	}
	return refusal.New(refusal.Conflict, "the %s projection %s", p.spec.Name, what)
}

func (p *projection) joinRebuild(c *checkpoint, request *boardlogv1.RebuildRequest) error {
	if err := p.admit(c, request); err != nil {
		return err
	}
	c.Job = cmp.Or(c.Job, &job{ID: ids.New(), NoSwitch: request.GetNoSwitch(), Keep: defaultKeep})
	if request.MaxEventsPerSecond != nil {
		c.Job.EventsPerSecond = request.GetMaxEventsPerSecond()
	}
	if request.GetKeep() != nil {
		c.Job.Keep = request.GetKeep().AsDuration()
	}
	return nil
}

// Revert brings a projection's previous generation up to date, and reports progress until it has
// switched back. The generation that it replaces becomes the previous one. Given "", it reverts
// every projection that has a previous generation.
func (r *Runner) Revert(ctx context.Context, name string, report func(*boardlogv1.RebuildResponse) error) error {
	chosen, err := r.chosen(name)
	if err != nil {
		return err
	}
	unlessSkipped := func(err error) error {
		if name == "" && refusal.ReasonOf(err) == refusal.NotFound {
			return nil
		}
		return err
	}
	if err := admitAll(ctx, chosen, func(p *projection, c *checkpoint) error { return unlessSkipped(p.admitRevert(c)) }); err != nil {
		return err
	}
	var jobs []attended
	for _, p := range chosen {
		if asked, err := p.askForJob(p.joinRevert); err == nil {
			jobs = append(jobs, asked)
		} else if unlessSkipped(err) != nil {
			return err
		}
	}
	return attendAll(ctx, jobs, report)
}

func (p *projection) admitRevert(c *checkpoint) error {
	switch {
	case !c.job().Revert && c.kept() == nil:
		return refusal.New(refusal.NotFound, "the %s projection has no previous generation; a rebuild makes the documents afresh", p.spec.Name)
	case c.Job != nil && (!c.Job.Revert || c.Job.Cancelled):
		return p.otherJob(c.Job)
	}
	return nil
}

func (p *projection) joinRevert(c *checkpoint) error {
	if err := p.admitRevert(c); err != nil {
		return err
	}
	c.Job = cmp.Or(c.Job, &job{ID: ids.New(), Revert: true, Keep: defaultKeep})
	return nil
}

// Cancel gives up the rebuild or revert of one projection or, given "", of all, and returns the
// names of those that had one. A projection with no live generation goes on rebuilding.
func (r *Runner) Cancel(ctx context.Context, name string) (cancelled []string, err error) {
	chosen, err := r.chosen(name)
	if err != nil {
		return nil, err
	}
	for _, p := range chosen {
		if had, err := p.cancel(ctx, ""); err != nil {
			return nil, err
		} else if had {
			cancelled = append(cancelled, p.spec.Name)
		}
	}
	return cancelled, nil
}

// cancel ends a job or, given "", any, and reports whether that came in time.
func (p *projection) cancel(ctx context.Context, jobID string) (bool, error) {
	errNoJob := errors.New("there is nothing to cancel")
	asked, err := p.askForJob(func(c *checkpoint) error {
		if c.Job == nil || c.Live == nil || cmp.Or(jobID, c.Job.ID) != c.Job.ID {
			return errNoJob
		}
		c.Job.Cancelled = true
		return nil
	})
	if errors.Is(err, errNoJob) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	inTime, pulse := false, p.pulse()
	err = p.watch(ctx, func(c *checkpoint) (bool, error) {
		inTime = c.Live != nil && c.Live.ID == asked.replaced
		return c.job().ID != asked.job.ID || c.Live == nil, pulse.check(c, time.Now())
	})
	return inTime, err
}

func (p *projection) askForJob(change func(*checkpoint) error) (attended, error) {
	asked := attended{projection: p}
	err := p.ask(func(c *checkpoint) error {
		err := change(c)
		if asked.job, asked.replaced = c.job(), ""; c.Live != nil {
			asked.replaced = c.Live.ID
		}
		return err
	})
	return asked, err
}

// lastSeqOf refuses a board that the log has never had. One whose end is damaged or lost passes,
// since it may be parked, but may give zero.
func (r *Runner) lastSeqOf(ctx context.Context, boardID string) (uint64, error) {
	key := eventlog.Board(boardID)
	head, err := r.config.Log.Head(ctx, key)
	if head != nil {
		return head.Seq, nil
	}
	if err == nil {
		err = r.config.Log.CheckHead(ctx, key, 0)
	}
	if isUnreadable(err) {
		return 0, nil
	}
	return 0, cmp.Or[error](err, refusal.NoBoard(boardID))
}

// rebuildBoard makes one board's documents again, in place.
func (r *Runner) rebuildBoard(ctx context.Context, chosen []*projection, boardID string, report func(*boardlogv1.RebuildResponse) error) error {
	key := eventlog.Board(boardID)
	lastSeq, err := r.lastSeqOf(ctx, boardID)
	if err != nil {
		return err
	}
	for _, p := range chosen {
		live, parked, err := p.redoAndWait(ctx, key)
		if err != nil {
			return err
		}
		progress := &boardlogv1.RebuildResponse{Projection: p.spec.Name, Generation: live.ID, Events: lastSeq, Done: true}
		if parked != nil {
			progress.Parked = append(progress.Parked, parked)
		}
		if err := report(progress); err != nil {
			return err
		}
	}
	return nil
}
