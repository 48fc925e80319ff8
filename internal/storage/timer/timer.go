// Package timer keeps durable timers, on the node that holds the consumers' lease. A timer is a key, such as a
// board's id, and one time. It is stored in JetStream, so it survives a crash, a failover and a restore.
//
// A timer rings at least once, at or after its time, and never twice at once on one node. Ring gets the time for
// which the timer was set, which after downtime is long past, and returns the next one. So a feature needs only one
// timer for each board: the earliest time at which the board has something to do.
//
// A feature that sets timers from events does this:
//
//	runner.Lead("reminders", func(ctx context.Context, term *consumer.Term) error {
//		timers, err := timer.Load(ctx, term, state, timer.Spec{Name: "reminders", Ring: remind, Logger: logger})
//		if err != nil {
//			return err
//		}
//		defer term.Start(ctx, consumer.Spec{Name: "reminders", Handle: handle(timers)}).Stop() // Calls NoLaterThan.
//		return timers.Run(ctx)
//	})
package timer

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/system/broadcast"
	"github.com/boardlog/boardlog/internal/system/deadline"
	"github.com/boardlog/boardlog/internal/system/fault"
)

const (
	workers = 8
	// longestSleep bounds how late a timer rings after the machine's clock has been set forward.
	longestSleep = 10 * time.Second
	longestRetry = time.Minute
)

// Spec describes a feature's timers.
type Spec struct {
	// Name is part of the stored format.
	Name string
	// Ring does whatever is due for a key from at up to now, both included. It returns the next time, or the zero time
	// if there is none. If it fails, or the node does, it is called again with the same at, so it must be safe to
	// repeat. It must read its state after it is called, and return soon after ctx ends.
	Ring   func(ctx context.Context, key string, at, now time.Time) (next time.Time, err error)
	Logger *slog.Logger
	// FirstRetry is the wait after Ring's first failure; a second by default.
	FirstRetry time.Duration
}

// Lease stores entries only while this node holds the lease. A consumer.Term is one.
type Lease interface {
	Apply(ctx context.Context, writes ...statestore.Write) error
}

// Set holds a feature's timers for one term of the lease. It is safe for concurrent use.
type Set struct {
	spec  Spec
	lease Lease
	table statestore.Table[*timestamppb.Timestamp]
	// sooner is notified when a timer joins the queue.
	sooner broadcast.Notifier
	// saveTurn is held during a save. It guards saveFailure.
	saveTurn    chan struct{}
	saveFailure error

	mu     sync.Mutex
	timers map[string]*timer
	// queue holds the timers that are not ringing, by their due time.
	queue   *btree.BTreeG[*timer]
	unsaved map[string]struct{}
}

type timer struct {
	key string
	// at is the stored time. due is when to ring, which is later after a failure.
	at, due  time.Time
	failures int
	ringing  bool
	// again is the earliest time that NoLaterThan was given while the timer was ringing.
	again time.Time
}

// Load reads a feature's timers. Call Run to have them ring.
func Load(ctx context.Context, lease Lease, store *statestore.Store, spec Spec) (*Set, error) {
	spec.FirstRetry = cmp.Or(spec.FirstRetry, time.Second)
	s := &Set{
		spec: spec, lease: lease, table: statestore.NewTable[*timestamppb.Timestamp](store, statestore.Optional, "timer-"+spec.Name),
		saveTurn: make(chan struct{}, 1), timers: map[string]*timer{}, unsaved: map[string]struct{}{},
		queue: btree.NewBTreeG(func(a, b *timer) bool { return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.key, b.key)) < 0 }),
	}
	for entry, err := range s.table.All(ctx, ">") {
		if err != nil {
			return nil, err
		}
		if !isCleared(entry.Value) {
			s.schedule(&timer{key: entry.Key}, entry.Value.AsTime())
		} else if err := s.table.DeleteAt(ctx, entry.Key, entry.Revision); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// NoLaterThan makes sure that a key's timer rings at a time, or earlier. It returns once that is stored, and writes
// nothing if it already was. A key is one or more ids, with dots between them. The zero time does nothing.
func (s *Set) NoLaterThan(ctx context.Context, key string, at time.Time) error {
	if err := statestore.CheckKey(key); err != nil || at.IsZero() {
		return err
	}
	at = storable(at)
	s.mu.Lock()
	t := cmp.Or(s.timers[key], &timer{key: key})
	if t.ringing {
		t.again = deadline.Earliest(t.again, at)
	}
	if t.at.IsZero() || at.Before(t.at) {
		s.unsaved[key] = struct{}{}
		s.schedule(t, at)
	}
	s.mu.Unlock()
	return s.save(ctx)
}

// schedule sets a timer's time, and queues the timer unless it is ringing. The caller must hold s.mu.
func (s *Set) schedule(t *timer, at time.Time) {
	s.queue.Delete(t)
	s.timers[t.key], t.at, t.due = t, at, at
	if !t.ringing {
		s.queue.Set(t)
		s.sooner.Notify()
	}
}

// Run rings the timers until ctx ends, and returns once every call of Ring has.
func (s *Set) Run(ctx context.Context) error {
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for t, at := s.awaitDue(ctx); t != nil; t, at = s.awaitDue(ctx) {
				s.ring(ctx, t, at)
			}
		})
	}
	running.Wait()
	return ctx.Err()
}

// awaitDue takes the next timer that is due out of the queue. It returns nil if ctx ends first.
func (s *Set) awaitDue(ctx context.Context) (_ *timer, at time.Time) {
	for ctx.Err() == nil {
		sooner, wait := s.sooner.Next(), longestSleep
		s.mu.Lock()
		first, found := s.queue.Min()
		if found {
			wait = min(wait, time.Until(first.due))
		}
		if wait <= 0 {
			s.queue.Delete(first)
			first.ringing, first.again, at = true, time.Time{}, first.at
			s.mu.Unlock()
			return first, at
		}
		s.mu.Unlock()
		select {
		case <-sooner:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return nil, at
}

func (s *Set) ring(ctx context.Context, t *timer, at time.Time) {
	var next time.Time
	err := fault.Catch(func() (err error) {
		next, err = s.spec.Ring(ctx, t.key, at, time.Now().Round(0))
		return err
	})
	if err != nil {
		s.retry(ctx, t, err)
		return
	}
	s.mu.Lock()
	t.ringing, t.failures, s.unsaved[t.key] = false, 0, struct{}{}
	if next = deadline.Earliest(next, t.again); next.IsZero() {
		delete(s.timers, t.key)
	} else {
		s.schedule(t, storable(next))
	}
	s.mu.Unlock()
	if s.save(ctx) == nil && next.IsZero() { // A failed save ends the term, and the next holder rings again.
		s.deleteCleared(ctx, t.key)
	}
}

func (s *Set) retry(ctx context.Context, t *timer, cause error) {
	s.mu.Lock()
	t.ringing, t.due = false, time.Now().Round(0).Add(min(s.spec.FirstRetry<<min(t.failures, 16), longestRetry))
	t.failures++
	first := t.failures == 1
	s.queue.Set(t)
	s.mu.Unlock()
	if errors.As(cause, new(*fault.Panic)) {
		s.spec.Logger.ErrorContext(ctx, "a timer failed", "timers", s.spec.Name, "key", t.key, "error", cause)
	} else if first && ctx.Err() == nil {
		s.spec.Logger.WarnContext(ctx, "a timer's work failed, and will be tried again", "timers", s.spec.Name, "key", t.key, "error", cause)
	}
}
