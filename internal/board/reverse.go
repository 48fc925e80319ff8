package board

import (
	"bytes"
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/refusal"
)

// The fields that an undo doesn't treat as plain values.
const (
	rankField     protoreflect.Name = "rank"
	listField     protoreflect.Name = "list_id"
	editedAtField protoreflect.Name = "edited_at"
)

// reverse emits the event that undoes one event, leaving alone what is undone already.
func (u *undoing) reverse(event *boardlogv1.Event) error {
	cardID := event.GetCard().GetId()
	card := changeAt(event, api.CardKey(cardID))
	withCard := card != nil && (card.GetBefore() == nil || card.GetAfter() == nil)
	for _, change := range event.GetChanges() {
		if err := u.permitInverse(change, withCard); err != nil {
			return err
		}
	}
	if cardID != "" && event.GetOtherHalf() == nil {
		if err := u.checkNotMoved(cardID); err != nil {
			return err
		}
	}
	var changes []*boardlogv1.Change
	for _, change := range event.GetChanges() {
		restored, err := u.restored(event, change)
		if err != nil {
			return err
		}
		if current := u.state.Get(change.GetKey()); !proto.Equal(current, restored) {
			changes = append(changes, &boardlogv1.Change{Key: change.GetKey(), Before: current, After: restored})
		}
	}
	if err := u.checkWhole(event, changes); err != nil {
		return err
	}
	if err := u.settleRanks(changes); err != nil {
		return err
	}
	return u.emitEvent(&boardlogv1.Event{
		Type: oppositeOf(event.GetType()), Changes: changes, Housekeeping: event.GetHousekeeping(), UndoesSeq: event.GetSeq(),
	}, cardID)
}

// restored returns what a change's key holds once the change is undone.
func (u *undoing) restored(event *boardlogv1.Event, change *boardlogv1.Change) (*boardlogv1.Record, error) {
	key := change.GetKey()
	entry := u.state.Entry(key)
	before, after, current := unlessVoid(change.GetBefore()), unlessVoid(change.GetAfter()), entry.Record
	// A rank that only housekeeping has changed since is still the place that the event gave.
	if after != nil && entry.UnixMicro == event.GetTime().AsTime().UnixMicro() && hasOtherRank(current, after) {
		after = proto.CloneOf(after)
		setRank(after, rankOf(current))
		if rankOf(before) == rankOf(change.GetAfter()) && before.GetCard().GetListId() == after.GetCard().GetListId() {
			before = proto.CloneOf(before)
			setRank(before, rankOf(current))
		}
	}
	clashes := &update{current: current}
	switch {
	case proto.Equal(current, after) || proto.Equal(current, before):
		return before, nil
	case proto.Equal(before, after):
		return current, nil // Only text changed, and it has been redacted.
	case before == nil || after == nil || current == nil || kindOf(current) == "" || kindOf(current) == kindFieldValue:
		clashes.clash("", summary(after), summary(current), summary(before))
		return nil, clashes.err(key)
	}
	restored := proto.CloneOf(current)
	clashes.revertFields(contentOf(restored), contentOf(before), contentOf(after))
	clashes.revertUnknown(restored.ProtoReflect(), before.ProtoReflect(), after.ProtoReflect())
	return restored, clashes.err(key)
}

func hasOtherRank(current, after *boardlogv1.Record) bool {
	scope, rank := placeOf(after.GetKey(), current)
	oldScope, oldRank := placeOf(after.GetKey(), after)
	return scope != "" && scope == oldScope && rank != oldRank
}

func contentOf(record *boardlogv1.Record) protoreflect.Message {
	message := record.ProtoReflect()
	return message.Get(message.WhichOneof(recordValue)).Message()
}

// summary stands for a whole record in a conflict, where it is no more than one value.
func summary(record *boardlogv1.Record) string {
	return cmp.Or(record.GetDescription().GetText(), formatFieldValue(record.GetFieldValue()))
}

// revertFields sets the fields of current that went from before to after back to before.
func (u *update) revertFields(current, before, after protoreflect.Message) {
	fields := current.Descriptor().Fields()
	same := func(a, b protoreflect.Message, field protoreflect.FieldDescriptor) bool {
		return a.Has(field) == b.Has(field) && a.Get(field).Equal(b.Get(field))
	}
	differs := func(a, b protoreflect.Message, name protoreflect.Name) bool {
		return fields.ByName(name) != nil && !same(a, b, fields.ByName(name))
	}
	// A card's list and rank are one place: a rank means nothing in another list.
	moved := differs(before, after, listField) || differs(before, after, rankField)
	inOtherList := differs(current, after, listField)
	movedBack := inOtherList && !differs(current, before, listField)
	for i := range fields.Len() {
		field := fields.Get(i)
		name := field.Name()
		isPlace := name == listField || name == rankField
		switch {
		case isPlace && (!moved || movedBack), name == rankField && inOtherList:
		case !isPlace && same(before, after, field):
		case same(current, after, field):
			copyField(current, before, field)
		case same(current, before, field) && !differs(before, after, listField), !isPlace && same(current, before, field), name == editedAtField:
		case field.IsList() && field.Kind() == protoreflect.StringKind:
			revertSet(current.Mutable(field).List(), before.Get(field).List(), after.Get(field).List())
		default:
			u.clash(field.JSONName(), formatField(after, field), formatField(current, field), formatField(before, field))
		}
	}
	u.revertUnknown(current, before, after)
}

