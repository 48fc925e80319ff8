package query

import (
	"context"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/readmodel/reports"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/store"
)

const assigneeField = "assigneeIds"

// ListDepartedAssignees implements QueryService. It needs no projection.
func (s Service) ListDepartedAssignees(
	ctx context.Context, request *boardlogv1.ListDepartedAssigneesRequest,
) (*boardlogv1.ListDepartedAssigneesResponse, error) {
	state, err := s.newCall(ctx, "").open(ctx, request.GetBoardId())
	if err != nil {
		return nil, err
	}
	userIDs, err := s.Users.Departed(ctx, s.Boards.Cached, state)
	return &boardlogv1.ListDepartedAssigneesResponse{UserIds: userIDs}, err
}

// markDeparted fills in which of a card's assignees have left its board. If state is nil, it reads the board's summary.
func (c *call) markDeparted(ctx context.Context, state *board.State, card *boardlogv1.CardView) error {
	if c.users == nil || len(card.GetAssigneeIds()) == 0 {
		return nil
	}
	if state == nil {
		view, err := c.summaries.Cached(ctx, eventlog.Board(card.GetBoardId()))
		if err != nil {
			return err
		}
		state = view.State
	}
	for _, userID := range card.GetAssigneeIds() {
		left, err := c.users.HasLeft(ctx, c.boards.Cached, state, userID)
		if err != nil {
			return err
		}
		if left {
			card.DepartedAssigneeIds = append(card.DepartedAssigneeIds, userID)
		}
	}
	return nil
}

// idsOf returns every id of the person that a filter names, or none if the filter is empty. Documents hold the ids
// that the log has, so merges are followed when the documents are read.
func (c *call) idsOf(ctx context.Context, userID string) ([]string, error) {
	switch {
	case userID == "":
		return nil, nil
	case c.users == nil:
		return []string{userID}, nil
	}
	return c.users.IDsOf(ctx, userID)
}

// forEachID returns a query of cards once for each id of its assignee. The indexes by assignee serve only one at a time.
func (c *call) forEachID(ctx context.Context, query store.Query, assigneeID string) ([]store.Query, error) {
	userIDs, err := c.idsOf(ctx, assigneeID)
	queries := make([]store.Query, len(userIDs))
	for i, userID := range userIDs {
		queries[i] = query
		queries[i].Where = slices.Clone(query.Where)
		for at, condition := range query.Where {
			if condition.Field == assigneeField {
				queries[i].Where[at] = equal(assigneeField, userID)
			}
		}
	}
	return queries, err
}

// isUser is the condition that a field holds one of a person's ids.
func isUser(field string, userIDs []string) store.Condition {
	if len(userIDs) == 1 {
		return equal(field, userIDs[0])
	}
	return oneOf(field, userIDs)
}

// followMerges makes a count treat all ids of a person as one.
func (c *call) followMerges(ctx context.Context, count *reports.Count) error {
	return count.FollowMerges(func(userID string) ([]string, error) { return c.idsOf(ctx, userID) })
}
