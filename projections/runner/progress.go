package runner

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// attended is a job that a caller waits for.
type attended struct {
	*projection
	job job
	// replaced is the generation that was live when the job was asked for, if there was one.
	replaced string
}

func attendAll(ctx context.Context, jobs []attended, report func(*boardlogv1.RebuildResponse) error) error {
	for _, one := range jobs {
		if err := one.attend(ctx, report); err != nil {
			return err
		}
	}
	return nil
}

// attend reports a job's progress until it ends.
func (a attended) attend(ctx context.Context, report func(*boardlogv1.RebuildResponse) error) error {
	var (
		pace  speedometer
		ready *checkpoint
	)
	pulse := a.pulse()
	err := a.watch(ctx, func(c *checkpoint) (bool, error) {
		progress, err := a.progress(ctx, c)
		if err != nil {
			return false, unavailable(ctx, err)
		}
		if progress.GetDone() && !progress.GetCancelled() && a.job.NoSwitch {
			return false, a.liveWasLost()
		}
		pace.read(progress, time.Now(), c.job().EventsPerSecond)
		if c.job().ID == a.job.ID && !c.Job.ReadyAt.IsZero() && c.Live != nil && c.Building != nil {
			ready = c
		}
		return progress.GetDone() || ready != nil, cmp.Or(report(progress), pulse.check(c, time.Now()))
	})
	if err != nil || ready == nil {
		return err
	}
	return a.compareGenerations(ctx, ready, report)
}

func (a attended) liveWasLost() error {
	return refusal.New(refusal.Unavailable, "the live generation of the %s projection was lost, and replaced; try again", a.spec.Name)
}

func (a attended) progress(ctx context.Context, c *checkpoint) (progress *boardlogv1.RebuildResponse, err error) {
	progress = &boardlogv1.RebuildResponse{Projection: a.spec.Name}
	filled := c.Building
	switch {
	case c.Live != nil && c.Live.ID != a.replaced:
		filled = c.Live
		progress.Done, progress.CommitsTotal = true, filled.Position.Seq
		progress.Parked, _, err = a.listParked(ctx, filled)
	case c.Live != nil && c.job().ID != a.job.ID:
		filled, progress.Done, progress.Cancelled = nil, true, true
	default:
		progress.CommitsTotal, err = a.Log.ReadableEnd(ctx)
	}
	if filled != nil {
		progress.Generation, progress.CommitsDone, progress.Events = filled.ID, filled.commitsDone(), uint64(filled.Events)
	}
	return progress, err
}

// speedometer works out a rebuild's rate and time left from its reports.
type speedometer struct {
	first   *boardlogv1.RebuildResponse
	firstAt time.Time
}

func (s *speedometer) read(progress *boardlogv1.RebuildResponse, now time.Time, throttle uint32) {
	// The time that a rebuild takes to get going says nothing of its rate.
	if progress.GetGeneration() != s.first.GetGeneration() || progress.GetCommitsDone() == 0 {
		s.first, s.firstAt = progress, now
		return
	}
	seconds := now.Sub(s.firstAt).Seconds()
	if progress.GetCommitsDone() <= s.first.GetCommitsDone() || seconds <= 0 {
		return
	}
	events := float64(progress.GetEvents() - s.first.GetEvents())
	if throttle > 0 { // A throttled job does a batch at full speed, and pauses afterwards.
		seconds = max(seconds, events/float64(throttle))
	}
	progress.EventsPerSecond = events / seconds
	left := progress.GetCommitsTotal() - min(progress.GetCommitsTotal(), progress.GetCommitsDone())
	progress.TimeLeft = durationpb.New(time.Duration(
		float64(left) / float64(progress.GetCommitsDone()-s.first.GetCommitsDone()) * seconds * float64(time.Second)).Round(time.Millisecond))
}
