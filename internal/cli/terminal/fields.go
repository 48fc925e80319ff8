package terminal

import (
	"cmp"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

const none = "none"

// fieldChange is one field of a record, before and after, as text.
type fieldChange struct{ name, before, after string }

func (c fieldChange) String() string {
	if c.name == "rank" {
		return "order changed"
	}
	return c.name + ": " + c.before + " → " + c.after
}

// fieldChanges returns the fields of a record that a change modified. It uses protobuf reflection, so a new
// field needs no code here.
func (n Names) fieldChanges(change *boardlogv1.Change) []fieldChange {
	if recordOf(change).GetFieldValue() != nil {
		return []fieldChange{{"value", n.fieldValue(change.GetBefore()), n.fieldValue(change.GetAfter())}}
	}
	if change.GetBefore().GetData() != nil && change.GetAfter().GetData() != nil {
		return dataChanges(change.GetBefore().GetData().GetValue(), change.GetAfter().GetData().GetValue())
	}
	before, after := content(change.GetBefore()), content(change.GetAfter())
	if before == nil || after == nil || before.Descriptor() != after.Descriptor() {
		return nil
	}
	var changes []fieldChange
	fields := after.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if date := schema.DateFieldOf(field); date != "" {
			was, is := date.Get(before.Interface()), date.Get(after.Interface())
			if string(field.Name()) == string(date) && !was.Equal(is) {
				changes = append(changes, fieldChange{string(date), n.date(was), n.date(is)})
			}
			continue
		}
		if field.Name() == "edited_at" || before.Get(field).Equal(after.Get(field)) {
			continue
		}
		name := strings.NewReplacer("_ids", "s", "_id", "", "_", " ").Replace(string(field.Name()))
		changes = append(changes, fieldChange{name, n.field(before, field), n.field(after, field)})
	}
	return changes
}

func (n Names) date(date schema.Date) string { return cmp.Or(date.Day, Time(date.At, n.Zone), none) }

// content returns the message inside a record, or nil if there is none of a known kind.
func content(record *boardlogv1.Record) protoreflect.Message {
	message := record.ProtoReflect()
	kind := message.WhichOneof(message.Descriptor().Oneofs().ByName("value"))
	if kind == nil {
		return nil
	}
	return message.Get(kind).Message()
}

func (n Names) field(message protoreflect.Message, field protoreflect.FieldDescriptor) string {
	if !message.Has(field) && field.Kind() != protoreflect.BoolKind {
		return none
	}
	if !field.IsList() {
		return n.value(field, message.Get(field))
	}
	list := message.Get(field).List()
	values := make([]string, list.Len())
	for i := range values {
		values[i] = n.value(field, list.Get(i))
	}
	return "[" + Fit(strings.Join(values, ", "), 2*quoteWidth) + "]"
}

func (n Names) value(field protoreflect.FieldDescriptor, value protoreflect.Value) string {
	switch field.Name() {
	case "list_id":
		return n.name(api.ListKey(value.String()))
	case "label_ids":
		return n.name(api.LabelKey(value.String()))
	case "assignee_id", "assignee_ids", "author_id", "creator_id":
		return n.Person(value.String())
	}
	switch typed := value.Interface().(type) {
	case string:
		return Quote(typed)
	case bool:
		return yesOrNo(typed)
	case protoreflect.EnumNumber:
		if known := field.Enum().Values().ByNumber(typed); known != nil {
			return lastWord(string(known.Name()))
		}
	case protoreflect.Message:
		switch message := typed.Interface().(type) {
		case *timestamppb.Timestamp:
			return Time(message, n.Zone)
		case *structpb.Value:
			return jsonValue(message)
		case *boardlogv1.FieldOption:
			return Clean(message.GetName())
		}
		return "…"
	}
	return value.String()
}

// fieldValue shows a card's value for a custom field.
func (n Names) fieldValue(record *boardlogv1.Record) string {
	switch value := record.GetFieldValue().GetValue().(type) {
	case *boardlogv1.FieldValue_Text:
		return Quote(value.Text)
	case *boardlogv1.FieldValue_Number:
		return strconv.FormatFloat(value.Number, 'g', 15, 64)
	case *boardlogv1.FieldValue_Date:
		return Time(value.Date, n.Zone)
	case *boardlogv1.FieldValue_Checked:
		return yesOrNo(value.Checked)
	case *boardlogv1.FieldValue_OptionId:
		var name string
		for _, option := range n.Record(api.FieldKey(api.IDOf(record.GetKey()))).GetField().GetOptions() {
			if option.GetId() == value.OptionId {
				name = option.GetName()
			}
		}
		return Quote(cmp.Or(name, value.OptionId))
	}
	return none
}

func yesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}
