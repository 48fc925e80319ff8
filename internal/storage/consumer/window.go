package consumer

import (
	"context"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

const (
	// A window is what a worker takes of one board before the other boards get a turn.
	windowEvents = 256
	windowBytes  = 256 << 10
	// recentBytes bounds the encoded size of the events that are cached for the workers.
	recentBytes = 4 << 20
)

// logged is an event as the log has it.
type logged struct {
	event     *boardlogv1.Event
	streamSeq uint64
	imported  bool
	level     uint32
	// bytes is the event's share of its commit.
	bytes int
}

func eventsOf(commit *eventlog.Commit) []logged {
	events, imported := make([]logged, len(commit.Events)), commit.Imported()
	for i, event := range commit.Events {
		events[i] = logged{
			event: event, streamSeq: commit.StreamSeq, imported: imported, level: commit.Level, bytes: commit.Size / len(events),
		}
	}
	return events
}

// window returns the next events of a claimed backlog. Some may be done already.
func (c *Consumer) window(ctx context.Context, held claim) ([]logged, error) {
	t := c.term
	t.mu.Lock()
	first, last, searchUpTo := held.next, held.last, held.searchUpTo
	t.mu.Unlock()
	if searchUpTo == 0 {
		if events := t.recent.window(held.boardID, first, last); len(events) > 0 || first > last {
			return events, nil
		}
	}
	found, err := t.read(ctx, eventlog.Board(held.boardID), first, last, searchUpTo)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if held.last == last && held.searchUpTo == searchUpTo && found.isAll { // Otherwise a commit has come meanwhile.
		held.last, held.searchUpTo = found.last, 0
	} else {
		held.last = max(held.last, found.last)
	}
	held.skipTo(found.first)
	return found.events, nil
}

// stretch is consecutive events of a board, from first to last. There are none if last is lower.
type stretch struct {
	events      []logged
	first, last uint64
	// isAll is true if no more events were asked for.
	isAll bool
}

// read returns a window of a board's events from the log. They go up to last, or up to the stream sequence searchUpTo
// unless that is zero. Of a purged board, only the tombstone is left.
func (t *Term) read(ctx context.Context, key eventlog.Key, first, last, searchUpTo uint64) (stretch, error) {
	if searchUpTo > 0 {
		last = math.MaxUint64
	} else {
		searchUpTo = math.MaxUint64
	}
	now, err := t.summary(ctx, key, last)
	if err != nil {
		return stretch{}, err
	}
	if now.Purged {
		first = max(first, now.Head.Seq)
	}
	last = min(last, now.Head.Seq)
	found, bytes := stretch{first: first, last: first - 1}, 0
	for commit, err := range t.config.Log.ReadEncoded(ctx, key, now.Head, first, min(last, first+windowEvents-1)) {
		if err == nil {
			err = commit.Decode()
		}
		if err != nil {
			return stretch{}, err
		}
		if commit.StreamSeq > searchUpTo {
			found.isAll = true
			return found, nil
		}
		if commit.Purged && !now.Purged {
			return stretch{first: commit.Seq, last: commit.Seq - 1}, nil
		}
		for _, next := range eventsOf(commit) {
			if seq := next.event.GetSeq(); seq >= first && seq <= last && len(found.events) < windowEvents {
				found.events, found.last, bytes = append(found.events, next), seq, bytes+next.bytes
			}
		}
		if bytes >= windowBytes {
			break
		}
	}
	found.isAll = found.last >= last
	return found, nil
}

// summary returns a board's present summary, and asks the log if that does not reach event seq.
func (t *Term) summary(ctx context.Context, key eventlog.Key, seq uint64) (boardcache.View, error) {
	now, err := t.config.Summaries.Cached(ctx, key)
	if err == nil && now.Head.Seq < seq {
		return t.config.Summaries.Current(ctx, key)
	}
	return now, err
}

// recentEvents caches the newest events that some consumer wants, so that a worker that keeps up reads nothing.
type recentEvents struct {
	mu     sync.Mutex
	events *simplelru.LRU[eventKey, logged]
	bytes  int
}

type eventKey struct {
	boardID string
	seq     uint64
}

func newRecentEvents() *recentEvents {
	r := new(recentEvents)
	// NewLRU fails only on a size below 1.
	r.events, _ = simplelru.NewLRU(math.MaxInt, func(_ eventKey, gone logged) { r.bytes -= gone.bytes })
	return r
}

func (r *recentEvents) add(boardID string, events []logged) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, next := range events {
		r.events.Add(eventKey{boardID, next.event.GetSeq()}, next)
		r.bytes += next.bytes
	}
	for r.bytes > recentBytes && r.events.Len() > 0 {
		r.events.RemoveOldest()
	}
}

// window returns the cached events from first on, up to last or to the first that is missing.
func (r *recentEvents) window(boardID string, first, last uint64) (events []logged) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for seq := first; seq <= last && len(events) < windowEvents; seq++ {
		next, ok := r.events.Peek(eventKey{boardID, seq})
		if !ok {
			break
		}
		events = append(events, next)
	}
	return events
}
