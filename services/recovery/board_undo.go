package recovery

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/command"
)

const (
	// queueBytes is how much of a board's history is read ahead. It is more than one step takes.
	queueBytes = 1 << 20
	// catchUps is how often a step starts again to take in other people's newest writes. After that it is decided
	// on their values alone, like a single undo, so that a busy board cannot hold it up for ever.
	catchUps = 3
)

// boardUndo is a bulk undo's work on one board.
type boardUndo struct {
	*bulkUndo
	boardID string
	plan    *board.BulkUndo
	// older gives the board's commits from newest to oldest, and stop ends that read.
	older func() (*eventlog.Commit, error, bool)
	stop  func()
	// queue holds the next events to reverse, newest first.
	queue []*boardlogv1.Event
	// busy is true while undoAfter runs, and audited once the board has its audit entry.
	busy, audited bool
}

// start finds a board's selected events. If there are any, it adds the board to the open ones.
func (b *bulkUndo) start(ctx context.Context, boardID string) error {
	key := eventlog.Board(boardID)
	// Loading the board is left until it is known to have changed in that time.
	last, err := b.Log.Head(ctx, key)
	if err != nil || last == nil || last.Time.Before(b.selection.Since) {
		return err
	}
	view, caller, err := b.authorize(ctx, boardID, boardlogv1.Role_ROLE_VIEWER)
	if err != nil {
		return err
	}
	plan := board.NewBulkUndo(b.selection, caller, view.Head.Seq)
	if err := b.scan(ctx, key, view.Head, plan); err != nil || plan.First() == 0 {
		return err
	}
	if err := caller.Require(boardID, view.State, boardlogv1.Role_ROLE_EDITOR); err != nil {
		return err
	}
	undoing := &boardUndo{bulkUndo: b, boardID: boardID, plan: plan}
	undoing.older, undoing.stop = iter.Pull2(b.Log.ReadBackward(ctx, key, view.Head, plan.First()))
	b.open[boardID] = undoing
	if b.dryRun && b.states[boardID] == nil {
		b.states[boardID] = view.State
	}
	return nil
}

func (b *bulkUndo) scan(ctx context.Context, key eventlog.Key, head eventlog.Mark, plan *board.BulkUndo) error {
	first, err := b.firstToScan(ctx, key, head)
	if err != nil {
		return err
	}
	for commit, err := range b.Log.ReadContaining(ctx, key, head, first) {
		if err != nil {
			return err
		}
		tokenAt, err := b.tokensOf(ctx, commit)
		if err != nil {
			return err
		}
		for _, event := range commit.Events {
			plan.Scan(event, tokenAt(event.GetSeq()))
		}
		if err := b.keepAlive(); err != nil {
			return err
		}
	}
	return nil
}

// firstToScan returns an event before which a board has no selected one.
func (b *bulkUndo) firstToScan(ctx context.Context, key eventlog.Key, head eventlog.Mark) (uint64, error) {
	before, err := b.Log.SeqAt(ctx, key, head, b.selection.Since.Add(-time.Nanosecond))
	if err != nil || len(b.selection.RecoveryIDs) == 0 {
		return before + 1, err
	}
	// A recovery is usually selected without a time, so search for it without decoding the history.
	next, stop := iter.Pull2(b.Log.ReadContaining(ctx, key, head, before+1, b.selection.RecoveryIDs...))
	defer stop()
	commit, err, _ := next()
	if commit == nil {
		return head.Seq + 1, err
	}
	return commit.First, nil
}

// tokensOf returns a function that says which token made an event of a commit. If the commit is the second half of a
// move between boards, only the first board knows.
func (b *bulkUndo) tokensOf(ctx context.Context, commit *eventlog.Commit) (func(seq uint64) string, error) {
	if b.selection.TokenID == "" || len(commit.Receipts) > 0 || commit.Imported() {
		return commit.TokenAt, nil
	}
	move := slices.IndexFunc(commit.Events, func(event *boardlogv1.Event) bool { return event.GetOtherHalf() != nil })
	link := commit.Events[move].GetOtherHalf()
	first, err := b.commitAt(ctx, link)
	if first == nil && (err == nil || aboutBoard(err)) {
		return commit.TokenAt, nil
	}
	return func(uint64) string { return first.TokenAt(link.GetSeq()) }, err
}

// undoAfter reverses the selected events after seq.
func (u *boardUndo) undoAfter(ctx context.Context, seq uint64) error {
	if u.busy {
		return nil // This board is waiting for the caller, and has already gone back further than that.
	}
	u.busy = true
	defer func() { u.busy = false }()
	for {
		if err := u.fill(); err != nil {
			return err
		}
		queued := len(u.queue)
		for len(u.queue) > 0 && u.plan.IsSettled(u.queue[0].GetSeq()) {
			u.queue = u.queue[1:]
		}
		if len(u.queue) < queued {
			continue
		}
		events := u.next(seq)
		if len(events) == 0 {
			return nil
		}
		if err := u.step(ctx, events); err != nil {
			return err
		}
	}
}

// fill reads older events into the queue.
func (u *boardUndo) fill() error {
	bytes := 0
	for _, event := range u.queue {
		if bytes += proto.Size(event); bytes >= queueBytes || u.plan.NeedsOwnStep(event) {
			return nil
		}
	}
	for bytes < queueBytes {
		commit, err, more := u.older()
		if !more || err != nil {
			return err
		}
		for _, event := range slices.Backward(commit.Events) {
			if event.GetSeq() >= u.plan.First() && u.plan.Look(event) {
				u.queue, bytes = append(u.queue, event), bytes+proto.Size(event)
			}
		}
		if err := u.keepAlive(); err != nil {
			return err
		}
	}
	return nil
}

