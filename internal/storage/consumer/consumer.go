package consumer

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/boardlog/boardlog/internal/system/broadcast"
)

// Consumer is one consumer within a term. It is safe for concurrent use.
type Consumer struct {
	term *Term
	name string
	// control is held while the consumer is started, stopped or moved.
	control sync.Mutex
	workers sync.WaitGroup
	// changed is notified when Take may have something to return, and when the consumer has caught up.
	changed broadcast.Notifier

	// The term's lock guards the rest.

	// run is nil unless the consumer is running.
	run *run
	// position is the stream sequence up to which the log has been read for the consumer. While following is true,
	// the shared position counts if it is higher.
	position  uint64
	following bool
	behind    map[string]*backlog
	// storedAsCurrent is true if the stored progress is nothing but the shared position.
	storedAsCurrent bool
}

// run is one period in which a consumer runs. Work that was claimed in an earlier run has no effect.
type run struct {
	spec   Spec
	parent context.Context
	ctx    context.Context
	cancel context.CancelFunc
	paused bool
	// ready and retries hold the backlogs that can be claimed, oldest first. Those in retries have failed before.
	ready, retries []*backlog
	// working counts the workers, and retrying those that have a backlog from retries.
	working, retrying int
	// quiet is set while the consumer has been asked to slow down, until quietUntil.
	quiet      *time.Timer
	quietUntil time.Time
}

// Stop stops the consumer, and waits for its handlers to return. A handler must not call it.
func (c *Consumer) Stop() {
	c.control.Lock()
	defer c.control.Unlock()
	c.halt()
}

// Seek forgets which events are done, and goes on after a stream sequence. A handler must not call it.
func (c *Consumer) Seek(ctx context.Context, afterStreamSeq uint64) error {
	c.control.Lock()
	defer c.control.Unlock()
	was := c.halt()
	if was == nil {
		return Moving()
	}
	c.term.mu.Lock()
	clear(c.behind)
	c.position, c.following, c.storedAsCurrent = afterStreamSeq, false, false
	spec := was.spec // A caller of Take may still be reading the old one.
	spec.Paused = was.paused
	c.begin(was.parent, spec)
	c.term.mu.Unlock()
	return c.term.Flush(ctx)
}

// SetPaused holds the deliveries back, or lets them go on. Going on retries every failed delivery at once.
func (c *Consumer) SetPaused(paused bool) {
	c.term.mu.Lock()
	defer c.term.mu.Unlock()
	if c.run == nil {
		return
	}
	c.run.paused = paused
	if paused {
		return
	}
	c.run.endQuiet()
	for _, b := range c.behind {
		if b.timer != nil && b.failure != nil {
			c.enqueue(b)
		}
	}
	c.dispatch()
}

// halt ends the consumer's run, and returns it. The caller must hold c.control.
func (c *Consumer) halt() *run {
	t := c.term
	t.mu.Lock()
	was := c.run
	if was != nil {
		was.cancel()
		was.endQuiet()
		c.unlist()
		c.run = nil
		for _, b := range c.behind {
			b.stopTimer()
		}
		c.changed.Notify()
	}
	t.mu.Unlock()
	c.workers.Wait()
	return was
}

// The caller of any method below must hold the term's lock.

func (c *Consumer) begin(ctx context.Context, spec Spec) {
	t := c.term
	c.run = &run{spec: spec, parent: ctx, paused: spec.Paused}
	c.run.ctx, c.run.cancel = context.WithCancel(ctx)
	if spec.WorkspaceID != "" {
		t.inWorkspaces++
	}
	if c.position >= t.at.Seq {
		c.follow()
	} else {
		c.fallBehind(c.position)
	}
	for _, b := range c.behind {
		c.enqueue(b)
	}
	c.dispatch()
}

// unlist gives the consumer no more commits.
func (c *Consumer) unlist() {
	t := c.term
	if c.run.spec.WorkspaceID != "" {
		t.inWorkspaces--
	}
	t.catchingUp = slices.DeleteFunc(t.catchingUp, c.is)
	if t.stopping {
		// The term reads no more commits. So the consumer still counts as following, and needs no write of its own.
		return
	}
	c.position = c.readUpTo()
	c.unfollow()
}

func (c *Consumer) is(other *Consumer) bool { return c == other }

// follow has the consumer take its commits from the shared read of the log.
func (c *Consumer) follow() {
	t, where := c.term, c.run.spec.scope()
	t.catchingUp = slices.DeleteFunc(t.catchingUp, c.is)
	t.followers[where] = append(t.followers[where], c)
	c.following = true
	c.touch()
	c.changed.Notify()
}

func (c *Consumer) unfollow() {
	t, where := c.term, c.run.spec.scope()
	// The list is copied, because a commit may be on its way through it.
	t.followers[where] = slices.DeleteFunc(slices.Clone(t.followers[where]), c.is)
	if len(t.followers[where]) == 0 {
		delete(t.followers, where)
	}
	c.following = false
	c.touch()
}

// fallBehind has the consumer catch up from a stream sequence.
func (c *Consumer) fallBehind(position uint64) {
	c.unfollow()
	c.position = position
	c.term.catchingUp = append(c.term.catchingUp, c)
	signal(c.term.lagging)
}

func (c *Consumer) readUpTo() uint64 {
	if c.following {
		return max(c.position, c.term.at.Seq)
	}
	return c.position
}

func (c *Consumer) touch() {
	if c.term.consumers[c.name] == c {
		c.term.touched[c] = struct{}{}
	}
}

// hasRoom reports whether the consumer is far enough below its limit of boards to read more of the log.
func (c *Consumer) hasRoom() bool {
	most := c.term.config.MaxBehind
	return len(c.behind) < most-most/10
}

func (r *run) endQuiet() {
	if r.quiet != nil {
		r.quiet.Stop()
		r.quiet, r.quietUntil = nil, time.Time{}
	}
}
