package runner

import (
	"context"
	"errors"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
	"github.com/boardlog/boardlog/projections/internal/failure"
)

// defaultKeep is how long a generation is kept once it has been replaced.
const defaultKeep = 24 * time.Hour

// Rebuild fills a new generation, for one projection or for all, and reports progress until
// each has switched. If a rebuild is already running, the call joins it.
//
// The request is stored, and whichever runner holds the lease does the work. So the work goes on
// if ctx ends or report fails.
func (r *Runner) Rebuild(
	ctx context.Context, request *boardlogv1.RebuildRequest, report func(*boardlogv1.RebuildResponse) error,
) error {
	chosen, err := r.chosen(request.GetProjection())
	if err != nil {
		return err
	}
	if request.GetBoardId() != "" {
		return r.rebuildBoard(ctx, chosen, request.GetBoardId(), report)
	}
	err = checkAll(ctx, chosen, func(p *projection, c *checkpoint.Checkpoint) error { return p.checkRebuild(c, request) })
	if err != nil {
		return err
	}
	jobs := make([]pendingJob, len(chosen))
	for i, p := range chosen {
		jobs[i], err = p.requestJob(func(c *checkpoint.Checkpoint) error { return p.joinRebuild(c, request) })
		if err != nil {
			return err
		}
	}
	return awaitJobs(ctx, jobs, report)
}

// checkAll checks a request against every projection before any job is stored. If one projection
// refuses it, no work starts in the others.
func checkAll(ctx context.Context, chosen []*projection, check func(*projection, *checkpoint.Checkpoint) error) error {
	for _, p := range chosen {
		current, err := p.checkpoints.Read(ctx)
		if err != nil {
			return failure.Unavailable(ctx, err)
		}
		if err := check(p, current); err != nil {
			return err
		}
	}
	return nil
}

// checkRebuild refuses a rebuild that can neither start nor join the running job.
func (p *projection) checkRebuild(c *checkpoint.Checkpoint, request *boardlogv1.RebuildRequest) error {
	switch running := c.Job; {
	case c.Live == nil && request.GetNoSwitch():
		return refusal.New(refusal.NotFound,
			"the %s projection has no live generation to compare with; rebuild it first", p.spec.Name)
	case running != nil && c.Live != nil && (running.Revert || running.Cancelled || running.NoSwitch != request.GetNoSwitch()):
		return p.conflictWith(running)
	}
	return nil
}

func (p *projection) conflictWith(running *checkpoint.RebuildJob) error {
	what := "is being rebuilt; wait for that, or end it with rebuild --cancel"
	switch {
	case running.Cancelled:
		what = "is dropping a cancelled rebuild; try again in a moment"
	case running.Revert:
		what = "is being reverted; wait for that, or end it with rebuild --cancel"
	case running.NoSwitch:
		what = "has a rebuild with --no-switch; give that flag to join it, or end it with rebuild --cancel"
	}
	return refusal.New(refusal.Conflict, "the %s projection %s", p.spec.Name, what)
}

// joinRebuild creates the job if there is none, and applies the request's settings to it.
func (p *projection) joinRebuild(c *checkpoint.Checkpoint, request *boardlogv1.RebuildRequest) error {
	if err := p.checkRebuild(c, request); err != nil {
		return err
	}
	if c.Job == nil {
		c.Job = &checkpoint.RebuildJob{ID: ids.New(), NoSwitch: request.GetNoSwitch(), Keep: defaultKeep}
	}
	if request.MaxEventsPerSecond != nil {
		c.Job.EventsPerSecond = request.GetMaxEventsPerSecond()
	}
	if request.GetKeep() != nil {
		c.Job.Keep = request.GetKeep().AsDuration()
	}
	return nil
}

