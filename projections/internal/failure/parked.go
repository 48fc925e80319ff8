package failure

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/store"
)

// FindParked says where and why a board is parked in a collection. It returns nil if the board is not parked.
func FindParked(ctx context.Context, documents store.Collection, key eventlog.Key) (*boardlogv1.ParkedBoard, error) {
	notes, err := documents.Parked(ctx, []string{string(key)}, 1)
	if len(notes) == 0 {
		return nil, err
	}
	return DescribeParked(notes[0]), nil
}

// DescribeParked converts a stored note to the API's message.
func DescribeParked(note store.Parked) *boardlogv1.ParkedBoard {
	key := eventlog.Key(note.Owner)
	return &boardlogv1.ParkedBoard{
		BoardId: key.BoardID(), WorkspaceId: key.WorkspaceID(), Seq: uint64(note.Seq), Cause: note.Cause,
	}
}
