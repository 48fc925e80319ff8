package command

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/dedup"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/internal/telemetry"
)

// groupBytes is the size at which a group commit takes no more requests. It is low enough that the
// commit still fits in one message if its last request has the maximum size.
const groupBytes = 256 << 10

// attempt is one try at committing a group of writes. Each write is decided on the state after the earlier writes.
type attempt struct {
	writer      *Writer
	now         time.Time
	main, other *pendingCommit
	answers     []answer
	// decided holds the requests accepted in this attempt, by user and request id, to detect a duplicate in the group.
	decided    map[[2]string]*dedup.Applied
	workspaces map[eventlog.Key]boardcache.View
	// current returns a view that includes every acknowledged commit.
	current boardcache.Source
}

// pendingCommit is what an attempt would append to one board.
type pendingCommit struct {
	key      eventlog.Key
	base     boardcache.View
	state    *board.State
	events   []*boardlogv1.Event
	receipts []*stored.Receipt
	bytes    int
	// head is base.Head until the commit is stored, and then the position of the new commit.
	head eventlog.Mark
}

func (w *Writer) decideAttempt(ctx context.Context, writes []*pendingWrite, fromHead bool) (*attempt, error) {
	source := w.boards.Cached
	if fromHead {
		source = w.boards.Current
	}
	a := &attempt{
		writer: w, now: w.now(), current: w.boards.Current,
		decided: map[[2]string]*dedup.Applied{}, workspaces: map[eventlog.Key]boardcache.View{},
	}
	if w.Alone && !fromHead {
		a.current = w.boards.Cached
	}
	var err error
	// Read the other board first. An earlier attempt at the same move may be stored between the two
	// reads. Only the main board has the receipt that reveals this, so the main board must be read last.
	if writes[0].other != "" {
		if a.other, err = newPendingCommit(ctx, source, writes[0].other); err != nil {
			return nil, err
		}
	}
	if a.main, err = newPendingCommit(ctx, source, writes[0].key); err != nil {
		return nil, err
	}
	for _, write := range writes {
		if a.main.bytes >= groupBytes {
			break
		}
		result := a.answer(ctx, write)
		if refusal.ReasonOf(result.err) == refusal.Unavailable {
			return nil, result.err // Fail the whole group: each other write would wait and fail in the same way.
		}
		a.answers = append(a.answers, result)
	}
	return a, nil
}

func newPendingCommit(ctx context.Context, source boardcache.Source, key eventlog.Key) (*pendingCommit, error) {
	view, err := source(ctx, key)
	return &pendingCommit{key: key, base: view, state: view.State, head: view.Head}, err
}

func (c *pendingCommit) add(outcome board.Outcome) {
	if len(outcome.Events) == 0 {
		return
	}
	const perEvent = 64 // Framing, and a share of the receipt.
	c.events, c.state = append(c.events, outcome.Events...), outcome.State
	for _, event := range outcome.Events {
		c.bytes += proto.Size(event) + perEvent
	}
}

func (a *attempt) appendsNothing() bool { return len(a.main.events) == 0 }

// confirmOther checks that the second board has not changed, if the attempt appends nothing to it. In that case
// no conditional append checks that board, but the decision must be based on both boards at the same moment.
func (a *attempt) confirmOther(ctx context.Context) error {
	if a.other == nil || len(a.other.events) > 0 {
		return nil
	}
	now, err := a.writer.boards.Current(ctx, a.other.key)
	if err == nil && now.Head.Seq != a.other.base.Head.Seq {
		return eventlog.ErrAppendUnconfirmed
	}
	return err
}

