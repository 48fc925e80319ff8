package board

import (
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// keptEdits holds the newest event that changed each part of a record, among those that a bulk undo must keep.
//
// Comparing values is not enough. If a script reopens a card and a person then completes it, the card looks the same
// as after the script's earlier completion, and reversing that would lose the person's edit.
type keptEdits map[recordPart]uint64

type recordPart struct{ key, part string }

// The parts that are not a field, or one id in a field.
const (
	wholeRecord = ""
	anyPart     = "*"
	// placePart is the rank, together with a card's list.
	placePart = "place"
	// usePart stands for putting a label or a custom field on a card.
	usePart = "use"
)

func optionPart(optionID string) string { return usePart + "/" + optionID }

func (k keptEdits) add(event *boardlogv1.Event) {
	if event.GetHousekeeping() || event.GetType() == api.EventRecordRedacted {
		return
	}
	mark := func(key, part string) { k[recordPart{key, part}] = max(k[recordPart{key, part}], event.GetSeq()) }
	for _, change := range event.GetChanges() {
		key, after := change.GetKey(), change.GetAfter()
		// A move between boards does not edit the card, but the card does use this board's labels and fields.
		if event.GetOtherHalf() == nil && schema.KindAt(key) != kindRuleFailure {
			for _, part := range append(partsOf(change), anyPart) {
				mark(key, part)
			}
		}
		for _, labelID := range after.GetCard().GetLabelIds() {
			if !slices.Contains(change.GetBefore().GetCard().GetLabelIds(), labelID) {
				mark(api.LabelKey(labelID), usePart)
			}
		}
		if value := after.GetFieldValue(); value != nil {
			mark(api.FieldKey(api.IDOf(key)), usePart)
			mark(api.FieldKey(api.IDOf(key)), optionPart(value.GetOptionId()))
		}
	}
}

func (k keptEdits) after(seq uint64, key, part string) bool { return k[recordPart{key, part}] > seq }

// check refuses the changes that would undo event seq, if they would overwrite a later edit.
func (k keptEdits) check(seq uint64, changes []*boardlogv1.Change) error {
	if len(k) == 0 {
		return nil
	}
	for _, change := range changes {
		key, current := change.GetKey(), change.GetBefore()
		if change.GetAfter() == nil && k.after(seq, key, usePart) {
			return refusal.New(refusal.Conflict, "someone has put %s on a card since", describe(key)).WithCurrent(current)
		}
		for _, option := range current.GetField().GetOptions() {
			isIt := func(other *boardlogv1.FieldOption) bool { return other.GetId() == option.GetId() }
			if k.after(seq, key, optionPart(option.GetId())) && !slices.ContainsFunc(change.GetAfter().GetField().GetOptions(), isIt) {
				return refusal.New(refusal.Conflict, "someone has chosen the option %q of %s for a card since",
					shorten(option.GetName()), describe(key)).WithCurrent(current)
			}
		}
		for _, part := range partsOf(change) {
			if k.after(seq, key, choose(part == wholeRecord, anyPart, part)) || k.after(seq, key, wholeRecord) {
				clashes := &update{current: current}
				clashes.clash("", summary(current), summary(current), summary(change.GetAfter()))
				return clashes.err(key)
			}
		}
	}
	return nil
}

// partsOf returns the parts of a record that a change touches.
func partsOf(change *boardlogv1.Change) (parts []string) {
	before, after := change.GetBefore(), change.GetAfter()
	if before == nil || after == nil || isOneValue(schema.KindOf(after)) {
		return []string{wholeRecord}
	}
	if schema.KindOf(after) == kindData {
		return nil // Undo merges its value field by field.
	}
	if !samePlace(before, after) {
		parts = append(parts, placePart)
	}
	was, became := schema.Body(before), schema.Body(after)
	fields := was.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case field.Name() == "rank" || field.Name() == "list_id" || sameField(was, became, field):
		case field.IsList() && field.Kind() == protoreflect.StringKind:
			old, fresh := stringsOf(was.Get(field).List()), stringsOf(became.Get(field).List())
			for _, id := range slices.Concat(old, fresh) {
				if slices.Contains(old, id) != slices.Contains(fresh, id) {
					parts = append(parts, field.JSONName()+"/"+id)
				}
			}
		default:
			parts = append(parts, field.JSONName())
		}
	}
	return parts
}
