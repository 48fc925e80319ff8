// Package erasure finishes every purge and redaction that is in the log, whatever became of the
// request or the node that made it, and again if a crash of NATS brings back what was removed.
//
// The log is the only record of what is owed. The package stores nothing, so it works on a full
// disk, and any number of nodes may do the same work at once.
package erasure

import (
	"cmp"
	"context"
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
	// Delay is how long a new erasure is left to the node that made it, and the wait after a failure.
	Delay time.Duration
	// Interval is the longest time between two checks of all erasures.
	Interval time.Duration
	Logger   *slog.Logger
}

// Sweeper removes what erasures have left. Its memory grows with the erasures, not with the log.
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

// NewSweeper returns a Sweeper. Have the feed call its Observe, and call its Run.
func NewSweeper(log *eventlog.Log, feed *eventlog.Feed, config Config) *Sweeper {
	config.Delay = cmp.Or(config.Delay, 20*time.Second)
	config.Interval = cmp.Or(config.Interval, 6*time.Hour)
	return &Sweeper{
		log: log, feed: feed, config: config, rescan: make(chan struct{}, 1),
		known: map[eventlog.Key]*erasures{}, due: map[eventlog.Key]time.Time{},
	}
}

// Observe takes a commit from the feed.
func (s *Sweeper) Observe(commit *eventlog.Commit) {
	if s.learn(commit) {
		s.checkLater(commit.Key)
	}
}

// Reset forgets everything, and has the log read again.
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

// review finds the erasures that the feed started after. It then checks all again whenever NATS
// may have crashed, and at intervals, since a node does not notice every crash in a cluster.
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

// checkAll removes what the erasures of some boards have left. A board that fails is checked again later.
func (s *Sweeper) checkAll(ctx context.Context, keys []eventlog.Key) {
	var pace pacer
	warned := false
	for _, key := range keys {
		started := time.Now()
		err := s.check(ctx, key)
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

// checkLater keeps an earlier time, so that a run of redactions cannot put the check off for ever.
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
