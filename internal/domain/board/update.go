package board

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// update collects the conflicts of a command that sets fields of one record.
//
// A field conflicts if the command gives both a new value and a base for it, and the current value
// equals neither. The base is the value that the caller saw before the edit.
type update struct {
	current   *boardlogv1.Record
	conflicts []*boardlogv1.Conflict
}

// startUpdate returns an update of the record at key, and a copy of the record to change.
func (tx *transaction) startUpdate(key string) (*update, *boardlogv1.Record, error) {
	current, err := tx.find(key)
	return &update{current: current}, proto.CloneOf(current), err
}

// set stores proposed in field, unless proposed is nil. It records a conflict if base is given and
// the field equals neither base nor proposed.
func set[T comparable](u *update, name string, field, proposed, base *T) {
	if proposed == nil {
		return
	}
	if base != nil && *field != *base && *field != *proposed {
		u.clash(name, fmt.Sprint(*base), fmt.Sprint(*field), fmt.Sprint(*proposed))
	}
	*field = *proposed
}

func (u *update) clash(field, base, current, proposed string) {
	u.conflicts = append(u.conflicts, &boardlogv1.Conflict{Field: field, Base: base, Current: current, Proposed: proposed})
}

// startAgain ends the refusal of an edit that clashes with another.
const startAgain = "; start again from the current value"

// err returns the refusal for the conflicts found in the record at key, if there are any.
func (u *update) err(key string) error {
	if len(u.conflicts) == 0 {
		return nil
	}
	var fields []string
	for _, conflict := range u.conflicts {
		conflict.Key = key
		fields = append(fields, conflict.GetField())
	}
	verb, what := "changed", describe(key)
	isOneValue := schema.KindAt(key) == kindDescription || schema.KindAt(key) == kindFieldValue || schema.KindAt(key) == kindData
	if names := strings.Join(slices.Compact(fields), " and "); u.current == nil {
		verb = "removed"
	} else if names != "" && !isOneValue {
		what = fmt.Sprintf("the %s of %s", names, what)
	}
	refused := refusal.New(refusal.Conflict, "someone has %s %s since%s", verb, what, startAgain).WithCurrent(u.current)
	refused.Detail.Conflicts = u.conflicts
	return refused
}

// finish emits the updated record, unless there were conflicts.
func (tx *transaction) finish(u *update, eventType string, record *boardlogv1.Record) error {
	if err := u.err(record.GetKey()); err != nil {
		return err
	}
	return tx.put(eventType, record)
}

// toggle emits a separate event when a command switches a flag. For example, a command that
// renames and completes a card still produces a card.completed event.
func (tx *transaction) toggle(key string, flag func(*boardlogv1.Record) *bool, proposed *bool, onType, offType string) error {
	if proposed == nil {
		return nil
	}
	record := proto.CloneOf(tx.state.Get(key))
	*flag(record) = *proposed
	return tx.put(choose(*proposed, onType, offType), record)
}

// checkFlag records a conflict on a flag, if there is one. It does not store the flag, because toggle does that.
func (u *update) checkFlag(name string, current bool, proposed, base *bool) {
	set(u, name, &current, proposed, base)
}

// orEmpty returns message, or an empty message if it is nil, so that the fields of an omitted base can be read.
func orEmpty[T any](message *T) *T {
	if message == nil {
		return new(T)
	}
	return message
}

func formatDate(at *timestamppb.Timestamp) string {
	if at == nil {
		return ""
	}
	return at.AsTime().Format(time.RFC3339Nano)
}

func formatOptions(options []*boardlogv1.FieldOption) string {
	names := make([]string, len(options))
	for i, option := range options {
		names[i] = option.GetName()
	}
	return strings.Join(names, ", ")
}

func formatFieldValue(value *boardlogv1.FieldValue) string {
	switch value := value.GetValue().(type) {
	case *boardlogv1.FieldValue_Text:
		return value.Text
	case *boardlogv1.FieldValue_Number:
		return strconv.FormatFloat(value.Number, 'f', -1, 64)
	case *boardlogv1.FieldValue_Date:
		return formatDate(value.Date)
	case *boardlogv1.FieldValue_Checked:
		return strconv.FormatBool(value.Checked)
	case *boardlogv1.FieldValue_OptionId:
		return value.OptionId
	}
	return ""
}
