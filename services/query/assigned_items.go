package query

import (
	"context"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/projections/store"
)

// maxAssignedItems is the most checklist items that one search result shows.
const maxAssignedItems = 20

// itemOwner holds the ids of the person whose checklist items a search includes. It is empty for other searches.
type itemOwner []string

func (c *call) itemOwnerOf(ctx context.Context, request *boardlogv1.SearchCardsRequest) (itemOwner, error) {
	switch {
	case !request.GetWithItems():
		return nil, nil
	case request.GetAssigneeId() == "":
		return nil, refusal.New(refusal.Invalid, "withItems needs assigneeId, to say whose checklist items to find")
	}
	return c.idsOf(ctx, request.GetAssigneeId())
}

// widen makes queries for an assignee's cards also find the cards on which they have only items.
func (o itemOwner) widen(queries []store.Query) {
	if len(o) == 0 {
		return
	}
	for i := range queries {
		query := &queries[i]
		query.Hint, query.Where = documents.CardsOfParticipant, slices.Clone(query.Where)
		query.Omit = slices.DeleteFunc(slices.Clone(query.Omit), func(field string) bool { return field == "checklists" })
		for at, condition := range query.Where {
			if condition.Field == assigneeField {
				query.Where[at].Field = "_participants"
			}
		}
	}
}

// pickItems replaces a search result's checklists by the owner's unticked items.
func (o itemOwner) pickItems(card *boardlogv1.CardView) {
	var dated, undated []*boardlogv1.ChecklistItemView
	for _, checklist := range card.GetChecklists() {
		for _, item := range checklist.GetItems() {
			switch {
			case item.GetDone() || !slices.Contains(o, item.GetAssigneeId()):
			case item.GetDue() != nil:
				dated = append(dated, item)
			default:
				undated = append(undated, item)
			}
		}
	}
	slices.SortStableFunc(dated, func(a, b *boardlogv1.ChecklistItemView) int { return a.GetDue().AsTime().Compare(b.GetDue().AsTime()) })
	items := slices.Concat(dated, undated)
	card.Checklists, card.AssignedItems = nil, items[:min(len(items), maxAssignedItems)]
}
