package command

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/dedup"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/internal/telemetry"
)

// conflictTimeout bounds how long a group of writes is retried after conflicts with other nodes.
const conflictTimeout = 2 * natsconn.Timeout

// pendingWrite is a request that is waiting to be decided and appended.
type pendingWrite struct {
	key eventlog.Key
	// other is the second board, if the request moves cards between two.
	other eventlog.Key
	// alone gives the request a commit of its own, outside any group commit.
	alone bool
	// erases is true for a write after which data or tokens may have to be deleted, such as a redaction or purge.
	// submit then waits for the answer even if the context is cancelled.
	erases bool
	// bytes is the request's encoded size, plus the size of any events that were loaded for an undo or a retry.
	bytes int

	user      *boardlogv1.User
	requestID string
	digest    []byte
	// tokenID names the token that the request came with, if any.
	tokenID string
	ifSeq   *uint64
	// since, if it is set, is a cursor up to which the board's history is known to lack this request.
	since *api.Cursor
	// original is set if searchOldHistory has found that this request is a retry.
	original *dedup.Applied
	// workspaces holds the ids of the workspaces that the commands refer to.
	workspaces []string
	// createsBoard is true if the first command is createBoard.
	createsBoard bool
	// moderation has a reader for each board on which the request would bring back comments.
	moderation map[eventlog.Key]*moderationReader
	// removals is set if the request restores cards or lists.
	removals *removalReader
	// files holds the uploaded files that the commands attach, by id.
	files map[string]*boardlogv1.File
	// decide must be pure: it runs again after each conflict.
	decide func(state *board.State, request board.Request) (board.Decision, error)
	// confirm, if it is set, may refuse what decide has accepted. It may read accounts.
	confirm func(ctx context.Context, outcome board.Outcome) error

	trace    *telemetry.RequestTrace
	queuedAt time.Time
	gone     <-chan struct{}
	done     chan answer
}

type answer struct {
	events   []*boardlogv1.Event
	cursor   api.Cursor
	position api.Cursor
	err      error
}

// commit decides, appends and answers as many of a board's writes as fit in one commit. It returns their number.
func (w *Writer) commit(ctx context.Context, writes []*pendingWrite) int {
	ctx, shared := telemetry.Shared(ctx, writes[0].trace)
	defer w.boards.BeginWrite(writes[0].key)()
	started := time.Now()
	answers, err := w.decideAndAppend(ctx, writes)
	if err != nil {
		answers = slices.Repeat([]answer{{err: err}}, len(writes))
	}
	for i, result := range answers {
		writes[i].trace.Add(telemetry.Queue, writes[i].queuedAt, started.Sub(writes[i].queuedAt))
		writes[i].trace.Adopt(shared)
		writes[i].done <- result
	}
	return len(answers)
}

// decideAndAppend retries until the answers are known to be right for the latest state. A successful conditional
// append proves that. Requests that write nothing skip the append, so they are decided again on the latest state.
//
// An append whose outcome is unknown is retried like a conflict. If the append was stored, the next attempt finds
// its requests in the log. If it is still in flight, the expected sequence lets only one of the two appends succeed.
func (w *Writer) decideAndAppend(ctx context.Context, writes []*pendingWrite) (answers []answer, err error) {
	defer fault.Recover(&err)
	fromHead := writes[0].other != ""
	var giveUp time.Time
	for {
		try, err := w.decideAttempt(ctx, writes, fromHead)
		if err != nil {
			return nil, err
		}
		if try.appendsNothing() && !fromHead {
			fromHead = true
			continue
		}
		if err = try.confirmOther(ctx); err == nil {
			err = w.append(ctx, try)
		}
		if !errors.Is(err, eventlog.ErrAppendUnconfirmed) {
			return try.finish(), err
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(conflictTimeout)
		} else if time.Now().After(giveUp) {
			return nil, natsconn.Unavailable(ctx, err)
		}
		// Retry at once if the conflicting commit is already cached. Reading the head first takes so
		// long that a node which writes without pause would win every time.
		fromHead = writes[0].other != "" || !w.movedOn(ctx, try.main)
	}
}

// movedOn reports whether the cache has a newer commit than the one that a failed attempt was
// based on. It waits up to a millisecond for such a commit.
func (w *Writer) movedOn(ctx context.Context, stale *pendingCommit) bool {
	for wait := range 2 {
		time.Sleep(time.Duration(wait) * rand.N(time.Millisecond)) // Jitter needs no secure random source.
		if view, err := w.boards.Cached(ctx, stale.key); err == nil && view.Head.Seq > stale.base.Head.Seq {
			return true
		}
	}
	return false
}

func (w *Writer) append(ctx context.Context, try *attempt) error {
	if try.appendsNothing() {
		return nil
	}
	// The request's own board goes last, so that the position in the answer includes both commits.
	var pending []*pendingCommit
	var commits []*eventlog.Commit
	for _, changed := range []*pendingCommit{try.other, try.main} {
		if changed == nil || len(changed.events) == 0 {
			continue
		}
		commit, err := eventlog.NewCommit(changed.key, changed.base.Head, changed.events, changed.receipts)
		if err != nil {
			return err
		}
		pending, commits = append(pending, changed), append(commits, commit)
	}
	if err := w.log.Append(ctx, commits...); err != nil {
		return err
	}
	for i, commit := range commits {
		pending[i].head = commit.Mark
		w.boards.Appended(commit, pending[i].state)
	}
	return nil
}

func reusedRequestID(requestID string) error {
	return refusal.New(refusal.RequestIDReused,
		"request id %q was used before, with other content; give each request an id of its own", requestID)
}
