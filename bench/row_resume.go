package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/boardlog/boardlog/api"
)

var (
	peakMemory = measure{"peak-memory", "MiB", true}
	resumeRate = measure{name: "rate", unit: "resumes/s"}
	allResumed = measure{"all-resumed", "s", true}
	retries    = measure{"failed", "attempts", true}
)

// longBoard returns a history of one board, whose state has the same size however many events it has.
func (s *stage) longBoard(events int) history {
	return history{boards: 1, cards: s.size(1000), events: s.size(events)}.atLeastSetup()
}

// farBehind compares a client that is 1,000,000 events behind with one that is a tenth as far.
func farBehind(ctx context.Context, s *stage) (contest, error) {
	long := s.longBoard(1_000_000)
	ours, err := s.serverWith(ctx, long)
	if err != nil {
		return contest{}, err
	}
	liveBoard, err := ours.addBoards(ctx, 1, firstCards)
	if err != nil {
		return contest{}, err
	}
	behindBy := func(missed int) turn {
		return func(ctx context.Context) (figures, error) {
			after, err := ours.cursorAt(ctx, historyBoard(0), long.events-missed)
			if err != nil {
				return nil, err
			}
			return absence{s, ours, historyBoard(0), after, missed}.readBesideLive(ctx, ourHub{ours, liveBoard})
		}
	}
	return contest{behindBy(long.events - 1), behindBy(long.events / 10)}, nil
}

// readBesideLive catches up while another board's subscribers get a steady stream of events.
func (a absence) readBesideLive(ctx context.Context, live ourHub) (figures, error) {
	if err := a.ours.restart(ctx); err != nil {
		return nil, err
	}
	others, err := gather(ctx, live, a.size(100), 1)
	if err != nil {
		return nil, err
	}
	defer others.close()
	var (
		caughtUp atomic.Bool
		took     time.Duration
		times    []time.Duration
		peak     float64
	)
	group, ctx := errgroup.WithContext(ctx)
	meanwhile := func(do func() error) {
		group.Go(func() error {
			for {
				if err := do(); err != nil || caughtUp.Load() {
					return err
				}
			}
		})
	}
	meanwhile(func() error {
		some, err := others.pace(ctx, live, 25, pacedInterval)
		times = append(times, some...)
		return err
	})
	meanwhile(func() error {
		used, err := a.ours.usage(ctx)
		if err != nil {
			return err
		}
		peak = max(peak, used.inUse)
		return sleep(ctx, 50*time.Millisecond)
	})
	group.Go(func() (err error) {
		defer caughtUp.Store(true)
		took, err = a.timed(ctx, a.ours.process, func() error { return a.readOurs(ctx) })
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return figures{peakMemory: peak / mib, deliveryP99: percentile(times, 0.99), eventRate: perSecond(a.missed, took)}, nil
}

// reconnect compares 10,000 clients that return at once with a tenth as many.
func reconnect(ctx context.Context, s *stage) (contest, error) {
	ours, _, err := s.newHub(ctx, s.size(100))
	return contest{s.stampede(ours, s.size(10_000)), s.stampede(ours, s.size(1000))}, err
}

// stampede measures many clients resuming at the same moment, after they have missed some events and a server
// restart.
func (s *stage) stampede(ours ourHub, clients int) turn {
	const missed = 20
	return func(ctx context.Context) (figures, error) {
		if err := checkRoomFor(clients); err != nil {
			return nil, err
		}
		cursors, err := ours.moveOn(ctx, missed)
		if err != nil {
			return nil, err
		}
		if err := ours.restart(ctx); err != nil {
			return nil, err
		}
		all := make(audience, clients)
		defer all.close()
		var failures atomic.Int64
		took, err := s.timed(ctx, ours.process, func() error {
			return inParallel(ctx, clients, clients, func(ctx context.Context, n int) error {
				channel := n % len(cursors)
				return patiently(ctx, &failures, func(ctx context.Context) (err error) {
					all[n].close()
					all[n], err = ours.resume(ctx, channel, n, cursors[channel])
					if err != nil {
						return err
					}
					return all[n].receive(ctx, missed, nil)
				})
			})
		})
		if err != nil {
			return nil, err
		}
		measured := figures{resumeRate: perSecond(clients, took), allResumed: took.Seconds(), retries: float64(failures.Load())}
		return measured, all.checkLive(ctx, ours, len(cursors))
	}
}

// moveOn writes events to each board, and returns each board's cursor from before those writes.
func (h ourHub) moveOn(ctx context.Context, events int) ([]api.Cursor, error) {
	cursors := make([]api.Cursor, len(h.boards))
	return cursors, inParallel(ctx, 16, len(cursors), func(ctx context.Context, channel int) (err error) {
		cursors[channel], err = h.head(ctx, h.boards[channel])
		for n := 0; n < events && err == nil; n++ {
			_, err = h.publish(ctx, channel, n)
		}
		return err
	})
}

// patiently retries with backoff when a busy server rejects an attempt or the attempt times out, as the SDKs do.
func patiently(ctx context.Context, failures *atomic.Int64, attempt func(context.Context) error) error {
	const firstWait, longestWait = 250 * time.Millisecond, 30 * time.Second
	for wait := firstWait; ; wait *= 2 {
		bounded, cancel := context.WithTimeout(ctx, longestWait)
		err := attempt(bounded)
		if cancel(); err == nil || errors.Is(err, errOutOfOrder) || wait > longestWait {
			return err
		}
		failures.Add(1)
		if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
}
