package replay

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/boardcache"
	"github.com/boardlog/boardlog/internal/eventlog"
)

// DefaultRingBytes is the memory for all rings together, unless another size is given.
const DefaultRingBytes = 64 << 20

// memoryPerStoredByte estimates an event's cost in a ring: decoded, and encoded in both formats.
const memoryPerStoredByte = 8

// Hub fans the feed out to subscribers. Each watched board has a ring of its recent events, and a
// subscriber is only a cursor into it, so a slow one costs no memory and holds nobody up.
type Hub struct {
	ringBytes int
	// workspaceChanges counts commits to workspaces, any of which may end someone's access.
	workspaceChanges atomic.Uint64

	mu    sync.Mutex
	rings map[eventlog.Key]*ring

	// The commits in all rings, oldest first. Only the feed's goroutine touches them.
	held      []heldCommit
	heldBytes int
}

type heldCommit struct {
	ring  *ring
	last  uint64
	bytes int
}

// NewHub returns a Hub. Have a Feed call its Observe, after the board cache's.
func NewHub(ringBytes int) *Hub {
	return &Hub{ringBytes: ringBytes, rings: map[eventlog.Key]*ring{}}
}

// Observe takes a commit from the feed.
func (h *Hub) Observe(commit *eventlog.Commit) {
	if commit.Key.WorkspaceID() != "" {
		h.workspaceChanges.Add(1)
		h.eachRing((*ring).wake)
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

// Reset has every subscriber check its cursor against the log again.
func (h *Hub) Reset() {
	h.held, h.heldBytes = nil, 0
	h.eachRing((*ring).reset)
}

func (h *Hub) eachRing(do func(*ring)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, watched := range h.rings {
		do(watched)
	}
}

// join returns the board's ring, which gets every commit that the feed brings from now on.
func (h *Hub) join(subscriber *subscription) *ring {
	h.mu.Lock()
	defer h.mu.Unlock()
	watched := h.rings[subscriber.key]
	if watched == nil {
		watched = &ring{subscribers: map[*subscription]struct{}{}}
		h.rings[subscriber.key] = watched
	}
	watched.mu.Lock()
	defer watched.mu.Unlock()
	watched.subscribers[subscriber] = struct{}{}
	return watched
}

func (h *Hub) leave(subscriber *subscription) {
	h.mu.Lock()
	defer h.mu.Unlock()
	watched := subscriber.ring
	watched.mu.Lock()
	defer watched.mu.Unlock()
	if delete(watched.subscribers, subscriber); len(watched.subscribers) == 0 {
		delete(h.rings, subscriber.key)
		watched.events = nil
	}
}

// ring is the recent events of one board, with no gap, and who is watching.
type ring struct {
	mu          sync.RWMutex
	subscribers map[*subscription]struct{}
	events      []*sharedEvent
	// head is the last commit that the feed brought, even if its events have been dropped.
	head eventlog.Mark
	ringEpochs
}

// ringEpochs count what makes a subscriber's earlier checks worthless.
type ringEpochs struct {
	// access rises with each commit that may change who sees the board.
	access uint64
	// history rises when the log is replaced.
	history uint64
}

func (r *ring) push(commit *eventlog.Commit) {
	r.mu.Lock()
	// What the ring cannot vouch for, subscribers read from the log, which checks and blanks it.
	doubtful := commit.Err != nil || commit.Purged || r.head.Seq > 0 && !commit.Follows(r.head) || boardcache.Redacts(commit.Events)
	if doubtful || changesAccess(commit.Events) {
		r.access++
	}
	if doubtful {
		r.events = nil
	} else {
		for _, event := range commit.Events {
			r.events = append(r.events, share(event))
		}
	}
	r.head = commit.Mark
	r.mu.Unlock()
	r.wake()
}

func changesAccess(events []*boardlogv1.Event) bool {
	for _, event := range events {
		for _, change := range event.GetChanges() {
			if key := change.GetKey(); key == api.BoardKey || strings.HasPrefix(key, api.MemberKey("")) {
				return true
			}
		}
	}
	return false
}

func (r *ring) dropThrough(seq uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.events) > 0 && r.events[0].GetSeq() <= seq {
		r.events[0] = nil
		r.events = r.events[1:]
	}
}

func (r *ring) reset() {
	r.mu.Lock()
	r.events, r.head = nil, eventlog.Mark{}
	r.history++
	r.mu.Unlock()
	r.wake()
}

func (r *ring) wake() {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for subscriber := range r.subscribers {
		subscriber.wake()
	}
}

// ringRead is what a ring had after some event.
type ringRead struct {
	// events are whole requests, up to pageBytes. There are none if the ring has dropped the next.
	events []*sharedEvent
	last   uint64
	ringEpochs
}

func (r *ring) after(seq uint64) ringRead {
	r.mu.RLock()
	defer r.mu.RUnlock()
	read := ringRead{last: r.head.Seq, ringEpochs: r.ringEpochs}
	if seq >= r.head.Seq || len(r.events) == 0 || r.events[0].GetSeq() > seq+1 {
		return read
	}
	pending := r.events[seq+1-r.events[0].GetSeq():]
	whole, bytes := 0, 0
	for i, event := range pending {
		if bytes += event.bytes; bytes > pageBytes && whole > 0 {
			break
		}
		if !event.GetRequestContinues() {
			whole = i + 1
		}
	}
	read.events = append(read.events, pending[:whole]...)
	return read
}
