package remote

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/internal/domain/board"
)

// Found is the result of a search.
type Found struct {
	Cards []*boardlogv1.CardView
	// More is true if the limit cut off some cards. Incomplete is true if cards may be missing because a board
	// is parked.
	More, Incomplete bool
}

// Search returns up to limit cards, or all matching cards if limit is zero.
func (c *Client) Search(ctx context.Context, request *boardlogv1.SearchCardsRequest, limit uint32) (Found, error) {
	var found Found
	most := cmp.Or(int(limit), math.MaxInt)
	request.PageSize = cmp.Or(limit, math.MaxUint32) // The server reduces this to its maximum page size.
	err := eachPage(ctx, c.Query.SearchCards, request, &request.PageToken, func(page *boardlogv1.SearchCardsResponse) bool {
		found.Cards = append(found.Cards, page.GetCards()...)
		found.Incomplete = found.Incomplete || page.GetIncomplete()
		return len(found.Cards) < most
	})
	found.More = len(found.Cards) > most || request.GetPageToken() != ""
	found.Cards = found.Cards[:min(len(found.Cards), most)]
	return found, err
}

// FieldFilter returns a filter for cards whose custom field has the value typed by the user. ref is the field's
// id or name. If typed is empty, the filter matches cards with any value in that field.
func FieldFilter(state *board.State, ref, typed string, now time.Time) (*boardlogv1.FieldFilter, error) {
	record, err := FindRecord(state.Fields(), "field", ref)
	if err != nil {
		return nil, err
	}
	filter := &boardlogv1.FieldFilter{FieldId: api.IDOf(record.GetKey())}
	if typed == "" {
		return filter, nil
	}
	equals := &boardlogv1.FieldValue{Value: &boardlogv1.FieldValue_Text{Text: typed}}
	switch record.GetField().GetType() {
	case boardlogv1.FieldType_FIELD_TYPE_NUMBER:
		number, err := strconv.ParseFloat(typed, 64)
		if err != nil {
			return nil, fmt.Errorf("field %q holds numbers, and %q is not one", ref, typed)
		}
		equals.Value = &boardlogv1.FieldValue_Number{Number: number}
	case boardlogv1.FieldType_FIELD_TYPE_CHECKBOX:
		checked, err := strconv.ParseBool(typed)
		if err != nil {
			return nil, fmt.Errorf("field %q is a checkbox: give true or false, not %q", ref, typed)
		}
		equals.Value = &boardlogv1.FieldValue_Checked{Checked: checked}
	case boardlogv1.FieldType_FIELD_TYPE_CHOICE:
		var options []named[string]
		for _, option := range record.GetField().GetOptions() {
			one := named[string]{option.GetName(), candidate[string]{option.GetId(), option.GetId()}}
			if option.GetId() == typed {
				one.name = typed
			}
			options = append(options, one)
		}
		optionID, err := byName(options, false, "option", typed, allOnTheBoard)
		if err != nil {
			return nil, err
		}
		equals.Value = &boardlogv1.FieldValue_OptionId{OptionId: optionID}
	case boardlogv1.FieldType_FIELD_TYPE_DATE:
		span, err := terminal.ParseTime(typed, now)
		filter.AtLeast, filter.AtMost = dateValue(span.First), dateValue(span.Last)
		return filter, err
	}
	filter.Equals = equals
	return filter, nil
}

func dateValue(at time.Time) *boardlogv1.FieldValue {
	return &boardlogv1.FieldValue{Value: &boardlogv1.FieldValue_Date{Date: timestamppb.New(at)}}
}
