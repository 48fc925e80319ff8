package remote

import (
	"context"
	"errors"
	"fmt"
	"io"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Follow hands take each batch of a board's events after a cursor, until ctx ends or something
// fails. It never skips an event: where it cannot go on, its error has the cursor to resume from.
func (c *Client) Follow(ctx context.Context, boardID, after string, take func([]*boardlogv1.Event) error) error {
	stream, err := c.Replay.Watch(ctx, &boardlogv1.WatchRequest{Boards: []*boardlogv1.WatchedBoard{{BoardId: boardID, After: after}}})
	if err != nil {
		return err
	}
	defer stream.Close()
	for {
		frame, err := stream.Receive()
		switch {
		case errors.Is(err, io.EOF):
			return fmt.Errorf("the server ended the stream; resume with --after %s", after)
		case err != nil:
			return fmt.Errorf("stopped following at --after %s: %w", after, err)
		case frame.GetClosed() != nil:
			return fmt.Errorf("board %q can no longer be read (%s)", boardID, frame.GetClosed().GetReason())
		case frame.GetReset_() != nil:
			return fmt.Errorf("cursor %s is not in this board's history (%s); replay the board from its start", after, frame.GetReset_().GetReason())
		case len(frame.GetEvents()) == 0:
			continue
		}
		if err := take(frame.GetEvents()); err != nil {
			return err
		}
		after = frame.GetCursor()
	}
}
