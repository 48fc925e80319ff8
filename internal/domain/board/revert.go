package board

import (
	"bytes"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// revert returns a copy of the current record with the change from before to after undone, field
// by field. It records a conflict for each changed field whose current value matches neither
// before nor after. It uses reflection, so undo works for a new field without new code.
func (u *update) revert(before, after *boardlogv1.Record) *boardlogv1.Record {
	restored := proto.CloneOf(u.current)
	u.revertPlace(restored, before, after)
	is, was, became := schema.Body(restored), schema.Body(before), schema.Body(after)
	fields := is.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case field.Name() == "rank" || field.Name() == "list_id" || schema.DateFieldOf(field) != "":
		case sameField(was, became, field) || sameField(is, was, field):
		case sameField(is, became, field):
			copyField(is, was, field)
		case field.Name() == "edited_at": // It changes with the text, so it is no conflict by itself.
		case field.IsList() && field.Kind() == protoreflect.StringKind:
			revertSet(is.Mutable(field).List(), was.Get(field).List(), became.Get(field).List())
		default:
			u.clash(field.JSONName(), formatField(became, field), formatField(is, field), formatField(was, field))
		}
	}
	u.revertDates(is.Interface(), was.Interface(), became.Interface())
	u.revertUnknown(is, was, became)
	u.revertUnknown(restored.ProtoReflect(), before.ProtoReflect(), after.ProtoReflect())
	return restored
}

// revertPlace undoes a move. A card's list and rank count as one field, because a rank is valid only in its list.
func (u *update) revertPlace(restored, before, after *boardlogv1.Record) {
	listOf := func(record *boardlogv1.Record) string { return record.GetCard().GetListId() }
	switch {
	case samePlace(before, after) || samePlace(restored, before):
	case samePlace(restored, after):
		schema.SetRank(restored, rankOf(before))
		if card := restored.GetCard(); card != nil {
			card.ListId = listOf(before)
		}
	case listOf(restored) == listOf(after):
		u.clash("rank", rankOf(after), rankOf(restored), rankOf(before))
	case listOf(restored) != listOf(before):
		u.clash("listId", listOf(after), listOf(restored), listOf(before))
	}
}

func sameField(a, b protoreflect.Message, field protoreflect.FieldDescriptor) bool {
	return a.Has(field) == b.Has(field) && a.Get(field).Equal(b.Get(field))
}

// revertUnknown undoes a change to the fields that this build doesn't know. It treats them all as one value.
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

// revertSet removes the ids that a change added, and restores the ids that it removed. Labels and
// assignees are added and removed one at a time, so they never conflict.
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
