// Package erasure finishes every purge and redaction that is in the log, even if the request or the node that
// started it has failed. It also removes erased data again if a NATS crash brings it back.
//
// The log is the only record of the work to do. The package stores nothing, so it works on a full disk, and any
// number of nodes may do the same work at once.
package erasure

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/system/fault"
)

// Config sets a Sweeper's times. Zero values mean the defaults.
type Config struct {
	// Delay is how long the Sweeper waits before it checks a new erasure, so that the node that started the
	// erasure can finish it. It is also the wait before a retry.
	Delay time.Duration
	// Interval is the longest time between two checks of all erasures.
	Interval time.Duration
	Logger   *slog.Logger
	// Files, unless it is nil, removes the uploaded files that a board has lost to an erasure.
	Files func(context.Context, eventlog.Key) error
}

// Sweeper removes erased data that is still stored. Its memory use grows with the number of erasures, not with
// the size of the log.
type Sweeper struct {
	log    *eventlog.Log
	feed   *eventlog.Feed
	config Config
	// rescan gets a signal when the log must be read again.
	rescan chan struct{}

	mu    sync.Mutex
	known map[eventlog.Key]*erasures
	// due says when to check each board that has a new erasure, or whose check has failed.
	due map[eventlog.Key]time.Time
}

// NewSweeper returns a Sweeper. The caller must register it as an observer of the feed, and call its Run method.
func NewSweeper(log *eventlog.Log, feed *eventlog.Feed, config Config) *Sweeper {
	config.Delay = cmp.Or(config.Delay, 20*time.Second)
	config.Interval = cmp.Or(config.Interval, 6*time.Hour)
	return &Sweeper{
		log: log, feed: feed, config: config, rescan: make(chan struct{}, 1),
		known: map[eventlog.Key]*erasures{}, due: map[eventlog.Key]time.Time{},
	}
}

// Observe schedules a check if a commit from the feed contains an erasure.
func (s *Sweeper) Observe(commit *eventlog.Commit) {
	if s.learn(commit) {
		s.checkLater(commit.Key)
	}
}

// Reset forgets all known erasures, and makes the Sweeper scan the log again.
func (s *Sweeper) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.known)
	select {
	case s.rescan <- struct{}{}:
	default:
	}
}

// Run sweeps until ctx ends.
func (s *Sweeper) Run(ctx context.Context) {
	var reviewing sync.WaitGroup
	defer reviewing.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	reviewing.Go(func() { fault.Supervise(ctx, s.config.Logger, "old erasures", s.review) })
	for sleep(ctx, s.tick()) {
		s.checkAll(ctx, s.takeDue(time.Now()))
	}
}

// review scans the log for the erasures from before the feed started. It then checks all erasures again after
// each reconnect, because NATS may have crashed. It also checks them at intervals, because a node does not
// notice every crash in a cluster.
func (s *Sweeper) review(ctx context.Context) {
	reconnects := s.log.Reconnects()
	s.scan(ctx)
	for checkedAt := time.Now(); sleep(ctx, s.tick()); {
		select {
		case <-s.rescan:
			s.scan(ctx)
		default:
		}
		if now := s.log.Reconnects(); now != reconnects || time.Since(checkedAt) >= s.config.Interval {
			reconnects, checkedAt = now, time.Now()
			s.checkAll(ctx, s.knownKeys())
		}
	}
}

func (s *Sweeper) tick() time.Duration { return min(time.Second, s.config.Delay/2) }

// checkAll runs check for each of the boards. If the check of a board fails, it is tried again later.
func (s *Sweeper) checkAll(ctx context.Context, keys []eventlog.Key) {
	var pace pacer
	warned := false
	for _, key := range keys {
		started := time.Now()
		err := s.check(ctx, key)
		if s.config.Files != nil {
			err = errors.Join(err, s.config.Files(ctx, key))
		}
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			s.checkLater(key)
		}
		if err != nil && !warned {
			s.config.Logger.WarnContext(ctx, "could not finish an erasure, and will try again", "of", key.String(), "error", err)
			warned = true
		}
		pace.rest(ctx, started)
	}
}

// learn remembers a commit's erasures, and reports whether it has any.
func (s *Sweeper) learn(commit *eventlog.Commit) bool {
	notes := commit.Redactions()
	if len(notes) == 0 && !commit.Purged {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known[commit.Key] == nil {
		s.known[commit.Key] = new(erasures)
	}
	s.known[commit.Key].add(commit, notes)
	return true
}

func (s *Sweeper) erasuresOf(key eventlog.Key) (erasures, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, ok := s.known[key]
	if !ok {
		return erasures{}, false
	}
	copied := *found
	copied.redactions = maps.Clone(found.redactions)
	return copied, true
}

func (s *Sweeper) knownKeys() []eventlog.Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.known))
}

// checkLater schedules a check of a board. A check that is already scheduled keeps its time, so that a series
// of redactions cannot postpone it for ever.
func (s *Sweeper) checkLater(key eventlog.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, waiting := s.due[key]; !waiting {
		s.due[key] = time.Now().Add(s.config.Delay)
	}
}

func (s *Sweeper) takeDue(now time.Time) []eventlog.Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	var keys []eventlog.Key
	for key, at := range s.due {
		if !at.After(now) {
			keys = append(keys, key)
			delete(s.due, key)
		}
	}
	return keys
}
