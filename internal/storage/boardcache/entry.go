package boardcache

import (
	"context"
	"sync"
	"sync/atomic"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/storage/dedup"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// entry is one board in the cache. The writer, the feed and readers that catch up can all bring it the same
// commit. The commit is applied once, when it first arrives.
type entry struct {
	key eventlog.Key
	// era is the era of local snapshots in which the entry was made.
	era uint64
	// reading allows only one reader of the log at a time, so an uncached board is loaded only once.
	reading   chan struct{}
	refreshes refreshes
	// written is set once this node has begun a write to the board.
	written atomic.Bool
	// writers counts the writes in progress. Cache.mu guards it.
	writers int

	mu   sync.Mutex
	view View
	// loaded is false until the view has been compared with the board's newest commit in the log at least once.
	loaded bool
	// inspected is false until the board has been checked against its high-water mark, to detect lost commits.
	// The check is needed even if the feed filled the entry.
	inspected bool
	// seen is the stream sequence of the board's newest known commit. The view is stale until it includes that commit.
	seen uint64
	// requests indexes the board's recent requests, to recognise retries. It is nil until the board is written to.
	requests *dedup.Index
	// The bytes of log added since the last snapshot of the state, and since the last snapshot of the request index.
	unsavedState, unsavedRequests int
	// unsavedLocally is the same for the local snapshot.
	unsavedLocally int
	held           heldViews
}

func newEntry(key eventlog.Key) *entry {
	return &entry{key: key, reading: make(chan struct{}, 1), refreshes: refreshes{turn: make(chan struct{}, 1)}, view: emptyView()}
}

func emptyView() View { return View{State: board.Empty()} }

func (e *entry) bytes() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.view.bytes() + e.requests.Bytes() + e.held.bytes()
}

// upToDate returns the view, and whether it holds every commit known to exist.
func (e *entry) upToDate() (View, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.view, e.loaded && e.view.Head.StreamSeq >= e.seen
}

// needs records that a commit exists, and reports whether the commit can be applied to the view now.
func (e *entry) needs(commit *eventlog.Commit) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.seen = max(e.seen, commit.StreamSeq)
	return e.view.takes(commit)
}

func (v View) takes(commit *eventlog.Commit) bool {
	return commit.Follows(v.Head) || commit.Purged && !v.Purged
}

// advance applies consecutive decoded commits to the view, skipping any that do not follow the view's head. If
// there is only one commit, the caller may pass the resulting state as after, to avoid computing it again.
func (e *entry) advance(commits []*eventlog.Commit, after *board.State) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, commit := range commits {
		e.seen = max(e.seen, commit.StreamSeq)
		e.requests.Add(commit)
	}
	for len(commits) > 0 && !e.view.takes(commits[0]) {
		commits = commits[1:]
	}
	for _, commit := range commits {
		e.held.age(commit.Size, e.view.State.Bytes())
	}
	switch {
	case len(commits) == 0:
	case after != nil && !commits[0].Purged:
		e.view = View{State: after, Head: commits[0].Mark}
	default:
		e.view = e.view.after(commits)
	}
}

// after returns the view once some consecutive commits have been applied.
func (v View) after(commits []*eventlog.Commit) View {
	last := commits[len(commits)-1]
	if last.Purged {
		return View{State: board.Empty(), Head: last.Mark, Purged: true}
	}
	events := make([]*boardlogv1.Event, 0, last.Seq-v.Head.Seq)
	for _, commit := range commits {
		events = append(events, commit.Events...)
	}
	return View{State: v.State.Apply(events...), Head: last.Mark}
}

// refreshes lets concurrent callers share a read of the board's head. It numbers the reads, and keeps the
// outcome of the last read. turn guards ended and err.
type refreshes struct {
	turn  chan struct{}
	begun atomic.Uint64
	ended uint64
	err   error
}

func takeTurn(ctx context.Context, turn chan struct{}) (done func(), err error) {
	select {
	case turn <- struct{}{}:
		return func() { <-turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
