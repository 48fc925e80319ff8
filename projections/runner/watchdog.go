package runner

import (
	"cmp"
	"time"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
)

// maxRestarts is how many new terms and new generations a watchdog accepts.
const maxRestarts = 10

// watchdog tells a caller who waits for a projection when to give up. It goes by the checkpoint,
// so it works wherever the lease holder runs.
type watchdog struct {
	name   string
	timing timing
	// indexFill says how far this node's board index has been filled. A job waits for that, so it counts as progress.
	indexFill func() uint64

	lease            checkpoint.Lease
	work             workDone
	newestGeneration string
	restarts         int
	// startedAt is when the wait began. renewedAt and movedAt are when lease and work last changed.
	startedAt, renewedAt, movedAt time.Time
}

// workDone is the part of a checkpoint that changes as work gets done.
type workDone struct {
	live, building uint64
	sweptThrough   string
	erased, redos  int
	indexed        uint64
}

func (p *projection) newWatchdog() *watchdog {
	now := time.Now()
	return &watchdog{
		name: p.spec.Name, timing: p.timing, indexFill: p.log.IndexFillProgress, startedAt: now, renewedAt: now, movedAt: now,
	}
}

// check fails if no runner renews the lease, or if the holder keeps failing or makes no progress.
func (w *watchdog) check(c *checkpoint.Checkpoint, now time.Time) error {
	newest := cmp.Or(c.Building, c.Live, &checkpoint.Generation{}).ID
	if c.Lease.Term != w.lease.Term || newest > w.newestGeneration {
		w.restarts++
	}
	w.newestGeneration = max(w.newestGeneration, newest)
	if c.Lease != w.lease {
		w.lease, w.renewedAt = c.Lease, now
	}
	work := workDoneIn(c)
	work.indexed = w.indexFill()
	// A throttled rebuild may pause for any length of time.
	if work != w.work || c.JobOrZero().IsThrottled() {
		w.work, w.movedAt = work, now
	}
	switch {
	case now.Sub(w.renewedAt) > w.timing.unattended:
		return refusal.New(refusal.Unavailable,
			"no node is running the %s projection; start one whose role is all or projector", w.name)
	case w.restarts > maxRestarts && now.Sub(w.startedAt) > w.timing.failing:
		return refusal.New(refusal.Unavailable,
			"the %s projection keeps failing; the log of %s says why", w.name, c.Lease.Holder)
	case now.Sub(w.movedAt) > w.timing.stalled:
		return refusal.New(refusal.Unavailable,
			"the %s projection has made no progress for %s; look at %s", w.name, w.timing.stalled, c.Lease.Holder)
	}
	return nil
}

func workDoneIn(c *checkpoint.Checkpoint) workDone {
	work := workDone{redos: len(c.Redo)}
	if c.Live != nil {
		work.live = c.Live.Position.Seq
		if backlog := c.Live.Backlog; backlog != nil {
			work.live += backlog.Commits
		}
	}
	if g := c.Building; g != nil {
		work.building, work.erased = g.CommitsDone(), len(g.Erased)
		if g.Sweep != nil {
			work.sweptThrough = g.Sweep.Through
		}
	}
	return work
}
