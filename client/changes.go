package client

import (
	"context"
	"sync"

	"github.com/boardlog/boardlog/internal/system/broadcast"
)

// changes is a mutex whose holder can wake everyone who waits for the state that it protects to change.
type changes struct {
	sync.Mutex
	changed broadcast.Notifier
}

// await calls check, under the lock, at first and after each change, until it is done or fails.
func (c *changes) await(ctx context.Context, check func() (done bool, err error)) error {
	for {
		changed := c.changed.Next()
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
