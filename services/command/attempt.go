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

// groupBytes closes a group. With the largest request on top, a commit still fits in a message.
const groupBytes = 256 << 10

// round is one try at a group: each job decided on top of the ones before it.
type round struct {
	writer      *Writer
	now         time.Time
	main, other *draft
	answers     []answer
	// decided finds a request that is in the group twice.
	decided    map[[2]string]*dedup.Applied
	workspaces map[eventlog.Key]boardcache.View
	// current gives a view with every commit that has been acknowledged.
	current boardcache.Source
}

// draft is what a round would append to one board.
type draft struct {
	key      eventlog.Key
	base     boardcache.View
	state    *board.State
	events   []*boardlogv1.Event
	receipts []*stored.Receipt
	bytes    int
	// head is the base's until the draft is stored.
	head eventlog.Mark
}

func (w *Writer) decideRound(ctx context.Context, jobs []*job, fromHead bool) (*round, error) {
	source := w.boards.Cached
	if fromHead {
		source = w.boards.Current
	}
	r := &round{
		writer: w, now: w.now(), current: w.boards.Current,
		decided: map[[2]string]*dedup.Applied{}, workspaces: map[eventlog.Key]boardcache.View{},
	}
	if w.Alone && !fromHead {
		r.current = w.boards.Cached
	}
	var err error
	// The other board is read first. An earlier try of a move may land between the two reads, and
	// is recognised only by its receipt on the main board.
	if jobs[0].other != "" {
		if r.other, err = newDraft(ctx, source, jobs[0].other); err != nil {
			return nil, err
		}
	}
	if r.main, err = newDraft(ctx, source, jobs[0].key); err != nil {
		return nil, err
	}
	for _, next := range jobs {
		if r.main.bytes >= groupBytes {
			break
		}
		result := r.answer(ctx, next)
		if refusal.ReasonOf(result.err) == refusal.Unavailable {
			return nil, result.err // Each of the other jobs would wait as long to hear the same.
		}
		r.answers = append(r.answers, result)
	}
	return r, nil
}

func newDraft(ctx context.Context, source boardcache.Source, key eventlog.Key) (*draft, error) {
	view, err := source(ctx, key)
	return &draft{key: key, base: view, state: view.State, head: view.Head}, err
}

func (d *draft) add(outcome board.Outcome) {
	if len(outcome.Events) == 0 {
		return
	}
	const perEvent = 64 // Framing, and a share of the receipt.
	d.events, d.state = append(d.events, outcome.Events...), outcome.State
	for _, event := range outcome.Events {
		d.bytes += proto.Size(event) + perEvent
	}
}

func (r *round) appendsNothing() bool { return len(r.main.events) == 0 }

// confirmOther stands in for the guard of a second board to which nothing is appended. If that
// board has not changed since before the main one was read, the two were seen at one moment.
func (r *round) confirmOther(ctx context.Context) error {
	if r.other == nil || len(r.other.events) > 0 {
		return nil
	}
	now, err := r.writer.boards.Current(ctx, r.other.key)
	if err == nil && now.Head.Seq != r.other.base.Head.Seq {
		return eventlog.ErrAppendUnconfirmed
	}
	return err
}

// answer decides one job. The tags and positions of what is not yet stored come in finish.
func (r *round) answer(ctx context.Context, next *job) answer {
	who := [2]string{next.user.GetId(), next.requestID}
	applied := r.decided[who]
	if applied == nil {
		var err error
		request := dedup.Request{Key: next.key, ActorID: who[0], ID: who[1], Since: next.since}
		if applied, err = r.writer.findRequest(ctx, r.main.base, request); err != nil {
			return answer{err: err}
		}
	}
	if applied != nil {
		// A backup drops the digest of a request whose text was redacted.
		if len(applied.Digest) > 0 && !bytes.Equal(applied.Digest, next.digest) {
			return answer{err: reusedRequestID(next.requestID)}
		}
		last := applied.Events[len(applied.Events)-1]
		return answer{events: applied.Events, cursor: api.CursorAfter(last), position: applied.Commit.Position()}
	}
	select {
	case <-next.gone:
		return answer{err: context.Canceled}
	default:
	}

	started := time.Now()
	decision, err := r.decide(ctx, next)
	next.trace.Spent(telemetry.Decide, started)
	if err != nil {
		return answer{err: err}
	}
	if len(decision.Events) > 0 {
		r.main.add(decision.Outcome)
		r.main.receipts = append(r.main.receipts, &stored.Receipt{FirstSeq: decision.Events[0].GetSeq(), Digest: next.digest, TraceParent: next.trace.Parent()})
		r.decided[who] = &dedup.Applied{Events: decision.Events, Digest: next.digest}
		if r.other != nil {
			r.other.add(decision.Other)
		}
	}
	return answer{events: decision.Events, cursor: api.Cursor{Seq: max(r.main.state.Seq(), r.main.base.Head.Seq)}}
}

func (r *round) decide(ctx context.Context, next *job) (_ board.Decision, err error) {
	// Deciding changes nothing that is shared, so a panic in it fails only its own request.
	defer fault.Recover(&err)
	request := board.Request{
		ID: next.requestID, Target: cmp.Or(next.key.BoardID(), next.key.WorkspaceID()), Now: r.now, NewID: ids.New,
	}
	workspaces := append([]string{r.main.state.SharedWorkspace()}, next.workspaces...)
	if r.other != nil {
		request.Other = board.Other{ID: r.other.key.BoardID(), State: r.other.state}
		workspaces = append(workspaces, r.other.state.SharedWorkspace())
	}
	if request.Caller, err = access.Caller(ctx, r.workspace, next.user, workspaces...); err != nil {
		return board.Decision{}, err
	}
	if seq := r.main.state.Seq(); next.ifSeq != nil && *next.ifSeq != seq {
		return board.Decision{}, cmp.Or[error](
			request.Caller.Require(request.Target, r.main.state, boardlogv1.Role_ROLE_VIEWER),
			refusal.New(refusal.SeqMismatch, "the board is at seq %d, not %d", seq, *next.ifSeq))
	}
	if request.Moderation, err = r.moderation(ctx, next); err != nil {
		return board.Decision{}, err
	}
	decision, err := next.decide(r.main.state, request)
	if err == nil && r.main.base.Purged {
		return board.Decision{}, refusal.New(refusal.IDTaken, "board id %q was used before and cannot be used again", request.Target)
	}
	return decision, err
}

// workspace reads each workspace once in a round, and as it is now: the guard doesn't cover it.
func (r *round) workspace(ctx context.Context, key eventlog.Key) (boardcache.View, error) {
	if view, ok := r.workspaces[key]; ok {
		return view, nil
	}
	view, err := r.current(ctx, key)
	if err == nil {
		r.workspaces[key] = view
	}
	return view, err
}

// finish completes the answers, once the drafts are stored.
func (r *round) finish() []answer {
	for i := range r.answers {
		result := &r.answers[i]
		if refused, ok := errors.AsType[*refusal.Error](result.err); ok && refused.Detail.GetReason() == refusal.SeqMismatch {
			refused.Detail.Cursor = r.main.head.Cursor().String()
		}
		if result.err != nil {
			continue
		}
		result.events = r.main.state.BlankAll(result.events)
		if result.position.Seq == 0 {
			at := r.main.head
			if result.cursor.Seq == r.main.base.Head.Seq {
				at = r.main.base.Head
			}
			result.cursor.Tag, result.position = at.Tag, at.Position()
		}
	}
	return r.answers
}
