package board

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// A single undo returns a moved card as it is now, and matches its labels and fields by name. A bulk undo must then
// reverse the earlier edits of that card, so it needs the card to come back exactly as it left, where it can.

// isAsArrived reports whether a card is as the event that brought it left it, apart from its rank.
func (s *State) isAsArrived(in *boardlogv1.Event) bool {
	key := api.CardKey(in.GetCard().GetId())
	if s.touchesRedacted(in) {
		return false // The other board's history may still have the text.
	}
	arrived := 0
	for _, change := range in.GetChanges() {
		if api.CardIDOf(change.GetKey()) == "" {
			continue
		}
		record := proto.CloneOf(change.GetAfter())
		if change.GetKey() == key {
			schema.SetRank(record, rankOf(s.Get(key)))
		}
		if !proto.Equal(record, s.Get(change.GetKey())) {
			return false
		}
		arrived++
	}
	return arrived == len(s.tree(key))
}

// returnAsLeft moves a card back with the records that it had before the move. It also removes the labels and fields
// that the move created, unless they have been changed or used since. It leaves a note of the move only where
// there was one before.
func returnAsLeft(origin, destination *transaction, out, in *boardlogv1.Event) error {
	cardID := out.GetCard().GetId()
	records := removedTree(out, api.CardKey(cardID))
	if err := origin.placeAgain(records[0]); err != nil {
		return err
	}
	for _, change := range out.GetChanges() {
		if isDefinition(change.GetBefore()) && change.GetAfter() == nil && origin.state.Get(change.GetKey()) == nil {
			records = append(records, change.GetBefore())
		}
	}
	var more []*boardlogv1.Change
	for _, change := range in.GetChanges() {
		created := change.GetAfter()
		if change.GetBefore() == nil && isDefinition(created) && proto.Equal(created, destination.state.Get(change.GetKey())) &&
			!destination.state.usedBesides(cardID, created) {
			more = append(more, destination.state.removing(change.GetKey())...)
		}
		if change.GetBefore().GetMovedCard() != nil {
			more = append(more, destination.state.putting(change.GetBefore())...)
		}
	}
	return destination.transfer(origin, cardID, records, more)
}

func isDefinition(record *boardlogv1.Record) bool {
	return record.GetLabel() != nil || record.GetField() != nil
}

// usedBesides reports whether any card but one has a label, or a value for a field. It reads every card.
func (s *State) usedBesides(cardID string, definition *boardlogv1.Record) bool {
	id := api.IDOf(definition.GetKey())
	for record := range s.WithPrefix(api.CardKey("")) {
		uses := definition.GetLabel() != nil && slices.Contains(record.GetCard().GetLabelIds(), id) ||
			definition.GetField() != nil && record.GetFieldValue() != nil && api.IDOf(record.GetKey()) == id
		if uses && api.CardIDOf(record.GetKey()) != cardID {
			return true
		}
	}
	return false
}
