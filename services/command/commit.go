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
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/internal/telemetry"
)

// contestFor bounds how long a group goes on losing the guard to other nodes.
const contestFor = 2 * natsconn.Timeout

// job is one request on its way to the log.
type job struct {
	key eventlog.Key
	// other is the second board, if the request moves cards between two.
	other eventlog.Key
	// alone keeps the request out of any group.
	alone bool
	// erases makes submit wait for the answer even if the caller has left, since a clean-up follows.
	erases bool
	// bytes is the request's size as it came.
	bytes int

	user      *boardlogv1.User
	requestID string
	digest    []byte
	since     *api.Cursor
	ifSeq     *uint64
	// workspaces are those that the commands name.
	workspaces []string
	// moderation has a reader for each board on which the request would bring back comments.
	moderation map[eventlog.Key]*moderationReader
	// decide must be pure: it runs again after each conflict.
	decide func(state *board.State, request board.Request) (board.Decision, error)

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

// commit answers as many of a board's jobs as fit in one commit, and returns how many that is.
func (w *Writer) commit(ctx context.Context, jobs []*job) int {
	ctx, shared := telemetry.Shared(ctx, jobs[0].trace)
	started := time.Now()
	answers, err := w.settle(ctx, jobs)
	if err != nil {
		answers = slices.Repeat([]answer{{err: err}}, len(jobs))
	}
	for i, result := range answers {
		jobs[i].trace.Add(telemetry.Queue, jobs[i].queuedAt, started.Sub(jobs[i].queuedAt))
		jobs[i].trace.Adopt(shared)
		jobs[i].done <- result
	}
	return len(answers)
}

// settle decides and appends until the answers are known to hold at the head of the log: because
// the guard held, or because the state was read from the head.
//
// An append whose outcome is unknown needs no case of its own. If it was stored, the next round
// finds its requests in the log; if not, the guard lets only one of the two through.
func (w *Writer) settle(ctx context.Context, jobs []*job) (answers []answer, err error) {
	defer fault.Recover(&err)
	fromHead := jobs[0].other != ""
	var giveUp time.Time
	for {
		round, err := w.decideRound(ctx, jobs, fromHead)
		if err != nil {
			return nil, err
		}
		if round.appendsNothing() && !fromHead {
			fromHead = true
			continue
		}
		if err = round.confirmOther(ctx); err == nil {
			err = w.append(ctx, round)
		}
		if !errors.Is(err, eventlog.ErrAppendUnconfirmed) {
			return round.finish(), err
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(contestFor)
		} else if time.Now().After(giveUp) {
			return nil, natsconn.Unavailable(ctx, err)
		}
		// Where the feed has already brought the winner, going again at once stands a chance
		// against a node that writes without pause. Asking for the head first does not.
		fromHead = jobs[0].other != "" || !w.movedOn(ctx, round.main)
	}
}

// movedOn waits a moment for the cache to pass the commit that a draft was made after.
func (w *Writer) movedOn(ctx context.Context, stale *draft) bool {
	for wait := range 2 {
		time.Sleep(time.Duration(wait) * rand.N(time.Millisecond)) // Jitter needs no secrecy.
		if view, err := w.boards.Cached(ctx, stale.key); err == nil && view.Head.Seq > stale.base.Head.Seq {
			return true
		}
	}
	return false
}

func (w *Writer) append(ctx context.Context, round *round) error {
	if round.appendsNothing() {
		return nil
	}
	// The request's own board goes last, so that its position covers both.
	var drafts []*draft
	var commits []*eventlog.Commit
	for _, changed := range []*draft{round.other, round.main} {
		if changed == nil || len(changed.events) == 0 {
			continue
		}
		commit, err := eventlog.NewCommit(changed.key, changed.base.Head, changed.events, changed.receipts)
		if err != nil {
			return err
		}
		drafts, commits = append(drafts, changed), append(commits, commit)
	}
	if err := w.log.Append(ctx, commits...); err != nil {
		return err
	}
	for i, commit := range commits {
		drafts[i].head = commit.Mark
		w.boards.Appended(commit, drafts[i].state)
	}
	return nil
}

func reusedRequestID(requestID string) error {
	return refusal.New(refusal.RequestIDReused,
		"request id %q was used before, with other content; give each request an id of its own", requestID)
}