// next returns the first events of the queue that are after seq, and that can share a step.
func (u *boardUndo) next(seq uint64) []*boardlogv1.Event {
	for i, event := range u.queue {
		switch {
		case event.GetSeq() <= seq:
			return u.queue[:i]
		case u.plan.NeedsOwnStep(event):
			return u.queue[:max(i, 1)]
		}
	}
	return u.queue
}

// step reverses the first of some events, as many as fit in a request, and reports that.
func (u *boardUndo) step(ctx context.Context, events []*boardlogv1.Event) error {
	otherID, half, err := u.otherSide(ctx, events[0])
	if err != nil {
		return err
	}
	step, message, err := u.decide(ctx, events, otherID, half)
	if reason := refusal.ReasonOf(err); len(events) == 1 && (reason == refusal.LastAdmin || reason == refusal.Invalid) {
		// The checks that need accounts have refused a change of access.
		step = board.Step{Taken: 1, Conflicts: []*boardlogv1.RecoveryConflict{{Event: events[0], Failure: refusal.Of(err).ToFailure()}}}
		message, err = u.conflictOnly(ctx, step.Conflicts[0])
	}
	if err != nil {
		return err
	}
	u.plan.Observe(step.Events)
	for _, conflict := range step.Conflicts {
		u.plan.Leave(conflict.GetEvent().GetSeq())
	}
	if half.Undo != nil {
		half.Undo.Observe(step.Other.Events)
		if len(step.Conflicts) > 0 {
			half.Undo.Leave(half.Event.GetSeq())
		}
	}
	message.Remaining = uint64(u.plan.Before(events[step.Taken-1].GetSeq()))
	u.queue = u.queue[step.Taken:]
	return u.report(message)
}

// otherSide prepares to undo a move between boards. What was done to the card after it arrived must be undone first,
// so this takes the other board back as far as the move.
func (u *boardUndo) otherSide(ctx context.Context, event *boardlogv1.Event) (string, board.Half, error) {
	link := event.GetOtherHalf()
	if link == nil {
		return "", board.Half{}, nil
	}
	if err := u.bulkUndo.undoAfter(ctx, link.GetBoardId(), max(link.GetSeq(), 1)); err != nil {
		return "", board.Half{}, err
	}
	otherID, half, err := u.halfOf(ctx, u.boardID, event)
	if other := u.open[otherID]; other != nil && err == nil {
		half.Undo, err = other.plan, other.catchUp(ctx)
	}
	return otherID, half, err
}

func (u *boardUndo) decide(
	ctx context.Context, events []*boardlogv1.Event, otherID string, half board.Half,
) (board.Step, *boardlogv1.RecoveryStep, error) {
	next := command.RecoveryStep{BoardID: u.boardID, OtherBoardID: otherID}
	if u.plan.NeedsOwnStep(events[0]) {
		next.Workspaces = command.WorkspacesIn(events[0])
	}
	for attempt := 0; ; attempt++ {
		if err := u.catchUp(ctx); err != nil {
			return board.Step{}, nil, err
		}
		next.Decide = func(state *board.State, request board.Request) (board.Step, error) {
			if state.Seq() != u.plan.Seen() && attempt < catchUps {
				return board.Step{Decision: board.Decision{Outcome: board.Outcome{State: state}}}, nil
			}
			return u.plan.Decide(state, request, events, half)
		}
		if step, message, err := u.apply(ctx, next); err != nil || step.Taken > 0 {
			return step, message, err
		}
	}
}

// catchUp shows the plan what has been written since it last saw the board. The first time, it writes the audit entry.
func (u *boardUndo) catchUp(ctx context.Context) error {
	if u.dryRun {
		return nil
	}
	key := eventlog.Board(u.boardID)
	view, err := u.Boards.Current(ctx, key)
	if err != nil {
		return err
	}
	for commit, err := range u.Log.ReadContaining(ctx, key, view.Head, u.plan.Seen()+1) {
		if err != nil {
			return err
		}
		u.plan.Observe(commit.Events)
	}
	if u.audited {
		return nil
	}
	u.audited = true
	return u.audit(ctx, auditlog.BoardBulkUndone, u.boardID, view.State, "ofActorId", u.request.GetActorId(),
		"ofTokenId", u.request.GetTokenId(), "ofRuleId", u.request.GetRuleId(), "ofRecoveryIds", strings.Join(u.selection.RecoveryIDs, " "))
}

// conflictOnly returns the message for a step that has one conflict, and no events.
func (u *boardUndo) conflictOnly(ctx context.Context, conflict *boardlogv1.RecoveryConflict) (*boardlogv1.RecoveryStep, error) {
	view, _, err := u.authorize(ctx, u.boardID, boardlogv1.Role_ROLE_VIEWER)
	if err != nil {
		return nil, err
	}
	conflict.Event = view.State.Blank(conflict.GetEvent())
	return &boardlogv1.RecoveryStep{
		BoardId: u.boardID, BoardName: view.State.Board().GetName(), Conflicts: []*boardlogv1.RecoveryConflict{conflict},
	}, nil
}
