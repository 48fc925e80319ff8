package cards

import (
	"cmp"
	"slices"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/projections"
)

// fields returns a card's custom fields in the board's order, and the keys that find them.
func fields(state projections.State, cardID string) (fields []documents.Field, keys []string) {
	definition := func(fieldID string) *boardlogv1.Field { return state.Get(api.FieldKey(fieldID)).GetField() }
	for record := range state.WithPrefix(api.FieldValueKey(cardID, "")) {
		id, value := api.IDOf(record.GetKey()), record.GetFieldValue()
		if field, ok := resolve(id, definition(id), value); ok {
			fields = append(fields, field)
			keys = append(keys, documents.FieldKey(id, nil), documents.FieldKey(id, value))
		}
	}
	slices.SortStableFunc(fields, func(a, b documents.Field) int {
		return cmp.Compare(definition(a.ID).GetRank(), definition(b.ID).GetRank())
	})
	return fields, keys
}

// resolve joins a value to its definition. It reports false if the field or the option has been
// deleted, or if the field's id now names one of another type.
func resolve(id string, definition *boardlogv1.Field, value *boardlogv1.FieldValue) (documents.Field, bool) {
	field := documents.Field{ID: id, Name: definition.GetName()}
	var fits boardlogv1.FieldType
	switch value := value.GetValue().(type) {
	case *boardlogv1.FieldValue_Text:
		field.Text, fits = &value.Text, boardlogv1.FieldType_FIELD_TYPE_TEXT
	case *boardlogv1.FieldValue_Number:
		field.Number, fits = &value.Number, boardlogv1.FieldType_FIELD_TYPE_NUMBER
	case *boardlogv1.FieldValue_Date:
		field.Date, fits = new(value.Date.AsTime()), boardlogv1.FieldType_FIELD_TYPE_DATE
	case *boardlogv1.FieldValue_Checked:
		field.Checked, fits = &value.Checked, boardlogv1.FieldType_FIELD_TYPE_CHECKBOX
	case *boardlogv1.FieldValue_OptionId:
		for _, option := range definition.GetOptions() {
			if option.GetId() == value.OptionId {
				field.Option = &documents.Option{ID: option.GetId(), Name: option.GetName(), Color: option.GetColor()}
				fits = boardlogv1.FieldType_FIELD_TYPE_CHOICE
			}
		}
	}
	return field, fits != boardlogv1.FieldType_FIELD_TYPE_UNSPECIFIED && fits == definition.GetType()
}
