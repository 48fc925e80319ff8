package board

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

func (tx *transaction) createField(command *boardlogv1.CreateField) error {
	key, err := tx.claim(api.FieldKey(""), command.GetFieldId())
	if err != nil {
		return err
	}
	if err := required("name", &command.Name); err != nil {
		return err
	}
	if command.GetType() == boardlogv1.FieldType_FIELD_TYPE_UNSPECIFIED {
		return invalid("type is missing; give one such as %s", boardlogv1.FieldType_FIELD_TYPE_TEXT)
	}
	field := &boardlogv1.Field{Name: command.GetName(), Type: command.GetType()}
	if err := tx.setOptions(field, command.GetOptions()); err != nil {
		return err
	}
	return tx.putAt(api.EventFieldCreated, &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Field{Field: field}},
		placement{command.GetAfterFieldId(), command.GetBeforeFieldId(), command.GetFirst()})
}

// setOptions replaces a custom field's options. An existing option keeps any data that this build doesn't know.
func (tx *transaction) setOptions(field *boardlogv1.Field, wanted []*boardlogv1.FieldOption) error {
	if len(wanted) > 0 && field.GetType() != boardlogv1.FieldType_FIELD_TYPE_CHOICE {
		return invalid("only a field of type %s has options", boardlogv1.FieldType_FIELD_TYPE_CHOICE)
	}
	if err := limits.FieldOptions.Check(len(wanted)); err != nil {
		return err
	}
	options := make([]*boardlogv1.FieldOption, len(wanted))
	for i, want := range wanted {
		if err := required("an option's name", new(want.GetName())); err != nil {
			return err
		}
		option := proto.CloneOf(cmp.Or(optionOf(field, want.GetId()), want))
		option.Name, option.Color = want.GetName(), want.GetColor()
		if option.GetId() == "" {
			option.Id = tx.request.NewID()
		}
		options[i] = option
	}
	field.Options = options
	return nil
}

func optionOf(field *boardlogv1.Field, optionID string) *boardlogv1.FieldOption {
	for _, option := range field.GetOptions() {
		if option.GetId() == optionID {
			return option
		}
	}
	return nil
}

func sameOptions(a, b []*boardlogv1.FieldOption) bool {
	return slices.EqualFunc(a, b, func(a, b *boardlogv1.FieldOption) bool {
		return a.GetId() == b.GetId() && a.GetName() == b.GetName() && a.GetColor() == b.GetColor()
	})
}

func (tx *transaction) updateField(command *boardlogv1.UpdateField) error {
	u, record, err := tx.startUpdate(api.FieldKey(command.GetFieldId()))
	if err != nil {
		return err
	}
	if err := required("name", command.Name); err != nil {
		return err
	}
	field, base := record.GetField(), orEmpty(command.GetBase())
	set(u, "name", &field.Name, command.Name, base.Name)
	if command.GetOptions() != nil {
		current, believed, proposed := field.GetOptions(), base.GetOptions().GetOptions(), command.GetOptions().GetOptions()
		if base.GetOptions() != nil && !sameOptions(current, believed) && !sameOptions(current, proposed) {
			u.clash("options", formatOptions(believed), formatOptions(current), formatOptions(proposed))
		}
		if err := tx.setOptions(field, proposed); err != nil {
			return err
		}
	}
	return tx.finish(u, api.EventFieldUpdated, record)
}

func (tx *transaction) moveField(command *boardlogv1.MoveField) error {
	return tx.move(api.EventFieldMoved, api.FieldKey(command.GetFieldId()),
		placement{command.GetAfterFieldId(), command.GetBeforeFieldId(), command.GetFirst()})
}

func (tx *transaction) deleteField(command *boardlogv1.DeleteField) error {
	return tx.remove(api.EventFieldDeleted, api.FieldKey(command.GetFieldId()))
}

func (tx *transaction) setFieldValue(command *boardlogv1.SetFieldValue) error {
	cardID, proposed := command.GetCardId(), command.GetValue()
	if _, err := tx.find(api.CardKey(cardID)); err != nil {
		return err
	}
	key := api.FieldValueKey(cardID, command.GetFieldId())
	u := &update{current: tx.state.Get(key)}
	definition, missing := tx.find(api.FieldKey(command.GetFieldId()))
	current := u.current.GetFieldValue()
	if !fits(current, definition.GetField()) {
		current = nil // Readers ignore a value that doesn't fit its field, so the caller saw no value.
	}
	base := command.GetBase().GetValue()
	if command.GetBase() != nil && !sameValue(current, base) && !sameValue(u.current.GetFieldValue(), base) && !sameValue(current, proposed) {
		u.clash("value", formatFieldValue(base), formatFieldValue(current), formatFieldValue(proposed))
		return u.err(key)
	}
	switch {
	case proposed.GetValue() == nil && (missing == nil || u.current != nil):
		return tx.emit(api.EventCardFieldSet, cardID, tx.state.removing(key))
	case missing != nil:
		return missing
	case !fits(proposed, definition.GetField()):
		return refusal.New(refusal.Invalid, "field %q is of type %s, and the value is of another type or not one of its options",
			command.GetFieldId(), definition.GetField().GetType()).WithCurrent(definition)
	}
	record := &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_FieldValue{FieldValue: new(boardlogv1.FieldValue)}}
	if u.current != nil {
		record = proto.CloneOf(u.current)
	}
	record.GetFieldValue().Value = proposed.GetValue()
	return tx.put(api.EventCardFieldSet, record)
}

func sameValue(a, b *boardlogv1.FieldValue) bool {
	return proto.Equal(&boardlogv1.FieldValue{Value: a.GetValue()}, &boardlogv1.FieldValue{Value: b.GetValue()})
}

// fits reports whether a value is one that a field can hold.
func fits(value *boardlogv1.FieldValue, field *boardlogv1.Field) bool {
	switch value := value.GetValue().(type) {
	case *boardlogv1.FieldValue_Text:
		return field.GetType() == boardlogv1.FieldType_FIELD_TYPE_TEXT
	case *boardlogv1.FieldValue_Number:
		return field.GetType() == boardlogv1.FieldType_FIELD_TYPE_NUMBER
	case *boardlogv1.FieldValue_Date:
		return field.GetType() == boardlogv1.FieldType_FIELD_TYPE_DATE
	case *boardlogv1.FieldValue_Checked:
		return field.GetType() == boardlogv1.FieldType_FIELD_TYPE_CHECKBOX
	case *boardlogv1.FieldValue_OptionId:
		return optionOf(field, value.OptionId) != nil
	}
	return false
}
