package client

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"
)

var errStalled = errors.New("the server has been silent for too long")

// watchdog cancels a context when a wait for the network takes too long. Its timer runs only during a wait, and
// any received byte ends the wait. So neither a slow connection nor a slow consumer triggers it. A nil watchdog
// does nothing.
type watchdog struct {
	limit atomic.Int64
	timer *time.Timer
}

type watchdogKey struct{}

// withWatchdog runs work, and returns errStalled if the watchdog cancelled it.
func withWatchdog(ctx context.Context, limit time.Duration, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	dog := &watchdog{timer: time.AfterFunc(limit, func() { cancel(errStalled) })}
	defer dog.disarm()
	dog.allow(limit)
	err := work(context.WithValue(ctx, watchdogKey{}, dog))
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func watchdogOf(ctx context.Context) *watchdog {
	dog, _ := ctx.Value(watchdogKey{}).(*watchdog)
	return dog
}

// allow sets the time limit for later waits.
func (w *watchdog) allow(limit time.Duration) { w.limit.Store(int64(limit)) }

func (w *watchdog) arm() {
	if w != nil {
		w.timer.Reset(time.Duration(w.limit.Load()))
	}
}

func (w *watchdog) disarm() {
	if w != nil {
		w.timer.Stop()
	}
}

func (w *watchdog) watch(reader io.Reader) io.Reader { return watchedReader{reader, w} }

type watchedReader struct {
	reader io.Reader
	dog    *watchdog
}

func (r watchedReader) Read(into []byte) (int, error) {
	r.dog.arm()
	defer r.dog.disarm()
	return r.reader.Read(into)
}

type watchedBody struct {
	io.Reader
	io.Closer
}
