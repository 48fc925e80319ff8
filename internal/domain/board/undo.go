package board

import (
	"cmp"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// undoing is the undo of a request's events on one board.
type undoing struct {
	*transaction
	// pending are the events still to undo, oldest first.
	pending []*boardlogv1.Event
	// held is the caller's role when the undo began, which may itself change that role.
	held       boardlogv1.Role
	moderation Moderation
}

func (tx *transaction) startUndo(events []*boardlogv1.Event) (*undoing, error) {
	for _, event := range events {
		if reason := whyFinal(event); reason != "" {
			return nil, refusal.New(refusal.NotUndoable, "%s cannot be undone", reason)
		}
	}
	if len(events) == 0 {
		return nil, refusal.New(refusal.NotFound, "there is no such request to undo")
	}
	tx.rewinding = events[len(events)-1].GetSeq() == tx.state.seq
	return &undoing{transaction: tx, pending: events, held: tx.role(), moderation: tx.request.Moderation[tx.id]}, nil
}

func whyFinal(event *boardlogv1.Event) string {
	if event.GetType() == api.EventBoardImported || event.GetType() == api.EventBoardCopied {
		return "the import or copy that made a board"
	}
	for _, change := range event.GetChanges() {
		if change.GetKey() == api.BoardKey && change.GetBefore() == nil {
			return "the request that created a board"
		}
		if change.GetAfter().GetRedaction() != nil {
			return "a request that redacts"
		}
	}
	return ""
}

// undo reverses a request's events, newest first. If it moved cards between two boards, both are
// walked in step from one move to the move before.
func (tx *transaction) undo(*boardlogv1.Undo) error {
	undone := tx.request.Undone[tx.commandIndex]
	here, err := tx.startUndo(undone.Events)
	if err != nil {
		return err
	}
	defer func() { tx.rewinding = false }()
	half, err := here.untilMove()
	if half == nil || err != nil {
		return err
	}
	other, err := tx.otherBoard(half.GetOtherHalf().GetBoardId())
	if err != nil {
		return err
	}
	if err := other.require(editor); err != nil {
		return err
	}
	there, err := other.startUndo(undone.OtherEvents)
	if err != nil {
		return err
	}
	defer func() { other.rewinding = false }()
	for {
		otherHalf, err := there.untilMove()
		if half == nil || err != nil {
			return err
		}
		if err := undoMove(here, there, half, otherHalf); err != nil {
			return err
		}
		if half, err = here.untilMove(); err != nil {
			return err
		}
	}
}

// untilMove undoes pending events up to the next half of a move between boards, which it takes
// and returns. It returns nil when none are left.
func (u *undoing) untilMove() (*boardlogv1.Event, error) {
	for len(u.pending) > 0 {
		event := u.pending[len(u.pending)-1]
		u.pending = u.pending[:len(u.pending)-1]
		if event.GetOtherHalf() != nil {
			return event, nil
		}
		// Old ranks are in order only among the neighbours that they had.
		if event.GetHousekeeping() && !u.rewinding {
			continue
		}
		if err := u.reverse(event); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// undoMove takes a card back to the board that it left. If neither board has changed since, both
// return to exactly what they were. Otherwise the card goes back as it is now, with later edits.
func undoMove(a, b *undoing, halfA, halfB *boardlogv1.Event) error {
	if halfA.GetType() == api.EventCardMovedIn {
		a, b, halfA, halfB = b, a, halfB, halfA
	}
	origin, destination, out, in := a, b, halfA, halfB
	cardID := out.GetCard().GetId()
	left, arrived := changeAt(out, api.CardKey(cardID)).GetBefore(), changeAt(in, api.CardKey(cardID)).GetAfter()
	if left == nil || arrived == nil || !linksTo(out, destination.id, in) || !linksTo(in, origin.id, out) {
		return refusal.New(refusal.NotUndoable, "this move was made between other boards, before an import, and cannot be undone")
	}
	if err := origin.permitContent(editor); err != nil {
		return err
	}
	if err := destination.permitContent(editor); err != nil {
		return err
	}
	if origin.rewinding && destination.rewinding {
		seqs := [2]uint64{origin.state.seq, destination.state.seq}
		if err := destination.reverse(in); err != nil {
			return err
		}
		if err := origin.reverse(out); err != nil {
			return err
		}
		if origin.state.seq > seqs[0] && destination.state.seq > seqs[1] {
			linkHalves(origin.transaction, destination.transaction)
		}
		return nil
	}
	if destination.state.card(cardID) == nil && origin.state.card(cardID) != nil {
		return nil
	}
	current, err := destination.find(arrived.GetKey())
	if err != nil {
		return err
	}
	if listID := current.GetCard().GetListId(); listID != arrived.GetCard().GetListId() {
		moved := &update{current: current}
		moved.clash("listId", arrived.GetCard().GetListId(), listID, left.GetCard().GetListId())
		return moved.err(current.GetKey())
	}
	if err := origin.requireHolder(left); err != nil {
		return err
	}
	if err := destination.handOver(origin.transaction, cardID, left.GetCard().GetListId(), func(card *boardlogv1.Record) error {
		schema.SetRank(card, rankOf(left))
		return origin.placeAgain(card)
	}); err != nil {
		return err
	}
	origin.lastEvent().UndoesSeq, destination.lastEvent().UndoesSeq = out.GetSeq(), in.GetSeq()
	return nil
}

func linksTo(half *boardlogv1.Event, boardID string, other *boardlogv1.Event) bool {
	return half.GetOtherHalf().GetBoardId() == boardID && half.GetOtherHalf().GetSeq() == other.GetSeq()
}

func changeAt(event *boardlogv1.Event, key string) *boardlogv1.Change {
	for _, change := range event.GetChanges() {
		if change.GetKey() == key {
			return change
		}
	}
	return nil
}

// permitInverse checks what the command that reverses a change would need. A comment that comes
// or goes with its card needs only what the card does.
func (u *undoing) permitInverse(change *boardlogv1.Change, withCard bool) error {
	key, before, after := change.GetKey(), change.GetBefore(), change.GetAfter()
	switch what := schema.KindAt(key); {
	case what == kindBoard:
		if err := requireRole(u.held, admin); err != nil || before.GetBoard().GetWorkspaceId() == after.GetBoard().GetWorkspaceId() {
			return err
		}
		return u.requireMayTransfer(before.GetBoard().GetWorkspaceId())
	case what == kindMember:
		leaves := before == nil && key == api.MemberKey(u.caller().ID)
		return requireRole(u.held, choose(leaves, viewer, admin))
	case what == kindComment && before != nil && after != nil:
		if err := u.permitContent(commenter); err != nil {
			return err
		}
		return u.requireAuthor(after.GetComment())
	case what == kindComment && !withCard:
		if err := u.permitContent(commenter); err != nil {
			return err
		}
		return u.requireAuthorOrAdmin(cmp.Or(before, after).GetComment(), u.held)
	case what == "" && api.CardIDOf(key) == "":
		return u.permitContent(admin) // This build cannot tell what the record governs.
	default:
		return u.permitContent(editor)
	}
}

func (u *undoing) permitContent(need boardlogv1.Role) error {
	if err := requireRole(u.held, need); err != nil {
		return err
	}
	return u.requireOpen()
}
