package query

import (
	"context"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/internal/readmodel/search"
	"github.com/boardlog/boardlog/projections/store"
)

// boardsPerQuery bounds the boards in one query. Each board takes up to four index ranges, one for each
// status. MongoDB merges up to 200 ranges in order; with more, it would sort every match.
const boardsPerQuery = 48

// SearchCards implements QueryService.
func (s Service) SearchCards(
	ctx context.Context, request *boardlogv1.SearchCardsRequest,
) (*boardlogv1.SearchCardsResponse, error) {
	return s.newCall(ctx, request.GetMinPosition()).searchCards(ctx, request)
}

func (c *call) searchCards(ctx context.Context, request *boardlogv1.SearchCardsRequest) (*boardlogv1.SearchCardsResponse, error) {
	fields, err := parseFieldFilters(request.GetFields())
	if err != nil {
		return nil, err
	}
	data := dataFilters(request.GetData())
	if err := data.check(); err != nil {
		return nil, err
	}
	due, err := parseDueRange(request)
	if err != nil {
		return nil, err
	}
	query, err := cardsQuery(request, fields)
	if err != nil {
		return nil, err
	}
	queries, err := c.spread(ctx, request, query)
	if err == nil && request.GetAssigneeId() != "" {
		queries, err = c.forEachID(ctx, queries[0], request.GetAssigneeId())
	}
	if err != nil {
		return nil, err
	}
	byShortLink, err := c.shortLinkQueries(ctx, request, fields)
	if err != nil {
		return nil, err
	}
	queries = append(queries, byShortLink...)
	owner, err := c.itemOwnerOf(ctx, request)
	if err != nil {
		return nil, err
	}
	owner.widen(queries)
	if err := c.useRarestTerm(ctx, queries, search.Parse(request.GetText()).Terms); err != nil {
		return nil, err
	}
	queries, undated := inCardOrder(queries, request)
	cards, next, err := listing[documents.Card, *boardlogv1.CardView]{
		projection: documents.Cards, queries: queries, then: undated,
		keep: func(card *documents.Card) bool { return fields.keep(card) && due.keep(card) && data.keep(card) },
		show: func(card *documents.Card, _ boardlogv1.Role) (*boardlogv1.CardView, error) {
			view := cardView(card)
			owner.pickItems(view)
			return view, c.markDeparted(ctx, nil, view)
		},
	}.page(ctx, c, request)
	if err != nil {
		return nil, err
	}
	incomplete, err := c.mayBeIncomplete(ctx, documents.Cards)
	if err != nil {
		return nil, err
	}
	return &boardlogv1.SearchCardsResponse{Cards: cards, NextPageToken: next, Incomplete: incomplete}, nil
}

// spread limits a query to the boards that a request covers. With many boards, it returns several queries.
func (c *call) spread(ctx context.Context, request *boardlogv1.SearchCardsRequest, query store.Query) ([]store.Query, error) {
	narrowed := func(where ...store.Condition) store.Query {
		narrow := query
		narrow.Where = slices.Concat(where, query.Where)
		return narrow
	}
	nothing := []store.Query{narrowed(oneOf("boardId", []string{}))}
	workspaceID := request.GetWorkspaceId()
	if boardID := request.GetBoardId(); boardID != "" {
		state, err := c.open(ctx, boardID)
		if err != nil || workspaceID != "" && workspaceID != state.Board().GetWorkspaceId() {
			return nothing, err
		}
		return []store.Query{narrowed(equal("boardId", boardID))}, nil
	}
	if request.GetAssigneeId() != "" {
		query.Hint = documents.CardsOfUser
		if slices.Equal(query.Sort, byDue) {
			query.Hint = documents.CardsOfUserByDue
		}
		where, err := c.onCandidateBoards(ctx, workspaceID)
		return []store.Query{narrowed(where...)}, err
	}
	boardIDs, err := c.candidateBoards(ctx, workspaceID)
	if len(boardIDs) == 0 {
		return nothing, err
	}
	var queries []store.Query
	for some := range slices.Chunk(boardIDs, boardsPerQuery) {
		queries = append(queries, narrowed(oneOf("boardId", some)))
	}
	return queries, nil
}

// cardsQuery translates a request's filters. They are applied from the least selective to the most, and the
// last one that is set chooses the index.
func cardsQuery(request *boardlogv1.SearchCardsRequest, fields fieldFilters) (store.Query, error) {
	query := store.Query{
		Where: statusConditions(request), Sort: byCreation, Descending: true, Hint: documents.CardsByStatus,
		Omit: slices.Concat(searchFields, []string{"description", "checklists", "attachments", "recentComments"}),
	}
	filter := func(index store.Index, where ...store.Condition) {
		query.Where, query.Hint = append(query.Where, where...), index
	}
	if id := request.GetListId(); id != "" {
		filter(documents.CardsByList, equal("listId", id))
	}
	if len(fields.where) > 0 {
		filter(documents.CardsByField, fields.where...)
	}
	if data := dataFilters(request.GetData()); len(data) > 0 {
		filter(documents.CardsByData, data.conditions()...)
	}
	if id := request.GetLabelId(); id != "" {
		filter(documents.CardsByLabel, equal("labels.id", id))
	}
	if id := request.GetAssigneeId(); id != "" {
		filter(documents.CardsByAssignee, equal(assigneeField, id))
	}
	text := search.Parse(request.GetText())
	if len(text.Terms) > 0 {
		filter(documents.CardsByTerm, equal(termField, text.Terms[0]))
	}
	for _, part := range text.Parts {
		query.Where = append(query.Where, store.Condition{Field: "_text", Op: store.Contains, Value: part})
	}
	from, before := request.GetDueFrom(), request.GetDueBefore()
	if from != nil && from.CheckValid() != nil || before != nil && before.CheckValid() != nil {
		return store.Query{}, refusal.New(refusal.Invalid, "dueFrom and dueBefore must be times in the years 1 to 9999")
	}
	if from != nil {
		filter(documents.CardsByDue, store.Condition{Field: "due", Op: store.AtLeast, Value: from.AsTime().Add(-dueMargin(request))})
	}
	if before != nil {
		filter(documents.CardsByDue, store.Condition{Field: "due", Op: store.Below, Value: before.AsTime().Add(dueMargin(request))})
	}
	if from != nil || before != nil {
		query.Sort, query.Descending = byDue, false
	}
	return query, nil
}

// statusConditions selects by done and archived. The cards of an archived board count as archived only in a
// search across boards, since someone who names that board wants to see them.
func statusConditions(request *boardlogv1.SearchCardsRequest) []store.Condition {
	var where []store.Condition
	archived, done := []bool{false, true}, []bool{false, true}
	if request.Done != nil {
		done = []bool{request.GetDone()}
	}
	if filter := request.GetArchived(); filter != boardlogv1.ArchivedFilter_ARCHIVED_FILTER_INCLUDE {
		only, across := filter == boardlogv1.ArchivedFilter_ARCHIVED_FILTER_ONLY, request.GetBoardId() == ""
		if across {
			where = append(where, equal("hidden", only))
		}
		if !across || !only {
			archived = []bool{only}
		}
	}
	var statuses []string
	for _, archived := range archived {
		for _, done := range done {
			statuses = append(statuses, documents.CardStatus(archived, done))
		}
	}
	return append(where, oneOf("_status", statuses))
}
