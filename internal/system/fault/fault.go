// Package fault turns a panic into an error, so that it fails only the work that caused it.
package fault

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// Panic is a recovered panic. Always log it as an error, because a node counts panics when they are logged.
type Panic struct {
	Value   any
	Stack   []byte
	claimed atomic.Bool
}

func (p *Panic) Error() string { return fmt.Sprintf("panic: %v\n%s", p.Value, p.Stack) }

// Claim returns true only on its first call, so that a panic that failed several requests is counted once.
func (p *Panic) Claim() bool { return p.claimed.CompareAndSwap(false, true) }

// Recover stores a panic in err. It must be deferred.
func Recover(err *error) {
	if value := recover(); value != nil {
		*err = &Panic{Value: value, Stack: debug.Stack()}
	}
}

// Catch runs work, and returns its error or its panic.
func Catch(work func() error) (err error) {
	defer Recover(&err)
	return work()
}

// Contain runs background work that has no caller to return an error to. If the work panics, Contain logs the
// panic and returns true.
func Contain(ctx context.Context, logger *slog.Logger, name string, work func()) (panicked bool) {
	err := Catch(func() error { work(); return nil })
	if err != nil {
		logger.ErrorContext(ctx, "background work failed", "work", name, "error", err)
	}
	return err != nil
}

// Supervise runs a worker until it returns, starting it again after each panic.
func Supervise(ctx context.Context, logger *slog.Logger, name string, work func(context.Context)) {
	const pause = 100 * time.Millisecond
	for Contain(ctx, logger, name, func() { work(ctx) }) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}
