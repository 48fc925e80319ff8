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

// translation maps a card's labels and custom fields to those of the board that the card moves to.
type translation struct {
	from *State
	to   *transaction
	// definitions are the labels and fields to create or update on the destination board.
	definitions []*boardlogv1.Record
	// used holds the destination keys that are already matched, so that two labels or fields with the
	// same name are not merged into one.
	used map[string]bool
	// lastFieldRank is the rank of the field that was most recently created on the destination board.
	lastFieldRank string
}

// card returns the records to store on the destination board: the card, the records under it, and
// the labels and fields that they need. References to deleted labels, fields and options are
// dropped, because their ids could mean something else on the destination board.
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

// labels returns the destination board's label ids for labelIDs, and creates the labels that are
// missing. It matches by name, and prefers the same colour. A label without a name must match in colour.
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

// fieldValue returns a custom field value's records for the destination board. It matches the
// field by name and type, and the option by name.
func (t *translation) fieldValue(cardID string, value *boardlogv1.Record) []*boardlogv1.Record {
	source := t.from.Get(api.FieldKey(api.IDOf(value.GetKey())))
	field := source.GetField()
	// A value of a type that this build doesn't know is copied unchanged.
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

// option returns the id of the option in field that has the same name as wanted. It adds the option if needed.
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
