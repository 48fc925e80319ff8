package remote

import (
	"context"
	"iter"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
)

// settleTimeout is the most that Settle adds to a command while the documents lag or MongoDB is down.
const settleTimeout = 2 * time.Second

type page interface{ GetNextPageToken() string }

// eachPage makes a paged call until its last page, or until take returns false. token points into request.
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

// All returns the items of every page of a call. token points into request.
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

// Records is GetBoard with all pages in one.
func (c *Client) Records(ctx context.Context, request *boardlogv1.GetBoardRequest) (*boardlogv1.GetBoardResponse, error) {
	whole := new(boardlogv1.GetBoardResponse)
	err := eachPage(ctx, c.Replay.GetBoard, request, &request.PageToken, func(page *boardlogv1.GetBoardResponse) bool {
		whole.Records, whole.Cursor, whole.Time = append(whole.Records, page.GetRecords()...), page.GetCursor(), page.GetTime()
		return true
	})
	return whole, err
}

// Diff is DiffBoard with all pages in one.
func (c *Client) Diff(ctx context.Context, request *boardlogv1.DiffBoardRequest) (*boardlogv1.DiffBoardResponse, error) {
	whole := new(boardlogv1.DiffBoardResponse)
	err := eachPage(ctx, c.Replay.DiffBoard, request, &request.PageToken, func(page *boardlogv1.DiffBoardResponse) bool {
		whole.Changes = append(whole.Changes, page.GetChanges()...)
		whole.FromCursor, whole.ToCursor = page.GetFromCursor(), page.GetToCursor()
		return true
	})
	return whole, err
}

// Outline returns a board as it is now, without its comments: enough to name everything on it.
func (c *Client) Outline(ctx context.Context, boardID string) (*board.State, error) {
	whole, err := c.Records(ctx, &boardlogv1.GetBoardRequest{BoardId: boardID, Filter: &boardlogv1.RecordFilter{WithoutComments: true}})
	return StateOf(whole), err
}

// StateOf returns the state that holds a board's records.
func StateOf(whole *boardlogv1.GetBoardResponse) *board.State {
	return board.Restore(func(yield func(board.Entry) bool) {
		for _, record := range whole.GetRecords() {
			if !yield(board.Entry{Record: record}) {
				return
			}
		}
	}, SeqOf(whole.GetCursor()), whole.GetTime().AsTime())
}

// History yields each page of events from request on, up to the board's newest.
func (c *Client) History(ctx context.Context, request *boardlogv1.ReplayRequest) iter.Seq2[*boardlogv1.ReplayResponse, error] {
	return func(yield func(*boardlogv1.ReplayResponse, error) bool) {
		for next := request; ; {
			page, err := c.Replay.Replay(ctx, next)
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

// Settle gives the documents a moment to include a write, so that the next command finds it by name
// or by search. boardID is empty after a write to a workspace. The write is stored already, so
// nothing that goes wrong here is a failure.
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
