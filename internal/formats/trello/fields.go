package trello

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
)

var fieldTypes = map[string]boardlogv1.FieldType{
	"text":     boardlogv1.FieldType_FIELD_TYPE_TEXT,
	"number":   boardlogv1.FieldType_FIELD_TYPE_NUMBER,
	"date":     boardlogv1.FieldType_FIELD_TYPE_DATE,
	"checkbox": boardlogv1.FieldType_FIELD_TYPE_CHECKBOX,
	"list":     boardlogv1.FieldType_FIELD_TYPE_CHOICE,
}

// field is a custom field. options maps Trello's option ids to boardlog's.
type field struct {
	shared
	fieldType boardlogv1.FieldType
	options   map[string]string
}

func (c *conversion) planFields() {
	for i, rank := range ranked(c.file.CustomFields, func(f *customField) number { return f.Pos }) {
		source := &c.file.CustomFields[i]
		fieldType, known := fieldTypes[source.Type]
		if !known {
			c.notes.Add(noteFieldType, 1, source.Name)
			continue
		}
		key, ok := c.claim(api.FieldKey(""), source.ID, source.Name)
		if !ok {
			continue
		}
		added := &field{fieldType: fieldType, options: map[string]string{}}
		definition := &boardlogv1.Field{Name: c.name(source.Name), Type: fieldType, Rank: rank}
		if fieldType == boardlogv1.FieldType_FIELD_TYPE_CHOICE {
			definition.Options = c.options(key, source.Options, added.options)
		}
		created := c.made(c.actions.latest[topic{"createCustomField", "", source.ID}], source.ID)
		record := &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Field{Field: definition}}
		added.shared = shared{api.IDOf(key), c.plan.create(created, api.EventFieldCreated, record)}
		c.fields[source.ID] = added
	}
}

func (c *conversion) options(fieldKey string, sources []option, optionIDs map[string]string) (options []*boardlogv1.FieldOption) {
	slices.SortStableFunc(sources, func(a, b option) int { return cmp.Compare(a.Pos, b.Pos) })
	for _, source := range sources {
		if key, ok := c.claim(fieldKey+"/", source.ID, source.Value.Text); ok {
			optionIDs[source.ID] = api.IDOf(key)
			options = append(
				options,
				&boardlogv1.FieldOption{Id: api.IDOf(key), Name: c.name(source.Value.Text), Color: c.color(source.Color)},
			)
		}
	}
	return options
}

func (c *conversion) planFieldValues(on placed) {
	source := on.source
	for _, item := range source.CustomFieldItems {
		if item.IDValue == "" && item.Value == (customFieldItem{}).Value {
			continue
		}
		definition := c.fields[item.IDCustomField]
		value := c.fieldValue(definition, item)
		if value == nil {
			c.notes.Add(noteFieldValue, 1, source.Name)
			continue
		}
		key, ok := c.claim(api.FieldValueKey(on.id, ""), definition.id, source.Name)
		if !ok {
			continue
		}
		set := c.made(c.actions.latest[topic{"updateCustomFieldItem", source.ID, item.IDCustomField}], item.ID).notBefore(on.since)
		definition.neededAt(set.at)
		c.plan.create(set, api.EventCardFieldSet, &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_FieldValue{FieldValue: value}})
	}
}

// fieldValue converts a Trello custom field value. It returns nil if definition is nil or the value doesn't fit it.
func (c *conversion) fieldValue(definition *field, item customFieldItem) *boardlogv1.FieldValue {
	if definition == nil {
		return nil
	}
	switch definition.fieldType {
	case boardlogv1.FieldType_FIELD_TYPE_TEXT:
		if text := c.fit(string(item.Value.Text), limits.TextCharacters); text != "" {
			return &boardlogv1.FieldValue{Value: &boardlogv1.FieldValue_Text{Text: text}}
		}
	case boardlogv1.FieldType_FIELD_TYPE_NUMBER:
		if parsed, ok := item.Value.Number.number(); ok {
			return &boardlogv1.FieldValue{Value: &boardlogv1.FieldValue_Number{Number: parsed}}
		}
	case boardlogv1.FieldType_FIELD_TYPE_DATE:
		if at := c.date(string(item.Value.Date)); at != nil {
			return &boardlogv1.FieldValue{Value: &boardlogv1.FieldValue_Date{Date: at}}
		}
	case boardlogv1.FieldType_FIELD_TYPE_CHECKBOX:
		if checked, err := strconv.ParseBool(string(item.Value.Checked)); err == nil {
			return &boardlogv1.FieldValue{Value: &boardlogv1.FieldValue_Checked{Checked: checked}}
		}
	default:
		if optionID := definition.options[item.IDValue]; optionID != "" {
			return &boardlogv1.FieldValue{Value: &boardlogv1.FieldValue_OptionId{OptionId: optionID}}
		}
	}
	return nil
}
