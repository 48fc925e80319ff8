package command

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/board"
	"github.com/boardlog/boardlog/internal/eventlog"
)

// PurgeBoard implements BoardService. The tombstone alone ends all access, and whichever node
// next loads the board finishes a purge that was cut short.
func (s Service) PurgeBoard(ctx context.Context, request *boardlogv1.PurgeBoardRequest) (*boardlogv1.PurgeBoardResponse, error) {
	next, err := newJob(ctx, "", request)
	if err != nil {
		return nil, err
	}
	next.key, next.alone = eventlog.Board(request.GetBoardId()), true
	next.decide = func(state *board.State, request board.Request) (board.Decision, error) {
		if err := request.Caller.Require(request.Target, state, boardlogv1.Role_ROLE_ADMIN); err != nil {
			return board.Decision{}, err
		}
		tombstone := board.PurgeEvent(state, request)
		return board.Decision{Outcome: board.Outcome{Events: []*boardlogv1.Event{tombstone}, State: state.Apply(tombstone)}}, nil
	}
	result, err := s.Writer.submit(ctx, next)
	if err != nil {
		return nil, err
	}
	if err := s.Writer.log.Purge(context.WithoutCancel(ctx), next.key, eventlog.Mark{StreamSeq: result.position.Seq}); err != nil {
		return nil, err
	}
	return &boardlogv1.PurgeBoardResponse{Position: result.position.String()}, nil
}