// answer decides one write, or returns the earlier result if the write is a retry. For events that
// are not stored yet, finish fills in the tag and position later.
func (a *attempt) answer(ctx context.Context, write *pendingWrite) answer {
	who := [2]string{write.user.GetId(), write.requestID}
	applied := a.decided[who]
	if applied == nil {
		var err error
		if applied, err = a.writer.findOriginal(ctx, a.main.base, write); err != nil {
			return answer{err: err}
		}
	}
	if applied != nil {
		// The digest can be empty, because a backup drops the digest of a request whose text was redacted.
		if len(applied.Digest) > 0 && !bytes.Equal(applied.Digest, write.digest) {
			return answer{err: reusedRequestID(write.requestID)}
		}
		last := applied.Events[len(applied.Events)-1]
		return answer{events: applied.Events, cursor: api.CursorAfter(last), position: applied.Commit.Position()}
	}
	select {
	case <-write.gone:
		return answer{err: context.Canceled}
	default:
	}

	started := time.Now()
	decision, err := a.decide(ctx, write)
	write.trace.Spent(telemetry.Decide, started)
	if err != nil {
		return answer{err: err}
	}
	if len(decision.Events) > 0 {
		a.main.add(decision.Outcome)
		a.main.receipts = append(a.main.receipts, &stored.Receipt{
			FirstSeq: decision.Events[0].GetSeq(), Digest: write.digest, TraceParent: write.trace.Parent(), TokenId: write.tokenID,
		})
		a.decided[who] = &dedup.Applied{Events: decision.Events, Digest: write.digest}
		if a.other != nil {
			a.other.add(decision.Other)
		}
	}
	return answer{events: decision.Events, cursor: api.Cursor{Seq: max(a.main.state.Seq(), a.main.base.Head.Seq)}}
}

func (a *attempt) decide(ctx context.Context, write *pendingWrite) (_ board.Decision, err error) {
	// Deciding modifies no shared state, so it is safe to recover from a panic and fail only this request.
	defer fault.Recover(&err)
	request := board.Request{
		ID: write.requestID, Target: cmp.Or(write.key.BoardID(), write.key.WorkspaceID()), Now: a.now, NewID: ids.New,
	}
	workspaces := append([]string{access.WorkspaceOf(ctx, a.main.state)}, write.workspaces...)
	if a.other != nil {
		request.Other = board.Other{ID: a.other.key.BoardID(), State: a.other.state}
		workspaces = append(workspaces, access.WorkspaceOf(ctx, a.other.state))
	}
	if request.Caller, err = access.Caller(ctx, a.workspace, write.user, workspaces...); err != nil {
		return board.Decision{}, err
	}
	if seq := a.main.state.Seq(); write.ifSeq != nil && *write.ifSeq != seq {
		if err := request.Caller.Require(request.Target, a.main.state, boardlogv1.Role_ROLE_VIEWER); err != nil {
			return board.Decision{}, err
		}
		return board.Decision{}, refusal.New(refusal.SeqMismatch, "the board is at seq %d, not %d", seq, *write.ifSeq)
	}
	if request.Moderation, err = a.moderation(ctx, write); err != nil {
		return board.Decision{}, err
	}
	if request.Removals, err = write.removals.asOf(ctx, a.main); err != nil {
		return board.Decision{}, err
	}
	request.Files = write.files
	decision, err := write.decide(a.main.state, request)
	if err == nil && a.main.base.Purged && write.key.BoardID() != "" {
		return board.Decision{}, refusal.PurgedID(write.key.BoardID())
	}
	if err == nil && a.main.base.Purged {
		return board.Decision{}, refusal.New(refusal.IDTaken, "the id of %s was used before and cannot be used again", write.key)
	}
	if err == nil && write.confirm != nil {
		err = write.confirm(ctx, decision.Outcome)
	}
	if err == nil && request.Caller.Isolated {
		err = a.checkLimits(write, request.Caller, decision)
	}
	if err == nil {
		err = a.holdFiles(ctx, write, decision)
	}
	return decision, err
}

// workspace reads the latest state of a workspace, once in each attempt. The conditional append
// checks only the board, so it would not notice a stale workspace.
func (a *attempt) workspace(ctx context.Context, key eventlog.Key) (boardcache.View, error) {
	if view, ok := a.workspaces[key]; ok {
		return view, nil
	}
	view, err := a.current(ctx, key)
	if err == nil {
		a.workspaces[key] = view
	}
	return view, err
}

// finish completes the answers, once the commits are stored.
func (a *attempt) finish() []answer {
	for i := range a.answers {
		result := &a.answers[i]
		if refused, ok := errors.AsType[*refusal.Error](result.err); ok && refused.Detail.GetReason() == refusal.SeqMismatch {
			refused.Detail.Cursor = a.main.head.Cursor().String()
		}
		if result.err != nil {
			continue
		}
		result.events = a.main.state.BlankAll(result.events)
		if result.position.Seq == 0 {
			at := a.main.head
			if result.cursor.Seq == a.main.base.Head.Seq {
				at = a.main.base.Head
			}
			result.cursor.Tag, result.position = at.Tag, at.Position()
		}
	}
	return a.answers
}
