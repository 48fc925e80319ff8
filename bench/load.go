package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// callers is the number of concurrent requests in a benchmark that measures a rate.
const callers = 256

// inParallel runs jobs 0 to count-1, at most atOnce at a time, and stops at the first error.
func inParallel(ctx context.Context, atOnce, count int, do func(ctx context.Context, job int) error) error {
	return shareJobs(ctx, atOnce, count, func(ctx context.Context, _, job int) error { return do(ctx, job) })
}

// shareJobs is like inParallel, but also tells each job which of the workers runs it.
func shareJobs(ctx context.Context, workers, count int, do func(ctx context.Context, worker, job int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for worker := range min(workers, count) {
		group.Go(func() error {
			for job := int(next.Add(1)) - 1; job < count; job = int(next.Add(1)) - 1 {
				if err := do(ctx, worker, job); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// repeatFor runs concurrent callers, each making calls in a loop for the given time. It returns the number of calls.
func repeatFor(ctx context.Context, span time.Duration, callers int, call func(ctx context.Context, caller int) error) (int, error) {
	var calls atomic.Int64
	deadline := time.Now().Add(span)
	err := inParallel(ctx, callers, callers, func(ctx context.Context, caller int) error {
		for time.Now().Before(deadline) {
			if err := call(ctx, caller); err != nil {
				return err
			}
			calls.Add(1)
		}
		return nil
	})
	return int(calls.Load()), err
}

// timeEach makes calls one after another, and returns how long each took.
func timeEach(count int, call func(n int) error) ([]time.Duration, error) {
	times := make([]time.Duration, count)
	for n := range times {
		start := time.Now()
		if err := call(n); err != nil {
			return nil, err
		}
		times[n] = time.Since(start)
	}
	return times, nil
}

func sleep(ctx context.Context, wait time.Duration) error {
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

var errOutOfOrder = errors.New("events are out of order")

// sequence checks that numbers come one by one, with no gap and no repeat.
type sequence struct{ last uint64 }

func (s *sequence) accept(number uint64) error {
	if number != s.last+1 {
		return fmt.Errorf("%w: %d came after %d", errOutOfOrder, number, s.last)
	}
	s.last = number
	return nil
}
