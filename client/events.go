package client

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"connectrpc.com/connect/v2"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Events yields a board's events after a cursor, in order and without duplicates, and then waits for new
// events. An empty cursor starts at the first event. To resume later, pass the cursor from api.CursorAfter.
//
// An error ends the iteration. It is the context's error or a permanent refusal. After [ErrReset], any state
// built from earlier events is invalid, and must be rebuilt from the first event.
func (c *Client) Events(ctx context.Context, boardID, after string) iter.Seq2[*boardlogv1.Event, error] {
	return func(yield func(*boardlogv1.Event, error) bool) {
		for batch, err := range c.Batches(ctx, boardID, after) {
			if err != nil {
				yield(nil, err)
			}
			for _, event := range batch {
				if !yield(event, nil) {
					return
				}
			}
		}
	}
}

// Batches is like [Client.Events], but yields events in batches, so that a consumer can save its cursor once
// per batch. Batches are yielded as they arrive. They are large while catching up, and never empty.
func (c *Client) Batches(ctx context.Context, boardID, after string) iter.Seq2[[]*boardlogv1.Event, error] {
	return func(yield func([]*boardlogv1.Event, error) bool) {
		cursor, err := checkStart(boardID, after)
		if err != nil {
			yield(nil, err)
			return
		}
		events := link{client: c, topic: func() topic { return topic{boardID: boardID, after: cursor.String()} }}
		events.apply = func(next *frame) error {
			if next.GetReset_() != nil {
				return resetError(cursor, next.GetReset_())
			}
			fresh, end, err := advance(cursor, next)
			if err != nil {
				return err
			}
			if len(fresh) > 0 && !yield(fresh, nil) {
				return errEnough
			}
			cursor = end
			return nil
		}
		if err := events.run(ctx); !errors.Is(err, errEnough) {
			yield(nil, err)
		}
	}
}

// Home yields a change whenever the caller should fetch the user's boards, assigned cards or inbox again. A change
// with every flag set is yielded at the start and after each reconnection. While polling, such a change is
// yielded every Config.Timeout. An error ends the iteration. It is the context's error or a permanent refusal.
func (c *Client) Home(ctx context.Context) iter.Seq2[*boardlogv1.HomeChange, error] {
	return func(yield func(*boardlogv1.HomeChange, error) bool) {
		home := link{client: c, topic: func() topic { return topic{} }}
		home.apply = func(next *frame) error {
			if next.GetHome() != nil && !yield(next.GetHome(), nil) {
				return errEnough
			}
			return nil
		}
		if err := home.run(ctx); !errors.Is(err, errEnough) {
			yield(nil, err)
		}
	}
}

// checkStart validates a board id and a cursor, and returns the same refusal as the server would. The client
// checks them itself, because a URL with invalid values might never reach the server.
func checkStart(boardID, after string) (api.Cursor, error) {
	cursor, err := api.ParseCursor(after)
	reason := boardlogv1.Reason_REASON_CURSOR_MALFORMED
	if !api.ValidID(boardID) {
		reason, err = boardlogv1.Reason_REASON_INVALID, fmt.Errorf("board id %.80q is not 1 to 64 letters, digits, _ and -", boardID)
	}
	if err != nil {
		return cursor, refusalError(connect.CodeInvalidArgument, err.Error(), &boardlogv1.Refusal{Reason: reason})
	}
	return cursor, nil
}

var errGap = errors.New("events are missing")

// advance returns the frame's events that come after the cursor at, and the new cursor. It skips duplicates. If
// it finds a gap, it returns an error and no events, so that a request is never partly applied.
func advance(at api.Cursor, next *frame) (fresh []*boardlogv1.Event, end api.Cursor, err error) {
	fresh, end = next.GetEvents(), at
	for len(fresh) > 0 && fresh[0].GetSeq() <= at.Seq {
		fresh = fresh[1:]
	}
	for _, event := range fresh {
		if event.GetSeq() != end.Seq+1 {
			return nil, at, fmt.Errorf("%w: event %d came after %d", errGap, event.GetSeq(), end.Seq)
		}
		end = api.CursorAfter(event)
	}
	stated, err := api.ParseCursor(next.GetCursor())
	switch {
	case err != nil:
		return nil, at, err
	case stated.Seq > end.Seq:
		return nil, at, fmt.Errorf("%w: cursor %s came after event %d", errGap, stated, end.Seq)
	case stated.Seq < end.Seq:
	case end.Tag == "":
		end = stated
	case stated.Tag != "" && stated.Tag != end.Tag:
		return nil, at, fmt.Errorf("%w: cursor %s came in place of %s", errGap, stated, end)
	}
	return fresh, end, nil
}
