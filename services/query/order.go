package query

import (
	"slices"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/projections/store"
)

// beforeAnyDate is for a condition that every date meets, and no missing date does.
var beforeAnyDate = time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)

// inNameOrder changes a query that is sorted by name to the order that a request asks for.
func inNameOrder(query store.Query, order boardlogv1.NameOrder) store.Query {
	if order != boardlogv1.NameOrder_NAME_ORDER_NATURAL {
		return query
	}
	query.Sort = byNaturalName
	switch {
	case slices.Equal(query.Hint, documents.ByViewer):
		query.Hint = documents.ByViewerNaturally
	case slices.Equal(query.Hint, documents.BoardsByWorkspace):
		query.Hint = documents.BoardsByWorkspaceNaturally
	default:
		query.Hint = documents.ByNaturalName
	}
	return query
}

// inCardOrder changes the queries of a search to the order that its request asks for. In an order by due date, the
// cards that have none follow the others, and need queries of their own.
func inCardOrder(queries []store.Query, request *boardlogv1.SearchCardsRequest) (first, then []store.Query) {
	order := byDue
	if request.GetWithItems() {
		order = byNextDue
	}
	for _, query := range queries {
		switch {
		case slices.Equal(query.Sort, byDue): // The request has a range of due dates.
			query = soonestFirst(query, order)
		case request.GetOrder() == boardlogv1.CardOrder_CARD_ORDER_DUE:
			then = append(then, with(query, equal(order[0], nil)))
			query = soonestFirst(query, order)
		}
		first = append(first, query)
	}
	return first, then
}

// soonestFirst narrows a query to the cards that have a due date, and sorts by that. A query whose index selects
// few cards, such as those with one word, keeps that index, and the store sorts what it finds.
func soonestFirst(query store.Query, order []string) store.Query {
	query = with(query, store.Condition{Field: order[0], Op: store.AtLeast, Value: beforeAnyDate})
	query.Sort, query.Descending = order, false
	switch {
	case slices.Equal(query.Hint, documents.CardsByStatus):
		query.Hint = documents.CardsByDue
	case slices.Equal(query.Hint, documents.CardsOfUser):
		query.Hint = documents.CardsOfUserByDue
	case slices.Equal(query.Hint, documents.CardsOfParticipant):
		query.Hint = documents.CardsOfParticipantByDue
	}
	return query
}

// with returns a copy of a query that has more conditions.
func with(query store.Query, where ...store.Condition) store.Query {
	query.Where = slices.Concat(query.Where, where)
	return query
}
