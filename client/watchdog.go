package client

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"
)

var errStalled = errors.New("the server has been silent for too long")

// watchdog cancels a context when the network is waited on for too long. It runs only during a
// wait and any byte ends the wait, so neither a slow link nor a slow reader sets it off.
// A nil watchdog does nothing.
type watchdog struct {
	limit atomic.Int64
	timer *time.Timer
}

type watchdogKey struct{}

// withWatchdog runs work, and returns errStalled if the watchdog cut it short.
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

// allow sets how long the next waits may last.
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
