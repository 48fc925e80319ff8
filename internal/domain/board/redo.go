package board

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/appdata"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// Redo plays an event of a board's history on a state that has gone another way, as in a backtest. The event sets
// the fields that it set then, and leaves the others as they are. It does nothing to a record that is gone, so the
// outcome may have no event.
func (s *State) Redo(event *boardlogv1.Event) Outcome {
	at := event.GetTime().AsTime()
	tx := newTransaction("", s, &Request{ID: event.GetRequestId(), Caller: Caller{ID: event.GetActorId()}, Now: at})
	var changes []*boardlogv1.Change
	added, removed := map[string]bool{}, map[string]bool{}
	for _, change := range event.GetChanges() {
		added[change.GetKey()] = change.GetBefore() == nil
	}
	for _, change := range event.GetChanges() {
		if change.GetAfter() == nil {
			changes = append(changes, tx.state.redoRemoval(change.GetKey(), removed)...)
			continue
		}
		record := redone(tx.state.Get(change.GetKey()), change)
		if holder := holderOf(record); record == nil || holder != "" && !added[holder] && tx.state.Get(holder) == nil {
			continue
		}
		if !event.GetHousekeeping() && !samePlace(change.GetBefore(), change.GetAfter()) {
			record = proto.CloneOf(record)
			_ = tx.placeAgain(record) // If there is no room, the record shares its rank, and sorts by id.
		}
		changes = append(changes, tx.state.putting(record)...)
	}
	if len(changes) > 0 || len(event.GetChanges()) == 0 {
		tx.write(&boardlogv1.Event{
			Type: event.GetType(), ActorId: event.GetActorId(), RequestId: event.GetRequestId(), Changes: changes,
			Housekeeping: event.GetHousekeeping(), UndoesSeq: event.GetUndoesSeq(), OtherHalf: event.GetOtherHalf(),
			Cause: event.GetCause(),
		}, at, event.GetCard().GetId())
		tx.lastEvent().RequestContinues = event.GetRequestContinues()
	}
	return tx.outcome()
}

// redoRemoval returns the changes that remove a record and those under it, except the keys in removed, to which it
// adds the others. A list that holds cards stays.
func (s *State) redoRemoval(key string, removed map[string]bool) []*boardlogv1.Change {
	if schema.KindAt(key) == kindList && s.firstIn(key) != nil {
		return nil
	}
	var changes []*boardlogv1.Change
	for _, change := range s.removing(key) {
		if !removed[change.GetKey()] {
			removed[change.GetKey()] = true
			changes = append(changes, change)
		}
	}
	return changes
}

// redone returns the record that a change makes of the current one, or nil if there is none to change.
func redone(current *boardlogv1.Record, change *boardlogv1.Change) *boardlogv1.Record {
	before, after := change.GetBefore(), change.GetAfter()
	switch {
	case before == nil || proto.Equal(current, before):
		return after
	case current == nil:
		return nil
	case isOneValue(schema.KindOf(current)):
		return after
	}
	record := proto.CloneOf(current)
	if data := record.GetData(); data != nil {
		data.Value, _ = appdata.Merge(before.GetData().GetValue(), data.GetValue(), after.GetData().GetValue())
		data.AuthorId = after.GetData().GetAuthorId()
		return record
	}
	is, was, became := schema.Body(record), schema.Body(before), schema.Body(after)
	fields := is.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case sameField(was, became, field):
		case field.IsList() && field.Kind() == protoreflect.StringKind:
			revertSet(is.Mutable(field).List(), became.Get(field).List(), was.Get(field).List())
		default:
			copyField(is, became, field)
		}
	}
	return record
}
