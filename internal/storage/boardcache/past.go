package boardcache

import (
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

type pastKey struct {
	key eventlog.Key
	seq uint64
}

// Point is a moment in a board's history: just after an event, or the last event at or before a
// time. The zero Point is the present.
type Point struct {
	Seq  *uint64
	Time *timestamppb.Timestamp
}

// At returns a board's view at a point in its history. now is the board's current view. Text that has been
// redacted since that point is blank. A call that may have to wait for memory should use Visit instead, which
// holds no view while it waits.
func (c *Cache) At(ctx context.Context, key eventlog.Key, now View, point Point) (View, error) {
	seq, err := c.SeqAt(ctx, key, now, point)
	if err != nil {
		return View{}, err
	}
	if seq == now.Head.Seq {
		return now, nil
	}
	c.mu.Lock()
	past, ok := c.pasts.get(pastKey{key, seq})
	c.mu.Unlock()
	if !ok {
		if past, err = c.loadPast(ctx, key, now, seq); err != nil {
			return View{}, err
		}
		// Cache the view, because the request for the next page will need it again.
		c.mu.Lock()
		c.pasts.put(pastKey{key, seq}, past, past.bytes())
		c.mu.Unlock()
	}
	past.State = now.State.BlankPast(past.State)
	return past, nil
}

// SeqAt returns the seq of the last event at or before a point, or zero if the point is before the first event.
func (c *Cache) SeqAt(ctx context.Context, key eventlog.Key, now View, point Point) (uint64, error) {
	switch {
	case point.Time != nil:
		if err := point.Time.CheckValid(); err != nil {
			return 0, refusal.New(refusal.Invalid, "the time must lie between the years 1 and 9999")
		}
		return c.log.SeqAt(ctx, key, now.Head, point.Time.AsTime())
	case point.Seq == nil:
		return now.Head.Seq, nil
	case *point.Seq > now.Head.Seq:
		return 0, c.Ahead(ctx, key, *point.Seq)
	}
	return *point.Seq, nil
}

// Ahead returns the refusal for a seq that is past the end of a board's current view. Clients discard their
// copy of the board when they get this refusal, so Ahead first makes sure that the view did not come from a
// stale leader.
func (c *Cache) Ahead(ctx context.Context, key eventlog.Key, seq uint64) error {
	if err := c.log.ConfirmLeader(ctx); err != nil {
		return err
	}
	now, err := c.Current(ctx, key)
	if err != nil {
		return err
	}
	if seq <= now.Head.Seq {
		return refusal.New(refusal.Unavailable, "this server had fallen behind the log; try again")
	}
	ahead := refusal.New(refusal.CursorAhead, "there is no event %d: the board ends at %s", seq, now.Head.Cursor())
	ahead.Detail.Cursor = now.Head.Cursor().String()
	return ahead
}

// loadPast replays a board up to event seq, from the nearest snapshot. During a long replay, it saves new snapshots.
func (c *Cache) loadPast(ctx context.Context, key eventlog.Key, now View, seq uint64) (View, error) {
	ctx, w, release := c.beginWork(ctx)
	defer release()
	view, unsaved := emptyView(), 0
	loaded := func() int { return view.bytes() } //nolint:gocritic // view.bytes would measure only the first view.
	ctx = withMeter(ctx, &meter{claim: w.claim, base: w.used, loaded: loaded})
	view = c.nearestSnapshot(ctx, key, seq)
	for commits, err := range inBatches(c.log.Read(ctx, key, view.Head, eventlog.Mark{Seq: seq})) {
		if err != nil {
			return View{}, err
		}
		last := commits[len(commits)-1]
		if last.Purged {
			return View{}, refusal.NoBoard(key.BoardID())
		}
		if last.Seq > seq {
			last.Events = last.Events[:seq-last.First+1]
			last.Seq, last.Time = seq, last.Events[len(last.Events)-1].GetTime().AsTime()
		}
		view = view.after(commits)
		for _, commit := range commits {
			unsaved += commit.Size
		}
		// Use twice the usual distance, so that history which already has regular snapshots gets no extra ones.
		if view.Head.Seq < seq && unsaved >= 2*c.snapshotDistance(view.State.Bytes()) {
			blanked := View{State: now.State.BlankPast(view.State), Head: view.Head}
			if c.offerSave(blanked, c.stateSave(key, blanked, View{Head: now.Head})) {
				unsaved = 0
			}
		}
	}
	w.used += view.bytes()
	return view, nil
}
