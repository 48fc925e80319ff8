package runner

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// The ways in which a generation is lost for good.
var (
	errDropped    = errors.New("its collection was dropped")
	errOtherLog   = errors.New("the log was replaced, was restored from a backup, or has lost its end")
	errIncomplete = errors.New("it may have missed commits that the log has")
)

// worker is the one goroutine that writes a projection during a tenure. It gives the live and the
// building generation their turns, so it can switch when both are at the same position.
type worker struct {
	*tenure
	live, building *follower
	tidiedAt       time.Time
	lastBuilt      builtBatch
	// others remembers when the checkpoints of other versions were last seen to change.
	others map[string]sighting
	// reconcilers run the generations' reconciliations, and end with the work.
	reconcilers sync.WaitGroup
}

func (w *worker) work(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer w.reconcilers.Wait()
	defer stop()
	start := w.checkpoint()
	var err error
	if w.live, err = w.follow(ctx, start.Live); err != nil {
		return err
	}
	if w.building, err = w.follow(ctx, start.Building); err != nil {
		return err
	}
	for fed, done := uint64(0), w.liveAt(); ; {
		nudged, hurried, startedAt := w.nudge.next(), w.hurry.next(), time.Now()
		end, err := w.Log.ReadableEnd(ctx)
		if err == nil {
			err = w.round(ctx, end)
		}
		if err != nil {
			return err
		}
		rest := w.rest(end)
		if rest <= 0 {
			continue
		}
		w.working()
		w.gather(ctx, nudged, hurried, min(rest, time.Until(startedAt.Add(w.gathering(end-min(end, done))))))
		fed, done = w.idle(ctx, nudged, w.rest(end), max(end, fed)), end
		if nudged.Err() != nil {
			if err := w.save(ctx, func(*checkpoint) {}); err != nil {
				return err
			}
		}
	}
}

func (w *worker) liveAt() uint64 {
	if w.live == nil {
		return 0
	}
	return w.live.scanned
}

// rest returns how long the worker has nothing to do, unless the log grows past end.
func (w *worker) rest(end uint64) time.Duration {
	current := w.checkpoint()
	switch {
	case w.building == nil && (w.live == nil || current.Job != nil), w.live != nil && len(current.Redo) > 0:
		return 0
	case w.building != nil && w.building.reconciling != nil && w.building.caughtUp(end):
		return w.timing.beat
	case w.building != nil && (current.job().ReadyAt.IsZero() || !w.building.caughtUp(end)):
		return min(w.timing.beat, time.Until(w.lastBuilt.nextAt(current.job())))
	}
	return w.timing.beat
}

// gathering returns how far apart rounds should be, given the commits of the last. A round has a
// cost of its own, and writes a busy card only once, so a busy log is cheaper in fewer rounds.
func (w *worker) gathering(commits uint64) time.Duration {
	const busy = 8
	return w.timing.gather * time.Duration(min(commits, busy)) / busy
}

func (w *worker) gather(ctx, nudged, hurried context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-nudged.Done():
	case <-hurried.Done():
	case <-ctx.Done():
	}
}

// idle waits for a commit after a stream sequence, a nudge or a time. It returns where the feed
// is, or zero if that is not what ended the wait.
func (w *worker) idle(ctx, nudged context.Context, length time.Duration, after uint64) uint64 {
	ctx, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	defer context.AfterFunc(nudged, cancel)()
	at, _ := w.Feed.Wait(ctx, after)
	return at
}

// round brings the live generation to the end of the log, and what operators have asked for one
// step further.
func (w *worker) round(ctx context.Context, end uint64) error {
	for w.live != nil {
		w.hasServed = true
		if err := w.step(ctx, &w.live, end, w.BatchCommits); err != nil {
			return err
		}
		if w.live != nil && w.live.scanned >= end {
			break
		}
	}
	if time.Since(w.tidiedAt) >= w.timing.tidy {
		if err := w.tidy(ctx); err != nil {
			return err
		}
	}
	if err := w.redoNext(ctx); err != nil {
		return err
	}
	return w.build(ctx, end)
}

// step advances a generation by one batch, or gives it up if it turns out to be lost.
func (w *worker) step(ctx context.Context, slot **follower, end uint64, limit int) error {
	err := (*slot).advance(ctx, end, limit)
	if err == nil && (*slot).caughtUp(end) {
		err = w.reconcile(ctx, *slot)
	}
	if !errors.Is(err, errDropped) && !errors.Is(err, errOtherLog) && !errors.Is(err, errIncomplete) {
		return err
	}
	(*slot).stopReconciling()
	lost := (*slot).ID
	w.Logger.Warn("a generation is lost, and the projection will be rebuilt", "generation", lost, "cause", err)
	if errors.Is(err, errOtherLog) {
		// The feed may not have noticed yet, and the rebuild must not use states from the old log.
		w.Boards.Reset()
		w.window.Reset()
	}
	if *slot == w.building {
		// Whatever spoiled this rebuild may spoil the next.
		if err := pause(ctx, w.timing.retry, nil); err != nil {
			return err
		}
	}
	*slot, w.tidiedAt = nil, time.Time{}
	return w.save(ctx, func(c *checkpoint) {
		if c.Live != nil && c.Live.ID == lost {
			// Only the live generation passes erasures on to the previous one.
			c.Live, c.Previous = nil, nil
		} else if c.Building = nil; c.job().Revert {
			c.Job = nil
		}
	})
}

// matchLog fails with errOtherLog unless the log has everything that a generation may reflect.
func (p *projection) matchLog(ctx context.Context, g *generation) error {
	if g.LogID != p.Log.ID() {
		return errOtherLog
	}
	err := p.Log.CheckPosition(ctx, g.Horizon.cursor())
	if err == nil && g.Position != g.Horizon {
		err = p.Log.CheckPosition(ctx, g.Position.cursor())
	}
	if reason := refusal.ReasonOf(err); reason == refusal.CursorAhead || reason == refusal.CursorDiverged {
		return errOtherLog
	}
	return err
}
