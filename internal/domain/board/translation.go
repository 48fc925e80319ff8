package board

import (
	"iter"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// translation puts a card in terms of another board's labels and fields.
type translation struct {
	from *State
	to   *transaction
	// definitions are the labels and fields that the other board gains or has extended.
	definitions []*boardlogv1.Record
	// used holds the keys matched so far, so that two namesakes don't fall into one.
	used map[string]bool
	// lastFieldRank is the rank of the last field that was made.
	lastFieldRank string
}

// card returns the card's record, those under it, and then the definitions that they need.
// References to deleted labels, fields and options stay behind: there they could mean something else.
func (t *translation) card(cardID string) []*boardlogv1.Record {
	t.used = map[string]bool{}
	record := proto.CloneOf(t.from.Get(api.CardKey(cardID)))
	record.GetCard().LabelIds = t.labels(record.GetCard().GetLabelIds())
	records := []*boardlogv1.Record{record}
	values := api.FieldValueKey(cardID, "")
	for child := range t.from.Under(record.GetKey()) {
		if !strings.HasPrefix(child.GetKey(), values) {
			records = append(records, child)
		} else if child.GetFieldValue() != nil {
			records = append(records, t.fieldValue(cardID, child)...)
		}
	}
	return append(records, t.definitions...)
}

// labels matches by name, and prefers the same colour. An unnamed label is known by its colour alone.
func (t *translation) labels(labelIDs []string) []string {
	if len(labelIDs) == 0 {
		return nil
	}
	namesakes := map[string][]*boardlogv1.Record{}
	for record := range t.to.state.WithPrefix(api.LabelKey("")) {
		if label := record.GetLabel(); label != nil {
			namesakes[label.GetName()] = append(namesakes[label.GetName()], record)
		}
	}
	var translated []string
	for _, labelID := range labelIDs {
		source := t.from.Get(api.LabelKey(labelID))
		if source == nil {
			continue
		}
		label := source.GetLabel()
		candidates := slices.Values(namesakes[label.GetName()])
		match := t.take(candidates, func(other *boardlogv1.Record) bool { return other.GetLabel().GetColor() == label.GetColor() })
		if match == nil && label.GetName() != "" {
			match = t.take(candidates, func(*boardlogv1.Record) bool { return true })
		}
		if match == nil {
			match = rekeyed(source, source.GetKey(), api.LabelKey(t.to.request.NewID()))
			t.definitions = append(t.definitions, match)
		}
		translated = append(translated, api.IDOf(match.GetKey()))
	}
	return translated
}

func (t *translation) take(candidates iter.Seq[*boardlogv1.Record], suits func(*boardlogv1.Record) bool) *boardlogv1.Record {
	for candidate := range candidates {
		if !t.used[candidate.GetKey()] && suits(candidate) {
			t.used[candidate.GetKey()] = true
			return candidate
		}
	}
	return nil
}

// fieldValue matches a value's field by name and type, and its option by name.
func (t *translation) fieldValue(cardID string, value *boardlogv1.Record) []*boardlogv1.Record {
	source := t.from.Get(api.FieldKey(api.IDOf(value.GetKey())))
	field := source.GetField()
	// A value of a type that this build doesn't know is carried along as it is.
	if field == nil || value.GetFieldValue().GetValue() != nil && !fits(value.GetFieldValue(), field) {
		return nil
	}
	match := proto.CloneOf(t.take(t.to.state.Fields(), func(other *boardlogv1.Record) bool {
		return other.GetField().GetName() == field.GetName() && other.GetField().GetType() == field.GetType()
	}))
	if match == nil {
		match = t.newField(source)
	}
	t.definitions = append(t.definitions, match)
	records := t.from.tree(value.GetKey())
	for i, record := range records {
		records[i] = rekeyed(record, value.GetKey(), api.FieldValueKey(cardID, api.IDOf(match.GetKey())))
	}
	if option := optionOf(field, value.GetFieldValue().GetOptionId()); option != nil {
		records[0].GetFieldValue().Value = &boardlogv1.FieldValue_OptionId{OptionId: t.option(match.GetField(), option)}
	}
	return records
}

func (t *translation) newField(source *boardlogv1.Record) *boardlogv1.Record {
	record := rekeyed(source, source.GetKey(), api.FieldKey(t.to.request.NewID()))
	last, _ := t.to.state.gapFor(record, placement{}).bounds(0)
	t.lastFieldRank = RankBetween(max(last, t.lastFieldRank), "")
	schema.SetRank(record, t.lastFieldRank)
	return record
}

// option returns the id of field's option with the name of the one wanted, adding it if need be.
func (t *translation) option(field *boardlogv1.Field, wanted *boardlogv1.FieldOption) string {
	for _, option := range append([]*boardlogv1.FieldOption{optionOf(field, wanted.GetId())}, field.GetOptions()...) {
		if option != nil && option.GetName() == wanted.GetName() {
			return option.GetId()
		}
	}
	added := proto.CloneOf(wanted)
	added.Id = t.to.request.NewID()
	field.Options = append(field.Options, added)
	return added.GetId()
}
