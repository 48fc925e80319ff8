package runner

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/boardlog/boardlog/internal/system/fault"
)

// task is work that runs beside the worker's goroutine. It ends before the worker returns.
type task struct {
	stop context.CancelFunc
	// wakes makes the end of the task wake the worker.
	wakes atomic.Bool
	// Read err only after done is closed.
	done chan struct{}
	err  error
}

func (w *worker) spawn(ctx context.Context, work func(context.Context) error) *task {
	ctx, stop := context.WithCancel(ctx)
	started := &task{stop: stop, done: make(chan struct{})}
	w.tasks.Go(func() {
		defer stop()
		started.err = fault.Catch(func() error { return work(ctx) })
		close(started.done)
		if started.wakes.Load() {
			w.projection.workArrived.Notify()
		}
	})
	return started
}

// wait returns the task's error once it has ended.
func (t *task) wait(ctx context.Context) error {
	select {
	case <-t.done:
		return t.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// followUntil keeps the live generation up to date until a task ends. It does not return the task's error.
func (w *worker) followUntil(ctx context.Context, t *task) error {
	p := w.projection
	for !isClosed(t.done) {
		select {
		case <-t.done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-p.queryWaiting.Next():
		case <-time.After(p.timing.batchDelay):
		}
		if w.live == nil {
			continue
		}
		end, err := p.log.ReadableEnd(ctx)
		if err != nil {
			return err
		}
		if err := w.followLive(ctx, end); err != nil {
			return err
		}
	}
	return nil
}

// besideLive does some work on the building generation, and keeps the live one up to date meanwhile.
func (w *worker) besideLive(ctx context.Context, work func(context.Context) error) error {
	started := w.spawn(ctx, work)
	if err := w.followUntil(ctx, started); err != nil {
		return err
	}
	return started.err
}
