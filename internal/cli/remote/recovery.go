package remote

import (
	"context"
	"errors"
	"io"
	"iter"
	"strconv"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// BulkUndo yields the messages of one call. An error is the last thing that it yields.
func (c *Client) BulkUndo(ctx context.Context, request *boardlogv1.BulkUndoRequest) iter.Seq2[*boardlogv1.BulkUndoResponse, error] {
	return func(yield func(*boardlogv1.BulkUndoResponse, error) bool) {
		stream, err := c.Recovery.BulkUndo(ctx, request)
		if err != nil {
			yield(nil, err)
			return
		}
		defer stream.Close()
		yieldEach(stream.Receive, yield)
	}
}

// Rewind is like BulkUndo, for RewindBoard.
func (c *Client) Rewind(ctx context.Context, request *boardlogv1.RewindBoardRequest) iter.Seq2[*boardlogv1.RewindBoardResponse, error] {
	return func(yield func(*boardlogv1.RewindBoardResponse, error) bool) {
		stream, err := c.Recovery.RewindBoard(ctx, request)
		if err != nil {
			yield(nil, err)
			return
		}
		defer stream.Close()
		yieldEach(stream.Receive, yield)
	}
}

func yieldEach[Message any](receive func() (Message, error), yield func(Message, error) bool) {
	for {
		message, err := receive()
		if errors.Is(err, io.EOF) || !yield(message, err) || err != nil {
			return
		}
	}
}

// RecoveryAt returns the id of the bulk undo or rewind that wrote an event. It returns "" if none did, or if there is no
// such event.
func (c *Client) RecoveryAt(ctx context.Context, boardID string, seq uint64) (string, error) {
	if seq == 0 {
		return "", nil
	}
	page, err := c.Replay.Replay(ctx, &boardlogv1.ReplayRequest{BoardId: boardID, After: strconv.FormatUint(seq-1, 10), Limit: 1})
	if api.RefusalOf(err).GetReason() == boardlogv1.Reason_REASON_CURSOR_AHEAD {
		return "", nil
	}
	if len(page.GetEvents()) == 0 {
		return "", err
	}
	return api.RecoveryOf(page.GetEvents()[0].GetRequestId()), nil
}

// Trash returns all of a board's deleted cards and lists, newest first.
func (c *Client) Trash(ctx context.Context, boardID string) ([]*boardlogv1.TrashItem, error) {
	request := &boardlogv1.ListTrashRequest{BoardId: boardID, PageSize: 5000}
	return All(ctx, c.Recovery.ListTrash, request, &request.PageToken, (*boardlogv1.ListTrashResponse).GetItems)
}

// FindTrashed returns the deleted card or list with the given key, id or name.
func FindTrashed(items []*boardlogv1.TrashItem, ref string) (*boardlogv1.Record, error) {
	const kind, advice = "deleted card or list", "`boardlog trash BOARD` lists them"
	var withID []candidate[*boardlogv1.Record]
	var all []named[*boardlogv1.Record]
	for _, item := range items {
		record := item.GetRecord()
		match := candidate[*boardlogv1.Record]{record, record.GetKey()}
		if ref == record.GetKey() || ref == api.IDOf(record.GetKey()) {
			withID = append(withID, match)
		}
		all = append(all, named[*boardlogv1.Record]{nameOf(record), match})
	}
	if len(withID) > 0 {
		return only(withID, kind, ref, advice)
	}
	return byName(all, false, kind, ref, advice)
}
