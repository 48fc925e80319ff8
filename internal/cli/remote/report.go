package remote

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
)

// CountEvents returns a report of event counts. If the report is grouped by user, it adds each user's name.
func (c *Client) CountEvents(ctx context.Context, request *boardlogv1.CountEventsRequest) (*boardlogv1.CountEventsResponse, error) {
	answer, err := c.Query.CountEvents(ctx, request)
	if by := request.GetGroupBy(); err != nil || by != boardlogv1.GroupBy_GROUP_BY_ACTOR && by != boardlogv1.GroupBy_GROUP_BY_ASSIGNEE {
		return answer, err
	}
	var userIDs []string
	for _, bucket := range answer.GetBuckets() {
		if bucket.GetKey() != "" {
			userIDs = append(userIDs, bucket.GetKey())
		}
	}
	slices.Sort(userIDs)
	names, err := c.UserNames(ctx, slices.Compact(userIDs))
	for _, bucket := range answer.GetBuckets() {
		bucket.Name = names[bucket.GetKey()]
	}
	return answer, err
}

// Counted resolves the cards, lists and labels named in a report's filters to ids. Each can be given by id
// or name, even if it has been removed. An empty reference resolves to "".
type Counted struct {
	client  *Client
	boardID string
	outline func() (*board.State, error)
}

// Counted returns a resolver for one board. The board is read on the first lookup.
func (c *Client) Counted(ctx context.Context, boardID string) Counted {
	return Counted{c, boardID, sync.OnceValues(func() (*board.State, error) { return c.Outline(ctx, boardID) })}
}

// Card returns the id of the card with the given id or title.
func (c Counted) Card(ctx context.Context, ref string) (string, error) {
	return c.find(ctx, "card", ref, Cards)
}

// Label returns the id of the label with the given id or name.
func (c Counted) Label(ctx context.Context, ref string) (string, error) {
	return c.find(ctx, "label", ref, func(state *board.State) iter.Seq[*boardlogv1.Record] {
		return state.WithPrefix(api.LabelKey(""))
	})
}

// List returns the id of the list with the given id or name.
func (c Counted) List(ctx context.Context, ref string) (string, error) {
	return c.find(ctx, "list", ref, (*board.State).Lists)
}

// Lists calls List for each of refs, and returns the ids.
func (c Counted) Lists(ctx context.Context, refs []string) (ids []string, err error) {
	ids = make([]string, len(refs))
	for i := 0; i < len(refs) && err == nil; i++ {
		ids[i], err = c.List(ctx, refs[i])
	}
	return ids, err
}

// find resolves ref to an id. A typing mistake gives an error, not an empty report.
func (c Counted) find(ctx context.Context, kind, ref string, among func(*board.State) iter.Seq[*boardlogv1.Record]) (string, error) {
	if ref == "" {
		return "", nil
	}
	state, err := c.outline()
	if err != nil {
		return "", err
	}
	return c.client.FindEver(ctx, c.boardID, among(state), kind, ref)
}
