// Package consumer runs everything that reads the log and has a side effect: subscriptions, webhooks, rules and
// notifications. A projector is different, since it may be run again from the start.
//
// One node holds the lease, and reads the log once for all consumers. A consumer's progress is a position in the log,
// plus a cursor for each board that is behind it. No copy of an event is stored. Delivery is at least once, and in
// order within a board. A board whose delivery fails is tried again later, and holds up only itself.
//
// Progress is saved about once a second, so a crash repeats the deliveries of the last second. After a network
// partition, the old holder may go on delivering for some seconds beside the new one.
//
// A feature with one fixed consumer calls Runner.Add. One that needs timers, or consumers that come and go, calls
// Runner.Lead.
package consumer

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
)

// Spec describes a consumer.
type Spec struct {
	// Name is the key of its progress, such as "rules". The part before any dot labels its metrics.
	Name string
	// WorkspaceID or BoardID limits it to some boards. With neither, it gets the events of every board. No consumer
	// gets a workspace's own events.
	WorkspaceID, BoardID string
	// After is the stream sequence after which it starts, if it has no progress yet. If After is nil, it starts
	// where the log ended when this node started.
	After *uint64
	// WithImported also delivers the events of imports and copies.
	WithImported bool
	// MinLevel leaves out the events from before their board rose to this format level.
	MinLevel uint32
	// Wants, unless it is nil, leaves out events before they cost anything. It runs under the lock that all
	// consumers share, so it must be quick and must not call this package. It may be asked twice about one event,
	// and the event may still have text that has been redacted.
	Wants func(boardID string, event *boardlogv1.Event) bool
	// Handle gets each event, and must not change it. If it fails, it gets the same event again after a delay, and
	// the board's later events wait. It must return soon after ctx ends. If Handle is nil, use Consumer.Take.
	Handle func(ctx context.Context, delivery Delivery) error
	// Workers is how many boards are handled at once; 4 by default. Boards that have failed may use half of them.
	Workers int
	// Outbound holds the deliveries back while outbound delivery is paused, as it is after a restore.
	Outbound bool
	// Paused holds the deliveries back. Consumer.SetPaused changes it.
	Paused bool
}

// Delivery is one event for a consumer.
type Delivery struct {
	BoardID string
	// Event is without the text that has been redacted up to now.
	Event *boardlogv1.Event
	// Position is that of the event's commit.
	Position api.Cursor
	// Board is the board's present summary, which has only its own record, its members and its redactions. Of a
	// purged board, only the tombstone is delivered, and the summary is empty.
	Board boardcache.View
}

// RetryAfter returns an error for Handle to return if all of the consumer's boards are to wait for some time.
func RetryAfter(err error, wait time.Duration) error { return &slowDown{err, wait} }

type slowDown struct {
	error
	wait time.Duration
}

func (s *slowDown) Unwrap() error { return s.error }

func requestedWait(err error) time.Duration {
	if asked, ok := errors.AsType[*slowDown](err); ok {
		return asked.wait
	}
	return 0
}

// backoff returns the wait after some failures in a row. It doubles each time, and varies by up to a fifth so that
// boards that failed together do not retry together.
func backoff(first time.Duration, failures int) time.Duration {
	const longest = 5 * time.Minute
	wait := min(first<<min(failures-1, 20), longest)
	return wait - rand.N(wait/5+1)
}

// kind returns the label of a consumer's metrics.
func (s Spec) kind() string {
	kind, _, _ := strings.Cut(s.Name, ".")
	return kind
}

func (s Spec) wants(boardID string, from logged) bool {
	return (s.WithImported || !from.imported) && from.level >= s.MinLevel && (s.Wants == nil || s.Wants(boardID, from.event))
}

// scope returns the key under which the consumer is found for a commit.
func (s Spec) scope() scope { return scope{workspaceID: s.WorkspaceID, boardID: s.BoardID} }

// scope is a workspace, a board, or every board if it is zero.
type scope struct{ workspaceID, boardID string }
