package runner

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
	"github.com/boardlog/boardlog/projections/internal/failure"
)

type rebuildReporter = func(*boardlogv1.RebuildResponse) error

// pendingJob is a rebuild or a revert that a caller has asked for, and can wait for.
type pendingJob struct {
	projection *projection
	job        checkpoint.RebuildJob
	// oldLiveID is the generation that was live when the job was asked for, or "".
	oldLiveID string
}

// requestJob stores a change to the job, and returns the job as it is afterwards.
func (p *projection) requestJob(change func(*checkpoint.Checkpoint) error) (pendingJob, error) {
	var pending pendingJob
	err := p.requestWork(func(c *checkpoint.Checkpoint) error {
		err := change(c)
		pending = pendingJob{projection: p, job: c.JobOrZero()}
		if c.Live != nil {
			pending.oldLiveID = c.Live.ID
		}
		return err
	})
	return pending, err
}

func awaitJobs(ctx context.Context, jobs []pendingJob, report rebuildReporter) error {
	for _, job := range jobs {
		if err := job.await(ctx, report); err != nil {
			return err
		}
	}
	return nil
}

// await reports a job's progress until it ends.
func (j pendingJob) await(ctx context.Context, report rebuildReporter) error {
	var (
		meter rateMeter
		// ready is set once a rebuild with NoSwitch can be compared.
		ready *checkpoint.Checkpoint
	)
	p := j.projection
	watchdog := p.newWatchdog()
	err := p.watch(ctx, func(c *checkpoint.Checkpoint) (bool, error) {
		progress, err := j.progress(ctx, c)
		if err != nil {
			return false, failure.Unavailable(ctx, err)
		}
		if progress.GetDone() && !progress.GetCancelled() && j.job.NoSwitch {
			return false, p.liveWasLost()
		}
		job := c.JobOrZero()
		meter.addRate(progress, time.Now(), job.EventsPerSecond)
		if job.ID == j.job.ID && !job.ReadyAt.IsZero() && c.Live != nil && c.Building != nil {
			ready = c
		}
		done := progress.GetDone() || ready != nil
		if err := report(progress); err != nil {
			return false, err
		}
		return done, watchdog.check(c, time.Now())
	})
	if err != nil || ready == nil {
		return err
	}
	return j.compareAndDrop(ctx, ready.Live, ready.Building, report)
}

func (p *projection) liveWasLost() error {
	return refusal.New(refusal.Unavailable,
		"the live generation of the %s projection was lost, and replaced; try again", p.spec.Name)
}

func (j pendingJob) progress(ctx context.Context, c *checkpoint.Checkpoint) (progress *boardlogv1.RebuildResponse, err error) {
	p := j.projection
	progress = &boardlogv1.RebuildResponse{Projection: p.spec.Name}
	filled := c.Building
	switch {
	case c.Live != nil && c.Live.ID != j.oldLiveID:
		filled = c.Live
		progress.Done, progress.CommitsTotal = true, filled.Position.Seq
		progress.Parked, _, err = p.listParked(ctx, filled)
	case c.Live != nil && c.JobOrZero().ID != j.job.ID:
		filled = nil
		progress.Done, progress.Cancelled = true, true
	default:
		progress.CommitsTotal, err = p.log.ReadableEnd(ctx)
	}
	if filled != nil {
		progress.Generation, progress.CommitsDone = filled.ID, filled.CommitsDone()
		progress.Events = uint64(filled.EventsDone())
	}
	return progress, err
}

// rateMeter works out a rebuild's rate and time left from its reports.
type rateMeter struct {
	first   *boardlogv1.RebuildResponse
	firstAt time.Time
}

// addRate fills in a report's EventsPerSecond and TimeLeft, once there has been progress to measure.
func (m *rateMeter) addRate(progress *boardlogv1.RebuildResponse, now time.Time, throttle uint32) {
	// Measure from when the first commits are done, since the time to start says nothing about the rate.
	if progress.GetGeneration() != m.first.GetGeneration() || progress.GetCommitsDone() == 0 {
		m.first, m.firstAt = progress, now
		return
	}
	seconds := now.Sub(m.firstAt).Seconds()
	if progress.GetCommitsDone() <= m.first.GetCommitsDone() || seconds <= 0 {
		return
	}
	events := float64(progress.GetEvents() - m.first.GetEvents())
	if throttle > 0 { // A throttled job does a batch at full speed, and pauses afterwards.
		seconds = max(seconds, events/float64(throttle))
	}
	progress.EventsPerSecond = events / seconds
	measured := progress.GetCommitsDone() - m.first.GetCommitsDone()
	left := progress.GetCommitsTotal() - min(progress.GetCommitsTotal(), progress.GetCommitsDone())
	timeLeft := time.Duration(float64(left) / float64(measured) * seconds * float64(time.Second))
	progress.TimeLeft = durationpb.New(timeLeft.Round(time.Millisecond))
}
