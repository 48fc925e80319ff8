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

// entry is one board in the cache. The writer, the feed and readers that catch up all advance it;
// a commit is taken from whichever of them brings it first.
type entry struct {
	key eventlog.Key
	// reading admits one reader of the log at a time, so a cold board is loaded once.
	reading   chan struct{}
	refreshes refreshes
	// fedAtLastCommit is how much log the feed had brought when this node last wrote the board.
	fedAtLastCommit atomic.Int64

	mu   sync.Mutex
	view View
	// loaded is false until the view has once been compared with the head of the log.
	loaded bool
	// inspected is false until a first load has been checked for a lost end, whoever brought its commits.
	inspected bool
	// seen is the newest commit known to exist. The view is behind until it holds it.
	seen uint64
	// requests is nil until the board is written to.
	requests *dedup.Index
	// The bytes of log that are not yet behind a snapshot of the state, or of the request index.
	unsavedState, unsavedRequests int
	unpacked                      unpacked
	held                          heldViews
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

// needs records that a commit exists, and reports whether the view can take it now.
func (e *entry) needs(commit *eventlog.Commit) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.seen = max(e.seen, commit.StreamSeq)
	return e.view.takes(commit)
}

func (v View) takes(commit *eventlog.Commit) bool {
	return commit.Follows(v.Head) || commit.Purged && !v.Purged
}

// advance takes those of some consecutive decoded commits that come next. If the state after
// the only commit is known, after is that state.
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

// refreshes numbers an entry's reads of the head. Its turn guards the outcome of the last.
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
