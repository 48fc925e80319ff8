package consumer

import (
	"context"
	"time"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/system/fault"
)

// Verdict is what happens to an event that has been visited.
type Verdict int

const (
	// Done means that the event is not delivered again.
	Done Verdict = iota
	// Taken means that the event is done once it has been acknowledged.
	Taken
	// Left means that the event, and all that follow it, stay for a later call.
	Left
)

type visitor func(context.Context, Delivery) (Verdict, error)

// work handles one backlog after another, until none can be claimed.
func (c *Consumer) work(held claim) {
	defer c.workers.Done()
	r := held.run
	handle := func(ctx context.Context, delivery Delivery) (Verdict, error) {
		err := r.spec.Handle(ctx, delivery)
		if err == nil {
			c.term.runner.metrics.delivered(r.spec)
		}
		return Done, err
	}
	for more := true; more; {
		c.serve(r.ctx, held, 0, handle)
		c.term.mu.Lock()
		more = false
		if c.run == r {
			held, more = c.claimNext()
		}
		if !more {
			r.working--
		}
		c.dispatch()
		c.term.mu.Unlock()
	}
}

// Take calls visit with the next events of the boards that are ready, until it answers Left or there are no more.
// A board that has a Taken event gives no others until all its Taken events are acknowledged, or ackWait has passed.
// An error from visit holds up that board, as it would from Handle.
func (c *Consumer) Take(ctx context.Context, ackWait time.Duration, visit func(context.Context, Delivery) (Verdict, error)) {
	for full := false; !full && ctx.Err() == nil; {
		c.term.mu.Lock()
		held, ok := c.claimNext()
		c.term.mu.Unlock()
		if !ok {
			return
		}
		c.serve(ctx, held, ackWait, func(ctx context.Context, delivery Delivery) (Verdict, error) {
			verdict, err := visit(ctx, delivery)
			full = verdict == Left
			if verdict == Taken && err == nil {
				c.term.runner.metrics.delivered(held.run.spec)
			}
			return verdict, err
		})
		c.term.mu.Lock()
		c.dispatch()
		c.term.mu.Unlock()
	}
}

// Await waits until Take may have events, the consumer has stopped, or ctx ends.
func (c *Consumer) Await(ctx context.Context) { c.awaitUntil(ctx, c.claimable) }

// AwaitRead waits until the consumer has read the log as far as it can, has stopped, or ctx ends.
func (c *Consumer) AwaitRead(ctx context.Context) {
	c.awaitUntil(ctx, func() bool { return c.following || !c.hasRoom() })
}

func (c *Consumer) awaitUntil(ctx context.Context, holds func() bool) {
	for {
		changed := c.changed.Next()
		c.term.mu.Lock()
		over := c.run == nil || holds()
		c.term.mu.Unlock()
		if over {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// Ack marks an event as done, whether or not it has been delivered. Term.Flush stores that. Ack reports whether the
// event was waiting.
func (c *Consumer) Ack(boardID string, seq uint64) bool {
	c.term.mu.Lock()
	defer c.term.mu.Unlock()
	b := c.behind[boardID]
	if b == nil || b.isDone(seq) {
		return false
	}
	b.markDone(seq)
	c.touch()
	if b.timer != nil && b.next > b.waitsFor {
		c.enqueue(b)
		c.dispatch()
	}
	return b.isDone(seq)
}

// serve visits a window of a board's events, and ends the claim.
func (c *Consumer) serve(ctx context.Context, held claim, ackWait time.Duration, visit visitor) {
	var taken uint64
	var current api.Cursor
	err := fault.Catch(func() error {
		events, err := c.window(ctx, held)
		for _, next := range events {
			current = api.CursorAfter(next.event)
			verdict, err := c.visitOne(ctx, held, next, visit)
			if err != nil || verdict == Left {
				return err
			}
			if verdict == Taken {
				taken = current.Seq
			}
		}
		return err
	})
	if isPanic(err) {
		c.term.runner.logFailure(ctx, "a consumer failed", err, "consumer", c.name, "board", held.boardID)
	}
	c.term.mu.Lock()
	defer c.term.mu.Unlock()
	if err != nil && taken == 0 {
		c.fail(ctx, held, current, err)
		return
	}
	if taken > 0 || held.finished() {
		held.failure = nil
	}
	c.release(held, taken, ackWait)
}

func (c *Consumer) visitOne(ctx context.Context, held claim, next logged, visit visitor) (Verdict, error) {
	t, seq := c.term, next.event.GetSeq()
	t.mu.Lock()
	delivering, done := c.delivering(held.run), held.isDone(seq)
	if seq == held.next {
		held.since, held.sinceTime = next.streamSeq, next.event.GetTime().AsTime()
	}
	t.mu.Unlock()
	if !delivering {
		return Left, nil
	}
	verdict := Done
	if !done && held.run.spec.wants(held.boardID, next) {
		delivery, wanted, err := t.prepare(ctx, held.run.spec, held.boardID, next)
		if wanted {
			verdict, err = visit(ctx, delivery)
		}
		if err != nil {
			return Done, err
		}
	}
	if verdict == Done {
		t.mu.Lock()
		defer t.mu.Unlock()
		held.markDone(seq)
		c.touch()
	}
	return verdict, nil
}

// prepare applies what has happened to a board since one of its events: redactions, a purge or a transfer.
func (t *Term) prepare(ctx context.Context, spec Spec, boardID string, next logged) (_ Delivery, wanted bool, _ error) {
	if err := t.config.Feed.Check(); err != nil {
		return Delivery{}, false, err
	}
	now, err := t.summary(ctx, eventlog.Board(boardID), next.event.GetSeq())
	switch {
	case err != nil:
		return Delivery{}, false, err
	case now.Purged && next.streamSeq != now.Head.StreamSeq:
		return Delivery{}, false, nil
	case spec.WorkspaceID != "" && spec.WorkspaceID != now.State.Board().GetWorkspaceId():
		return Delivery{}, false, nil
	}
	position := api.Cursor{Seq: next.streamSeq, Tag: next.event.GetTag()}
	return Delivery{BoardID: boardID, Event: now.State.Blank(next.event), Position: position, Board: now}, true, nil
}