// revertUnknown treats the fields that this build doesn't know as one.
func (u *update) revertUnknown(current, before, after protoreflect.Message) {
	switch {
	case bytes.Equal(before.GetUnknown(), after.GetUnknown()), bytes.Equal(current.GetUnknown(), before.GetUnknown()):
	case bytes.Equal(current.GetUnknown(), after.GetUnknown()):
		current.SetUnknown(before.GetUnknown())
	default:
		u.clash("", "", "", "")
	}
}

func copyField(to, from protoreflect.Message, field protoreflect.FieldDescriptor) {
	if from.Has(field) {
		to.Set(field, from.Get(field))
	} else {
		to.Clear(field)
	}
}

// revertSet takes out the ids that were added and puts back those that were removed. Labels and
// assignees come and go one by one, so they never conflict.
func revertSet(current, before, after protoreflect.List) {
	was, became, is := stringsOf(before), stringsOf(after), stringsOf(current)
	is = slices.DeleteFunc(is, func(id string) bool { return slices.Contains(became, id) && !slices.Contains(was, id) })
	for _, id := range was {
		if !slices.Contains(became, id) {
			is = withID(is, id)
		}
	}
	current.Truncate(0)
	for _, id := range is {
		current.Append(protoreflect.ValueOfString(id))
	}
}

func stringsOf(list protoreflect.List) []string {
	values := make([]string, list.Len())
	for i := range values {
		values[i] = list.Get(i).String()
	}
	return values
}

func formatField(message protoreflect.Message, field protoreflect.FieldDescriptor) string {
	if definition, ok := message.Interface().(*boardlogv1.Field); ok && field.IsList() {
		return formatOptions(definition.GetOptions())
	}
	value := message.Get(field)
	if field.Enum() != nil {
		if known := field.Enum().Values().ByNumber(value.Enum()); known != nil {
			return string(known.Name())
		}
	}
	if field.Message() != nil && !field.IsList() {
		at, _ := value.Message().Interface().(*timestamppb.Timestamp)
		return formatDate(at)
	}
	return value.String()
}

// checkWhole refuses the changes that undo an event if they would leave a broken board, or take
// away something that was added since.
func (u *undoing) checkWhole(event *boardlogv1.Event, changes []*boardlogv1.Change) error {
	trial := u.state.Apply(&boardlogv1.Event{Changes: changes})
	for _, change := range changes {
		key := change.GetKey()
		if change.GetAfter() != nil {
			if holder := holderOf(change.GetAfter()); holder != "" && trial.Get(holder) == nil {
				return errHolderGone(key, holder)
			}
			if cardID := api.CardIDOf(key); cardID != "" && trial.Get(api.MovedCardKey(cardID)) != nil {
				return u.checkNotMoved(cardID)
			}
		} else if added := trial.firstIn(key); added != nil && kindAt(key) == kindList {
			return errListNotEmpty(key, added)
		} else if added != nil {
			later := &update{current: added}
			later.clash("", "", summary(added), "")
			return later.err(added.GetKey())
		}
	}
	// An item that changed checklists is two changes. Undoing one alone would lose or double it.
	if event.GetType() == api.EventItemMoved && len(changes) > 0 && len(changes) < len(event.GetChanges()) {
		return refusal.New(refusal.Conflict, "the item has been moved or deleted since")
	}
	return nil
}

func (u *undoing) requireHolder(record *boardlogv1.Record) error {
	if holder := holderOf(record); u.state.Get(holder) == nil {
		return errHolderGone(record.GetKey(), holder)
	}
	return nil
}

func errHolderGone(key, holder string) error {
	return refusal.New(refusal.NotUndoable, "%s cannot go back, since %s has been deleted; undo that first", describe(key), describe(holder))
}

// settleRanks keeps the records that return to a place from sharing a rank with one that came since.
func (u *undoing) settleRanks(changes []*boardlogv1.Change) error {
	if u.rewinding {
		return nil
	}
	for _, change := range changes {
		oldScope, oldRank := placeOf(change.GetKey(), change.GetBefore())
		if scope, rank := placeOf(change.GetKey(), change.GetAfter()); scope != "" && (scope != oldScope || rank != oldRank) {
			change.After = proto.CloneOf(change.GetAfter())
			if err := u.placeAgain(change.GetAfter()); err != nil {
				return err
			}
		}
	}
	// Making room may have given other ranks to records that the changes start from.
	for _, change := range changes {
		change.Before = u.state.Get(change.GetKey())
	}
	return nil
}
