package command

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// PurgeBoard implements BoardService. All access ends as soon as the tombstone is stored. The history is then
// removed, even if the caller has disconnected. If that removal fails, an erasure.Sweeper does it later.
func (s Service) PurgeBoard(ctx context.Context, request *boardlogv1.PurgeBoardRequest) (*boardlogv1.PurgeBoardResponse, error) {
	write, err := newWrite(ctx, "", request)
	if err != nil {
		return nil, err
	}
	write.key, write.alone, write.erases = eventlog.Board(request.GetBoardId()), true, true
	write.decide = func(state *board.State, request board.Request) (board.Decision, error) {
		if err := request.Caller.Require(request.Target, state, boardlogv1.Role_ROLE_ADMIN); err != nil {
			return board.Decision{}, err
		}
		tombstone := board.PurgeEvent(state, request)
		return board.Decision{Outcome: board.Outcome{Events: []*boardlogv1.Event{tombstone}, State: state.Apply(tombstone)}}, nil
	}
	result, err := s.Writer.submit(ctx, write)
	ctx = context.WithoutCancel(ctx)
	tombstone := eventlog.Mark{StreamSeq: result.position.Seq, Tag: result.position.Tag}
	if refusal.ReasonOf(err) == refusal.BoardNotFound {
		tombstone, err = s.earlierPurge(ctx, write)
	}
	if err != nil {
		return nil, err
	}
	if err := s.Writer.log.Purge(ctx, write.key, tombstone); err != nil {
		return nil, err
	}
	return &boardlogv1.PurgeBoardResponse{Position: tombstone.Position().String()}, nil
}

// earlierPurge returns the tombstone of a board that is already purged, if the caller may repeat
// the purge. Any other caller gets the refusal for a board that never existed.
func (s Service) earlierPurge(ctx context.Context, write *pendingWrite) (eventlog.Mark, error) {
	noBoard := refusal.NoBoard(write.key.BoardID())
	caller, err := access.Caller(ctx, s.Writer.boards.Current, write.user)
	if err != nil {
		return eventlog.Mark{}, err
	}
	head, err := s.Writer.log.Head(ctx, write.key)
	if err != nil {
		return eventlog.Mark{}, err
	}
	if head == nil || !head.Purged {
		return eventlog.Mark{}, noBoard
	}
	if err := head.Decode(); err != nil {
		return eventlog.Mark{}, err
	}
	if !caller.MayRepeatPurge(write.key.BoardID(), head.Events[len(head.Events)-1]) {
		return eventlog.Mark{}, noBoard
	}
	return head.Mark, nil
}
