package board

import (
	"cmp"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// undoing is an undo in progress on one board.
type undoing struct {
	*transaction
	// pending are the events still to undo, oldest first.
	pending []*boardlogv1.Event
	// held is the caller's role at the start of the undo. It is saved because the undo may change that role.
	held       boardlogv1.Role
	moderation Moderation
	// kept is set in a bulk undo.
	kept keptEdits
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
	if event.GetType() == api.EventRuleFailed {
		return "a rule's failure"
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

// undo reverses a request's events, newest first. If the request moved cards between two boards,
// it undoes each board's events back to the latest move, then undoes that move, and repeats.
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
	if half.GetOtherHalf().GetBoardId() == tx.id {
		return importedMove()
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
			return tx.withTitles(err, half)
		}
		if half, err = here.untilMove(); err != nil {
			return err
		}
	}
}

// untilMove undoes pending events until it reaches this board's event of a move between boards. It
// removes that event from pending and returns it, not yet undone. It returns nil when no events are left.
func (u *undoing) untilMove() (*boardlogv1.Event, error) {
	for len(u.pending) > 0 {
		event := u.pending[len(u.pending)-1]
		u.pending = u.pending[:len(u.pending)-1]
		if event.GetOtherHalf() != nil {
			return event, nil
		}
		// Skip housekeeping if the board has changed since: the old ranks may no longer be in the right order.
		if event.GetHousekeeping() && !u.rewinding {
			continue
		}
		if err := u.reverse(event); err != nil {
			return nil, u.withTitles(err, event)
		}
	}
	return nil, nil
}

// undoMove returns a card to the board that it left. If neither board has changed since, both are
// restored exactly. Otherwise the card goes back in its current form, including later edits.
func undoMove(a, b *undoing, halfA, halfB *boardlogv1.Event) error {
	if halfA.GetType() == api.EventCardMovedIn {
		a, b, halfA, halfB = b, a, halfB, halfA
	}
	origin, destination, out, in := a, b, halfA, halfB
	cardID := out.GetCard().GetId()
	left, arrived := changeAt(out, api.CardKey(cardID)).GetBefore(), changeAt(in, api.CardKey(cardID)).GetAfter()
	if left == nil || arrived == nil || !linksTo(out, destination.id, in) || !linksTo(in, origin.id, out) {
		return importedMove()
	}
	if err := origin.permitContent(editor); err != nil {
		return err
	}
	if err := destination.permitContent(editor); err != nil {
		return err
	}
	if err := origin.caller().RequireMayTakeOut(destination.state, origin.state.Board().GetWorkspaceId()); err != nil {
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
	if origin.recovering && origin.state.card(cardID) == nil && destination.state.isAsArrived(in) {
		err = returnAsLeft(origin.transaction, destination.transaction, out, in)
	} else {
		err = destination.handOver(origin.transaction, cardID, left.GetCard().GetListId(), func(card *boardlogv1.Record) error {
			schema.SetRank(card, rankOf(left))
			return origin.placeAgain(card)
		})
	}
	if err != nil {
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

// permitInverse checks that the caller could make the opposite change with an ordinary command. A
// comment that is restored or removed together with its card needs only the role that the card needs.
func (u *undoing) permitInverse(event *boardlogv1.Event, change *boardlogv1.Change, withCard bool) error {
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
	case what == kindComment && u.held == admin && (u.recovering || api.RecoveryOf(event.GetRequestId()) != ""):
		return u.requireOpen() // A recovery may give a comment the words that its author gave it before.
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
	case what == kindData && !withCard:
		return u.permitDataInverse(change)
	case what == kindNamespace:
		return u.permitContent(admin)
	case what == "" && api.CardIDOf(key) == "":
		return u.permitContent(admin) // The record is of an unknown kind, so it might control access.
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

func importedMove() error {
	return refusal.New(refusal.NotUndoable, "this move was made between other boards, before an import, and cannot be undone")
}
