package remote

import (
	"context"
	"iter"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
)

// settleTimeout is the longest that Settle delays a command when the projections lag or MongoDB is down.
const settleTimeout = 2 * time.Second

type page interface{ GetNextPageToken() string }

// eachPage calls take with each page of a paginated call, until the last page or until take returns false.
// token must point to the page token field of request.
func eachPage[Request any, Page page](ctx context.Context, call func(context.Context, Request) (Page, error),
	request Request, token *string, take func(Page) bool,
) error {
	for {
		page, err := call(ctx, request)
		if err != nil {
			return err
		}
		*token = page.GetNextPageToken()
		if !take(page) || *token == "" {
			return nil
		}
	}
}

// All returns the items from all pages of a paginated call. token must point to the page token field of request.
func All[Request any, Page page, Item any](ctx context.Context, call func(context.Context, Request) (Page, error),
	request Request, token *string, items func(Page) []Item,
) ([]Item, error) {
	var all []Item
	err := eachPage(ctx, call, request, token, func(page Page) bool {
		all = append(all, items(page)...)
		return true
	})
	return all, err
}

// Records calls GetBoard, and merges all pages into one response.
func (c *Client) Records(ctx context.Context, request *boardlogv1.GetBoardRequest) (*boardlogv1.GetBoardResponse, error) {
	whole := new(boardlogv1.GetBoardResponse)
	err := eachPage(ctx, c.Replay.GetBoard, request, &request.PageToken, func(page *boardlogv1.GetBoardResponse) bool {
		whole.Records, whole.Cursor, whole.Time = append(whole.Records, page.GetRecords()...), page.GetCursor(), page.GetTime()
		return true
	})
	return whole, err
}

// Diff calls DiffBoard, and merges all pages into one response.
func (c *Client) Diff(ctx context.Context, request *boardlogv1.DiffBoardRequest) (*boardlogv1.DiffBoardResponse, error) {
	whole := new(boardlogv1.DiffBoardResponse)
	err := eachPage(ctx, c.Replay.DiffBoard, request, &request.PageToken, func(page *boardlogv1.DiffBoardResponse) bool {
		whole.Changes = append(whole.Changes, page.GetChanges()...)
		whole.FromCursor, whole.ToCursor = page.GetFromCursor(), page.GetToCursor()
		return true
	})
	return whole, err
}

// Outline returns a board's current state without its comments. That is enough to look up any name on the board.
func (c *Client) Outline(ctx context.Context, boardID string) (*board.State, error) {
	whole, err := c.Records(ctx, &boardlogv1.GetBoardRequest{BoardId: boardID, Filter: &boardlogv1.RecordFilter{WithoutComments: true}})
	return StateOf(whole), err
}

// StateOf builds a board.State from the records in a GetBoard response.
func StateOf(whole *boardlogv1.GetBoardResponse) *board.State {
	return board.Restore(func(yield func(board.Entry) bool) {
		for _, record := range whole.GetRecords() {
			if !yield(board.Entry{Record: record}) {
				return
			}
		}
	}, SeqOf(whole.GetCursor()), whole.GetTime().AsTime())
}

// History yields pages of events, from the start given in request up to the board's newest event.
func (c *Client) History(ctx context.Context, request *boardlogv1.ReplayRequest) iter.Seq2[*boardlogv1.ReplayResponse, error] {
	return func(yield func(*boardlogv1.ReplayResponse, error) bool) {
		for next := request; ; {
			page, err := WhenAdmitted(ctx, func() (*boardlogv1.ReplayResponse, error) { return c.Replay.Replay(ctx, next) })
			if !yield(page, err) || !page.GetMore() {
				return
			}
			next = &boardlogv1.ReplayRequest{BoardId: request.GetBoardId(), After: page.GetCursor()}
		}
	}
}

// Events yields all of a board's events, from its first.
func (c *Client) Events(ctx context.Context, boardID string) iter.Seq2[*boardlogv1.Event, error] {
	return func(yield func(*boardlogv1.Event, error) bool) {
		for page, err := range c.History(ctx, &boardlogv1.ReplayRequest{BoardId: boardID}) {
			if err != nil {
				yield(nil, err)
			}
			for _, event := range page.GetEvents() {
				if !yield(event, nil) {
					return
				}
			}
		}
	}
}

// Settle waits briefly for the projections to include a write, so that the next command can find the result by
// name or by search. boardID is empty after a write to a workspace. Errors are ignored, because the write is
// already stored.
func (c *Client) Settle(ctx context.Context, boardID, position string) {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	if boardID == "" {
		_, _ = c.Query.ListWorkspaces(ctx, &boardlogv1.ListWorkspacesRequest{MinPosition: position, PageSize: 1})
	} else if _, err := c.Query.ListBoards(ctx, &boardlogv1.ListBoardsRequest{MinPosition: position, PageSize: 1}); err == nil {
		_, _ = c.Query.SearchCards(ctx, &boardlogv1.SearchCardsRequest{BoardId: boardID, MinPosition: position, PageSize: 1})
		_, _ = c.Query.CountEvents(ctx, &boardlogv1.CountEventsRequest{BoardId: boardID, MinPosition: position, ToDate: "0001-01-01"})
	}
}

// SettleCardsOf is Settle for a change to one user's cards on many boards.
func (c *Client) SettleCardsOf(ctx context.Context, userID, position string) {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	if _, err := c.Query.ListBoards(ctx, &boardlogv1.ListBoardsRequest{MinPosition: position, PageSize: 1}); err == nil {
		_, _ = c.Query.SearchCards(ctx, &boardlogv1.SearchCardsRequest{AssigneeId: userID, MinPosition: position, PageSize: 1})
	}
}
