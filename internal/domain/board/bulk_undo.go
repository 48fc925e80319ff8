package board

import (
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// NeedsOwnStep reports whether an event must be passed to Decide by itself. A move needs a second board, and a change
// of access can be refused after the decision.
func (b *BulkUndo) NeedsOwnStep(event *boardlogv1.Event) bool {
	return event.GetOtherHalf() != nil || b.selection.WithAccess && changesAccess(event)
}

func changesAccess(event *boardlogv1.Event) bool {
	return slices.ContainsFunc(event.GetChanges(), func(change *boardlogv1.Change) bool {
		before, after := change.GetBefore().GetBoard(), change.GetAfter().GetBoard()
		return schema.KindAt(change.GetKey()) == kindMember ||
			before.GetVisibility() != after.GetVisibility() || before.GetWorkspaceId() != after.GetWorkspaceId()
	})
}

// Decide reverses as many of the events as fit in one request. They are newest first. Each is reversed whole, or
// becomes a conflict. half is for an event that moves a card between boards. Decide does not change the plan.
func (b *BulkUndo) Decide(state *State, request Request, events []*boardlogv1.Event, half Half) (Step, error) {
	s, err := startStep(state, request, editor)
	if err != nil {
		return Step{}, err
	}
	for _, event := range events {
		if s.isFull() {
			break
		}
		event = state.Blank(event)
		latest := len(s.step.Conflicts) == 0 && b.isLatest(event.GetSeq(), state)
		err := s.try(func() error { return b.reverse(s, event, half, latest) })
		if s.waitsForNextStep(err) {
			break
		}
		if err != nil && !event.GetHousekeeping() {
			s.addConflict(&boardlogv1.RecoveryConflict{Event: event}, err)
		}
		s.step.Taken++
	}
	return s.finish(), nil
}

// reverse undoes one event. latest is true if that returns the board to the state before the event.
func (b *BulkUndo) reverse(s *stepping, event *boardlogv1.Event, half Half, latest bool) error {
	if b.settled[event.GetSeq()] || event.GetHousekeeping() && !latest {
		return nil
	}
	here, err := s.startUndo([]*boardlogv1.Event{event})
	if err != nil {
		return err
	}
	if changesAccess(event) && !b.selection.WithAccess {
		return refusal.New(refusal.NotUndoable, "it changed who has access, which a bulk undo reverses only on request")
	}
	here.rewinding, here.moderation, here.kept = latest, b.moderation, b.kept
	if event.GetOtherHalf() == nil {
		return s.withTitles(here.reverse(event), event)
	}
	other, err := s.otherOf(event, half)
	if err != nil {
		return err
	}
	otherEvent := other.state.Blank(half.Event)
	there, err := other.startUndo([]*boardlogv1.Event{otherEvent})
	if err != nil {
		return err
	}
	there.rewinding = there.rewinding || half.Undo != nil && half.Undo.isLatest(otherEvent.GetSeq(), other.state)
	return s.withTitles(undoMove(here, there, event, otherEvent), event)
}
