package client

import (
	"context"
	"sync"

	"github.com/boardlog/boardlog/internal/system/broadcast"
)

// changes is a mutex plus a notifier, which wakes the goroutines that wait for the protected state to change.
type changes struct {
	sync.Mutex
	changed broadcast.Notifier
}

// await calls check with the lock held: once at the start, and again after each change. It returns when check
// reports done or an error, or when ctx ends.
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
