package remote

import (
	"context"
	"errors"
	"iter"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

var errRedactedMeanwhile = errors.New("text was redacted while the board was being read, so the export " +
	"might hold it and could not be imported; export the board again")

// EventsToExport is like Events, but fails if text is redacted during the export. Pages read before the
// redaction could contain the text while later pages do not, and an import would reject that file.
func (c *Client) EventsToExport(ctx context.Context, boardID string) iter.Seq2[*boardlogv1.Event, error] {
	return func(yield func(*boardlogv1.Event, error) bool) {
		request := &boardlogv1.GetBoardRequest{
			BoardId: boardID, Filter: &boardlogv1.RecordFilter{WithoutComments: true, WithoutArchivedCards: true},
		}
		start, err := WhenAdmitted(ctx, func() (*boardlogv1.GetBoardResponse, error) { return c.Replay.GetBoard(ctx, request) })
		if err != nil {
			yield(nil, err)
			return
		}
		startSeq := SeqOf(start.GetCursor())
		for event, err := range c.Events(ctx, boardID) {
			if event.GetType() == api.EventRecordRedacted && event.GetSeq() > startSeq {
				event, err = nil, errRedactedMeanwhile
			}
			if !yield(event, err) || err != nil {
				return
			}
		}
	}
}
