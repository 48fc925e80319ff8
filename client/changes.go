package client

import (
	"context"
	"sync"
)

// changes is a mutex whose holder can wake everyone who waits for what it guards to change.
type changes struct {
	sync.Mutex
	next chan struct{}
}

// channel returns a channel that is closed at the next change.
func (c *changes) channel() <-chan struct{} {
	c.Lock()
	defer c.Unlock()
	if c.next == nil {
		c.next = make(chan struct{})
	}
	return c.next
}

// notify needs the lock.
func (c *changes) notify() {
	if c.next != nil {
		close(c.next)
		c.next = nil
	}
}

// await calls check, under the lock, at first and after each change, until it is done or fails.
func (c *changes) await(ctx context.Context, check func() (done bool, err error)) error {
	for {
		changed := c.channel()
		c.Lock()
		done, err := check()
		c.Unlock()
		if done {
			return nil
		}
		if err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
