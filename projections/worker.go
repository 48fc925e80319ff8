package projections

import (
	"context"
	"errors"
	"time"

	"github.com/boardlog/boardlog/internal/refusal"
)

// The ways in which a generation is lost for good.
var (
	errDropped  = errors.New("its collection was dropped")
	errOtherLog = errors.New("the log was replaced, or restored from a backup")
)

// worker is the one goroutine that writes a projection during a tenure. It gives the live and the
// building generation their turns, so it can switch when both are at the same position.
type worker struct {
	*tenure
	live, building *follower
	tidiedAt       time.Time
	// others remembers when the checkpoints of other versions were last seen to change.
	others map[string]sighting
}

func (w *worker) work(ctx context.Context) error {
	start := w.checkpoint()
	var err error
	if w.live, err = w.follow(ctx, start.Live); err != nil {
		return err
	}
	if w.building, err = w.follow(ctx, start.Building); err != nil {
		return err
	}
	for fed := uint64(0); ; {
		nudged := w.nudge.next()
		end, err := w.Log.End(ctx)
		if err == nil {
			err = w.round(ctx, end)
		}
		if err != nil {
			return err
		}
		if w.live == nil || w.building != nil {
			continue
		}
		w.working()
		fed = w.idle(ctx, nudged, max(end, fed))
		if nudged.Err() != nil {
			if err := w.save(ctx, func(*checkpoint) {}); err != nil {
				return err
			}
		}
	}
}

// idle waits for a commit after a stream sequence, a nudge or the next beat. It returns where the
// feed is, or zero if that is not what ended the wait.
func (w *worker) idle(ctx, nudged context.Context, after uint64) uint64 {
	ctx, cancel := context.WithTimeout(ctx, w.timing.beat)
	defer cancel()
	defer context.AfterFunc(nudged, cancel)()
	at, _ := w.Feed.Wait(ctx, after)
	return at
}

// round brings the live generation to the end of the log, and a rebuild one batch further.
func (w *worker) round(ctx context.Context, end uint64) error {
	for w.live != nil {
		if err := w.step(ctx, &w.live, end); err != nil {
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
	if w.building == nil && (w.live == nil || w.checkpoint().RebuildWanted) {
		if err := w.startRebuild(ctx, end); err != nil {
			return err
		}
	}
	if w.building == nil {
		return nil
	}
	if err := w.step(ctx, &w.building, end); err != nil || w.building == nil {
		return err
	}
	if w.building.scanned < max(end, w.building.CompleteAt) {
		return nil
	}
	return w.switchOver(ctx)
}

// step advances a generation by one batch, or gives it up if it turns out to be lost.
func (w *worker) step(ctx context.Context, slot **follower, end uint64) error {
	err := (*slot).advance(ctx, end)
	if !errors.Is(err, errDropped) && !errors.Is(err, errOtherLog) {
		return err
	}
	lost := (*slot).ID
	w.Logger.Warn("a generation is lost, and the projection will be rebuilt", "generation", lost, "cause", err)
	if errors.Is(err, errOtherLog) {
		// The feed may not have noticed yet, and the rebuild must not use states from the old log.
		w.Boards.Reset()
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
			c.Live = nil
		} else {
			c.Building, c.RebuildWanted = nil, true
		}
	})
}

func (w *worker) startRebuild(ctx context.Context, end uint64) error {
	id := newGenerationID()
	started := &generation{ID: id, Collection: w.id + "." + id, LogID: w.Log.ID(), BackfillUntil: end}
	err := w.Store.Collection(started.Collection).Create(ctx, w.spec.Indexes)
	if err == nil {
		err = w.save(ctx, func(c *checkpoint) { c.Building, c.RebuildWanted = started, false })
	}
	if err != nil {
		return err
	}
	if end > 0 {
		w.Logger.Info("rebuilding the projection", "generation", id, "commits", end)
	}
	w.building, err = w.follow(ctx, started)
	return err
}

func (w *worker) switchOver(ctx context.Context) error {
	// The view moves first, so whoever sees the switch finds the view there. Both generations are
	// complete, so a crash in between shows nothing wrong.
	if err := w.Store.Publish(ctx, w.spec.Name, w.building.Collection, w.building.Hidden); err != nil {
		return err
	}
	w.building.BackfillUntil = 0
	if err := w.save(ctx, func(c *checkpoint) { c.Live, c.Building = &w.building.generation, nil }); err != nil {
		return err
	}
	w.live, w.building = w.building, nil
	if w.live.Events > 0 {
		w.Logger.Info("the projection is rebuilt", "generation", w.live.ID, "events", w.live.Events)
	}
	return w.tidy(ctx)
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
