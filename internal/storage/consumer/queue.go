package consumer

import (
	"context"
	"time"

	"github.com/boardlog/boardlog/api"
)

// claim is one worker's right to deliver a board's next events.
type claim struct {
	*backlog
	run   *run
	retry bool
}

// The caller of any method in this file must hold the term's lock.

// offer adds a commit's events to the consumer's backlog, if it wants any. It returns false if it has no room.
func (c *Consumer) offer(s *span) bool {
	if s.streamSeq <= c.position {
		return true
	}
	first, last := s.wantedBy(c.run.spec)
	if first == 0 {
		return true
	}
	if b := c.behind[s.boardID]; b != nil {
		// A stored cursor covers all of its board's commits up to the consumer's position, so this needs no save.
		// But a finished backlog has no stored cursor.
		if b.finished() {
			b.skipTo(first)
			b.since, b.sinceTime = s.streamSeq, s.time
			c.touch()
		}
		b.last, b.searchUpTo, s.taken = last, 0, true
		return true
	}
	if len(c.behind) >= c.term.config.MaxBehind {
		return false
	}
	b := &backlog{boardID: s.boardID, next: first, last: last, since: s.streamSeq, sinceTime: s.time}
	c.behind[s.boardID], s.taken = b, true
	c.touch()
	c.enqueue(b)
	c.dispatch()
	return true
}

// enqueue lets a backlog be claimed, or drops it if it is finished.
func (c *Consumer) enqueue(b *backlog) {
	b.stopTimer()
	switch {
	case b.finished():
		delete(c.behind, b.boardID)
		c.touch()
		if !c.following && c.hasRoom() {
			signal(c.term.lagging)
		}
	case b.failure != nil:
		c.run.retries = append(c.run.retries, b)
	default:
		c.run.ready = append(c.run.ready, b)
	}
}

// delivering reports whether a run may deliver now.
func (c *Consumer) delivering(r *run) bool {
	t := c.term
	held := r.paused || r.quiet != nil || r.spec.Outbound && t.outboundPaused
	return c.run == r && !held && !t.stopping && r.ctx.Err() == nil
}

// claimable reports whether claimNext would succeed.
func (c *Consumer) claimable() bool {
	r := c.run
	return r != nil && (len(r.ready) > 0 || r.mayRetry()) && c.delivering(r)
}

func (r *run) mayRetry() bool { return len(r.retries) > 0 && r.retrying < max(r.spec.Workers/2, 1) }

func (c *Consumer) claimNext() (claim, bool) {
	if !c.claimable() {
		return claim{}, false
	}
	next, queue := claim{run: c.run, retry: c.run.mayRetry()}, &c.run.ready
	if next.retry {
		queue = &c.run.retries
		c.run.retrying++
	}
	next.backlog, *queue = (*queue)[0], (*queue)[1:]
	return next, true
}

// dispatch starts workers for the backlogs that can be claimed, or wakes the callers that wait to take them.
func (c *Consumer) dispatch() {
	if !c.claimable() {
		return
	}
	r := c.run
	if r.spec.Handle == nil {
		c.changed.Notify()
		return
	}
	for r.working < r.spec.Workers {
		next, ok := c.claimNext()
		if !ok {
			return
		}
		r.working++
		c.workers.Add(1)
		c.term.workers.Go(func() { c.work(next) })
	}
}

// release ends a claim. The backlog then waits until the events up to waitsFor are done, but no longer than wait.
func (c *Consumer) release(held claim, waitsFor uint64, wait time.Duration) {
	b, r := held.backlog, held.run
	if held.retry {
		r.retrying--
	}
	if c.run != r {
		return
	}
	if b.next > waitsFor || b.finished() {
		c.enqueue(b)
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() {
		c.term.mu.Lock()
		defer c.term.mu.Unlock()
		if b.timer == timer {
			c.enqueue(b)
			c.dispatch()
		}
	})
	b.timer, b.waitsFor = timer, waitsFor
}

// fail ends a claim whose event could not be delivered. The cursor is zero if the board could not be read.
func (c *Consumer) fail(ctx context.Context, held claim, event api.Cursor, err error) {
	b, r := held.backlog, held.run
	if event.Seq == 0 {
		event.Seq = b.next
	}
	if ctx.Err() != nil || c.run != r || b.isDone(event.Seq) {
		c.release(held, 0, 0)
		return
	}
	failure := Failure{Since: time.Now()}
	if b.failure != nil {
		failure = *b.failure
	}
	failure.Cursor, failure.Err = event, err
	failure.Attempts++
	asked := requestedWait(err)
	wait := max(asked, backoff(c.term.config.FirstRetry, failure.Attempts))
	failure.RetryAt = time.Now().Add(wait)
	b.failure = &failure
	c.release(held, event.Seq, wait)
	c.slowDown(asked)
	c.term.runner.metrics.failed(r.spec)
}

// slowDown holds all deliveries back for some time.
func (c *Consumer) slowDown(wait time.Duration) {
	r, until := c.run, time.Now().Add(wait)
	if wait <= 0 || until.Before(r.quietUntil) {
		return
	}
	r.endQuiet()
	r.quietUntil = until
	r.quiet = time.AfterFunc(wait, func() {
		c.term.mu.Lock()
		defer c.term.mu.Unlock()
		if r.quietUntil.Equal(until) {
			r.endQuiet()
			c.dispatch()
		}
	})
}
