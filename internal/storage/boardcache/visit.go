package boardcache

import (
	"context"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// Visit describes a read of a board at some points in its history, within the memory budget for work.
type Visit struct {
	Key eventlog.Key
	// Present returns the board's current view if the caller may see it. It is called again after a wait for
	// memory, so that a waiting call does not keep a view in memory.
	Present func(context.Context) (View, error)
	Points  []Point
	// Copies is how much memory the caller will allocate itself, as a multiple of the total size of the views.
	Copies int
}

// Visit calls use with the board's current view, and its view at each point. The memory for the views is
// reserved until use returns, so use must not wait for a client.
func (c *Cache) Visit(ctx context.Context, visit Visit, use func(now View, views []View) error) error {
	ctx, w, release := c.beginWork(ctx)
	defer release()
	now, points, err := c.admit(ctx, w, visit)
	if err != nil {
		return err
	}
	views, bytes := make([]View, len(points)), 0
	for i, point := range points {
		views[i], err = c.At(ctx, visit.Key, now, point)
		if err != nil {
			return err
		}
		bytes += views[i].bytes()
	}
	if err := w.add(ctx, visit.Copies*bytes); err != nil {
		return err
	}
	return use(now, views)
}

// admit waits for the memory that a visit is likely to need. It returns the current view, and the points with
// any times converted to seqs. A visit that only reads cached views does not wait.
func (c *Cache) admit(ctx context.Context, w *work, visit Visit) (View, []Point, error) {
	now, err := visit.Present(ctx)
	if err != nil {
		return View{}, nil, err
	}
	size, head := now.bytes(), now.Head
	if c.isFree(visit, now) {
		return now, visit.Points, nil
	}
	// The first view is not used below, so it can be garbage collected during a wait. SeqAt may also have to wait.
	points, states := make([]Point, len(visit.Points)), 1+visit.Copies*len(visit.Points)
	for i, point := range visit.Points {
		seq, err := c.SeqAt(ctx, visit.Key, View{Head: head}, point)
		if err != nil {
			return View{}, nil, err
		}
		points[i] = Point{Seq: &seq}
		if point == (Point{}) {
			points[i] = point
		}
		if !c.atHand(visit.Key, head, seq) {
			states++
		}
	}
	if states > 1 {
		if err := w.expect(ctx, states*size+fetchBytes); err != nil {
			return View{}, nil, err
		}
		w.used += size
	}
	now, err = visit.Present(ctx)
	return now, points, err
}

// isFree reports whether a visit needs no extra memory: its views are known to be cached, and it makes no copies.
func (c *Cache) isFree(visit Visit, now View) bool {
	for _, point := range visit.Points {
		if point.Time != nil || point.Seq != nil && !c.atHand(visit.Key, now.Head, *point.Seq) {
			return false
		}
	}
	return visit.Copies == 0
}

// atHand reports whether a board's state after event seq is available without loading it.
func (c *Cache) atHand(key eventlog.Key, head eventlog.Mark, seq uint64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, cached := c.pasts.peek(pastKey{key, seq})
	return cached || seq == 0 || seq == head.Seq
}
