package query

import (
	"math"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/projections/store"
)

// fieldFilters is a request's filters on custom fields.
type fieldFilters struct {
	where []store.Condition
	// unchecked names the checkboxes that must be false or have no value. An index cannot find missing values, so
	// the keep method checks these after the documents are read.
	unchecked []string
}

func parseFieldFilters(filters []*boardlogv1.FieldFilter) (fieldFilters, error) {
	var parsed fieldFilters
	for _, filter := range filters {
		id := filter.GetFieldId()
		inRange, err := rangeOf(filter)
		if err != nil {
			return fieldFilters{}, err
		}
		if len(inRange) > 0 {
			parsed.where = append(parsed.where, store.Condition{
				Field: "fields", Op: store.AnyElement, Value: append(inRange, equal("id", id)),
			})
		}
		if box, ok := filter.GetEquals().GetValue().(*boardlogv1.FieldValue_Checked); ok && !box.Checked {
			parsed.unchecked = append(parsed.unchecked, id)
		} else {
			parsed.where = append(parsed.where, equal("_fieldKeys", documents.FieldKey(id, filter.GetEquals())))
		}
	}
	return parsed, nil
}

// rangeOf returns the conditions on one of a card's fields that a filter's bounds call for.
func rangeOf(filter *boardlogv1.FieldFilter) ([]store.Condition, error) {
	var where []store.Condition
	for _, bound := range []struct {
		op    store.Op
		value *boardlogv1.FieldValue
	}{{store.AtLeast, filter.GetAtLeast()}, {store.AtMost, filter.GetAtMost()}} {
		number, isNumber := bound.value.GetValue().(*boardlogv1.FieldValue_Number)
		switch date := bound.value.GetDate(); {
		case bound.value == nil:
		case isNumber && !math.IsNaN(number.Number):
			where = append(where, store.Condition{Field: "number", Op: bound.op, Value: number.Number})
		case date.IsValid():
			where = append(where, store.Condition{Field: "date", Op: bound.op, Value: date.AsTime()})
		default:
			return nil, refusal.New(refusal.Invalid, "atLeast and atMost of field %q must each be a number or a date",
				filter.GetFieldId())
		}
	}
	switch {
	case len(where) == 2 && where[0].Field != where[1].Field:
		return nil, refusal.New(refusal.Invalid, "atLeast and atMost of field %q must both be numbers or both be dates",
			filter.GetFieldId())
	case len(where) > 0 && filter.GetEquals() != nil:
		return nil, refusal.New(refusal.Invalid, "the filter on field %q has both equals and a bound; give one of them",
			filter.GetFieldId())
	}
	return where, nil
}

func (f fieldFilters) keep(card *documents.Card) bool {
	return !slices.ContainsFunc(card.Fields, func(field documents.Field) bool {
		return field.Checked != nil && *field.Checked && slices.Contains(f.unchecked, field.ID)
	})
}
