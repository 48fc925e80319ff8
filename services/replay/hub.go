package replay

import (
	"sync"
	"time"

	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/auth"
)

const (
	// memoryPerStoredByte estimates an event's cost in a ring: decoded, and encoded in both formats.
	memoryPerStoredByte = 8
	// ringLinger is the minimum time that a board's ring buffer is kept after its last subscriber leaves.
	ringLinger = time.Minute
)

// hub fans the feed out to subscribers. Each watched board has a ring of its recent events, and a
// subscriber is only a cursor into it, so a slow one costs no memory and holds nobody up.
type hub struct {
	ringBytes    int
	perUserLimit limits.Limit
	workspaces   workspaceFollowers

	mu      sync.Mutex
	rings   map[eventlog.Key]*ring
	perUser map[string]int

	// The commits in all rings, oldest first. Only the feed's goroutine touches them.
	held      []heldCommit
	heldBytes int
}

type heldCommit struct {
	ring  *ring
	last  uint64
	bytes int
}

func newHub(ringBytes, subscriptionsPerUser int) *hub {
	return &hub{
		ringBytes: ringBytes, rings: map[eventlog.Key]*ring{}, perUser: map[string]int{},
		perUserLimit: limits.Limit{Name: "subscriptions of a user", Max: subscriptionsPerUser, Reason: refusal.Busy},
	}
}

func (h *hub) observe(commit *eventlog.Commit) {
	if workspaceID := commit.Key.WorkspaceID(); workspaceID != "" {
		h.workspaces.changed(workspaceID)
		return
	}
	h.mu.Lock()
	watched := h.rings[commit.Key]
	h.mu.Unlock()
	if watched == nil {
		return
	}
	_ = commit.Decode() // The ring looks at the commit's Err.
	watched.push(commit)

	bytes := commit.Size * memoryPerStoredByte
	h.held, h.heldBytes = append(h.held, heldCommit{watched, commit.Seq, bytes}), h.heldBytes+bytes
	for h.heldBytes > h.ringBytes && len(h.held) > 1 {
		oldest := h.held[0]
		oldest.ring.dropThrough(oldest.last)
		h.held[0] = heldCommit{}
		h.held, h.heldBytes = h.held[1:], h.heldBytes-oldest.bytes
	}
}

func (h *hub) reset() {
	h.held, h.heldBytes = nil, 0
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, watched := range h.rings {
		watched.reset()
	}
}

// join attaches each of one user's subscriptions to its board's ring buffer, which receives every commit from the
// feed from now on. It attaches all of the subscriptions or none.
func (h *hub) join(subscribers []*subscription) error {
	if len(subscribers) == 0 {
		return nil
	}
	user := subscribers[0].session.user
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.perUserLimit.Check(h.perUser[user.GetId()] + len(subscribers)); err != nil && !auth.IsOperator(user) {
		return err
	}
	h.perUser[user.GetId()] += len(subscribers)
	for _, subscriber := range subscribers {
		if h.rings[subscriber.key] == nil {
			h.rings[subscriber.key] = &ring{subscribers: map[*subscription]struct{}{}}
		}
		subscriber.ring = h.rings[subscriber.key]
		subscriber.ring.mu.Lock()
		subscriber.ring.subscribers[subscriber] = struct{}{}
		subscriber.ring.mu.Unlock()
	}
	return nil
}

func (h *hub) leave(subscriber *subscription) {
	h.workspaces.follow(subscriber, "")
	userID, watched, now := subscriber.session.user.GetId(), subscriber.ring, time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.perUser[userID]--
	if h.perUser[userID] == 0 {
		delete(h.perUser, userID)
	}
	watched.mu.Lock()
	delete(watched.subscribers, subscriber)
	if subscriber.checked { // A ring that only unauthorized callers joined is dropped at once.
		watched.keepUntil = now.Add(ringLinger)
	}
	watched.mu.Unlock()
	h.dropIfUnused(subscriber.key, watched, now)
}

func (h *hub) sweep(now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for key, watched := range h.rings {
		h.dropIfUnused(key, watched, now)
	}
}

func (h *hub) dropIfUnused(key eventlog.Key, watched *ring, now time.Time) {
	watched.mu.Lock()
	defer watched.mu.Unlock()
	if len(watched.subscribers) == 0 && now.After(watched.keepUntil) {
		delete(h.rings, key)
		watched.events = nil
	}
}