// Revert brings a projection's previous generation up to date, and reports progress until it has
// switched back. The generation that it replaces becomes the previous one. If name is "", it reverts
// every projection that has a previous generation.
func (r *Runner) Revert(ctx context.Context, name string, report func(*boardlogv1.RebuildResponse) error) error {
	chosen, err := r.chosen(name)
	if err != nil {
		return err
	}
	isSkipped := func(err error) bool { return name == "" && refusal.ReasonOf(err) == refusal.NotFound }
	err = checkAll(ctx, chosen, func(p *projection, c *checkpoint.Checkpoint) error {
		if err := p.checkRevert(c); !isSkipped(err) {
			return err
		}
		return nil
	})
	if err != nil {
		return err
	}
	var jobs []pendingJob
	for _, p := range chosen {
		job, err := p.requestJob(p.joinRevert)
		if err == nil {
			jobs = append(jobs, job)
		} else if !isSkipped(err) {
			return err
		}
	}
	return awaitJobs(ctx, jobs, report)
}

func (p *projection) checkRevert(c *checkpoint.Checkpoint) error {
	switch {
	case !c.JobOrZero().Revert && c.Kept() == nil:
		return refusal.New(refusal.NotFound,
			"the %s projection has no previous generation; a rebuild makes the documents afresh", p.spec.Name)
	case c.Job != nil && (!c.Job.Revert || c.Job.Cancelled):
		return p.conflictWith(c.Job)
	}
	return nil
}

func (p *projection) joinRevert(c *checkpoint.Checkpoint) error {
	if err := p.checkRevert(c); err != nil {
		return err
	}
	if c.Job == nil {
		c.Job = &checkpoint.RebuildJob{ID: ids.New(), Revert: true, Keep: defaultKeep}
	}
	return nil
}

// Cancel ends the rebuild or revert of one projection, or of all if name is "". It returns the
// names of those that had one. A projection with no live generation goes on rebuilding.
func (r *Runner) Cancel(ctx context.Context, name string) (cancelled []string, err error) {
	chosen, err := r.chosen(name)
	if err != nil {
		return nil, err
	}
	for _, p := range chosen {
		inTime, err := p.cancelJob(ctx, "")
		if err != nil {
			return nil, err
		}
		if inTime {
			cancelled = append(cancelled, p.spec.Name)
		}
	}
	return cancelled, nil
}

// cancelJob cancels the rebuild or revert with the given id, or whichever is running if jobID is "". It returns
// true only if there was such a job, and it stopped before queries switched to its generation.
func (p *projection) cancelJob(ctx context.Context, jobID string) (inTime bool, err error) {
	errNoJob := errors.New("there is nothing to cancel")
	cancelled, err := p.requestJob(func(c *checkpoint.Checkpoint) error {
		if c.Job == nil || c.Live == nil || jobID != "" && jobID != c.Job.ID {
			return errNoJob
		}
		c.Job.Cancelled = true
		return nil
	})
	if errors.Is(err, errNoJob) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	watchdog := p.newWatchdog()
	err = p.watch(ctx, func(c *checkpoint.Checkpoint) (bool, error) {
		inTime = c.Live != nil && c.Live.ID == cancelled.oldLiveID
		return c.JobOrZero().ID != cancelled.job.ID || c.Live == nil, watchdog.check(c, time.Now())
	})
	return inTime, err
}

// lastSeqOf returns the seq of a board's last event, and refuses a board that never existed. For a
// board whose last commit is damaged or lost, it may return zero, but no error: that board may be parked.
func (r *Runner) lastSeqOf(ctx context.Context, boardID string) (uint64, error) {
	key := eventlog.Board(boardID)
	head, err := r.config.Log.HeadSince(ctx, key, eventlog.Mark{})
	if head != nil {
		return head.Seq, nil
	}
	if err == nil {
		err = r.config.Log.CheckHead(ctx, key, 0)
	}
	switch {
	case failure.IsUnreadable(err):
		return 0, nil
	case err != nil:
		return 0, err
	}
	return 0, refusal.NoBoard(boardID)
}

// rebuildBoard makes one board's documents again, in place.
func (r *Runner) rebuildBoard(ctx context.Context, chosen []*projection, boardID string, report rebuildReporter) error {
	lastSeq, err := r.lastSeqOf(ctx, boardID)
	if err != nil {
		return err
	}
	for _, p := range chosen {
		live, parked, err := p.redoAndWait(ctx, checkpoint.Redo{Owner: string(eventlog.Board(boardID)), Indexed: true})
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
