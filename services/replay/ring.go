package replay

import (
	"strings"
	"sync"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// ring is a buffer of one board's recent events, with no gaps. It also tracks the board's subscribers.
type ring struct {
	mu          sync.RWMutex
	subscribers map[*subscription]struct{}
	events      []*sharedEvent
	// head is the last commit that the feed brought, even if its events have been dropped.
	head eventlog.Mark
	ringEpochs
	// keepUntil is how long the ring is kept if it has no subscribers, so that polls and reconnects can still use
	// it.
	keepUntil time.Time
}

// ringEpochs count the changes after which a subscriber must repeat its checks.
type ringEpochs struct {
	// access rises with each commit that may change who sees the board.
	access uint64
	// history rises when the log is replaced.
	history uint64
}

func (r *ring) push(commit *eventlog.Commit) {
	defer r.wake()
	r.mu.Lock()
	defer r.mu.Unlock()
	// After damage, a purge, a gap or a redaction, subscribers read from the log, which checks and blanks events.
	gap := r.head.Seq > 0 && !commit.Follows(r.head)
	needsLog := commit.Err != nil || commit.Purged || gap || board.Redacts(commit.Events)
	if needsLog || changesAccess(commit.Events) {
		r.access++
	}
	if needsLog {
		r.events = nil
	} else {
		tagBefore := commit.Prev
		for _, event := range commit.Events {
			r.events, tagBefore = append(r.events, share(event, tagBefore)), commit.Tag
		}
	}
	r.head = commit.Mark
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

// ringRead is the result of reading a ring from a given seq.
type ringRead struct {
	// events holds the events of whole requests, up to the size of one frame. It is empty if the ring no longer has
	// the next event.
	events []*sharedEvent
	last   uint64
	ringEpochs
}

func (r *ring) after(seq uint64, frameBytes int) ringRead {
	r.mu.RLock()
	defer r.mu.RUnlock()
	read := ringRead{last: r.head.Seq, ringEpochs: r.ringEpochs}
	if seq >= r.head.Seq || len(r.events) == 0 || r.events[0].GetSeq() > seq+1 {
		return read
	}
	pending := r.events[seq+1-r.events[0].GetSeq():]
	whole, bytes := 0, 0
	for i, event := range pending {
		bytes += event.bytes
		if bytes > frameBytes && whole > 0 {
			break
		}
		if !event.GetRequestContinues() {
			whole = i + 1
		}
	}
	read.events = append(read.events, pending[:whole]...)
	return read
}
