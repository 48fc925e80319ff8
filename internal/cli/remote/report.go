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

// CountEvents returns a report whose buckets name users too.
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

// Counted finds the ids of what a board's reports count: by id or name while it is on the board,
// and by id once it has gone. "" stays "".
type Counted struct {
	client  *Client
	boardID string
	outline func() (*board.State, error)
}

// Counted reads the board when something is first looked for.
func (c *Client) Counted(ctx context.Context, boardID string) Counted {
	return Counted{c, boardID, sync.OnceValues(func() (*board.State, error) { return c.Outline(ctx, boardID) })}
}

// Card finds a card.
func (c Counted) Card(ctx context.Context, ref string) (string, error) {
	return c.find(ctx, "card", ref, &boardlogv1.CountEventsRequest{CardId: ref}, func(state *board.State) iter.Seq[*boardlogv1.Record] {
		records := slices.Collect(state.WithPrefix(api.CardKey("")))
		return slices.Values(slices.DeleteFunc(records, func(record *boardlogv1.Record) bool { return record.GetCard() == nil }))
	})
}

// Label finds a label.
func (c Counted) Label(ctx context.Context, ref string) (string, error) {
	return c.find(ctx, "label", ref, &boardlogv1.CountEventsRequest{LabelId: ref}, func(state *board.State) iter.Seq[*boardlogv1.Record] {
		return state.WithPrefix(api.LabelKey(""))
	})
}

// List finds a list.
func (c Counted) List(ctx context.Context, ref string) (string, error) {
	return c.find(ctx, "list", ref, &boardlogv1.CountEventsRequest{ListId: ref}, (*board.State).Lists)
}

// Lists finds several.
func (c Counted) Lists(ctx context.Context, refs []string) (ids []string, err error) {
	ids = make([]string, len(refs))
	for i := 0; i < len(refs) && err == nil; i++ {
		ids[i], err = c.List(ctx, refs[i])
	}
	return ids, err
}

// find takes ref for the id of something that has gone only if it has events, so that a typing
// mistake is not answered with an empty report.
func (c Counted) find(ctx context.Context, kind, ref string, itsEvents *boardlogv1.CountEventsRequest,
	among func(*board.State) iter.Seq[*boardlogv1.Record],
) (string, error) {
	if ref == "" {
		return "", nil
	}
	state, err := c.outline()
	if err != nil {
		return "", err
	}
	record, missing := FindRecord(among(state), kind, ref)
	if missing == nil || !api.ValidID(ref) {
		return api.IDOf(record.GetKey()), missing
	}
	itsEvents.BoardId = c.boardID
	answer, err := c.client.Query.CountEvents(ctx, itsEvents)
	if err == nil && answer.GetTotal() == 0 {
		err = missing
	}
	return ref, err
}
