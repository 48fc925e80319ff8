package command

import (
	"cmp"
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/board"
	"github.com/boardlog/boardlog/internal/boardcache"
	"github.com/boardlog/boardlog/internal/eventlog"
	"github.com/boardlog/boardlog/internal/ids"
	"github.com/boardlog/boardlog/internal/refusal"
	"github.com/boardlog/boardlog/services/auth"
)

// CopyBoard implements BoardService.
func (s Service) CopyBoard(ctx context.Context, request *boardlogv1.CopyBoardRequest) (*boardlogv1.CopyBoardResponse, error) {
	boards, user := s.Writer.boards, auth.UserOf(ctx)
	now, err := boards.Authorize(ctx, user, request.GetBoardId(), boardlogv1.Role_ROLE_VIEWER)
	if err != nil {
		return nil, err
	}
	point := boardcache.Point{Time: request.GetAtTime()}
	if at, ok := request.GetAt().(*boardlogv1.CopyBoardRequest_AtSeq); ok {
		point.Seq = &at.AtSeq
	}
	source, err := boards.At(ctx, eventlog.Board(request.GetBoardId()), now, point)
	if err != nil {
		return nil, err
	}
	if source.Head.Seq == 0 {
		return nil, refusal.New(refusal.Invalid, "the board did not exist yet at that point; choose a later one")
	}
	caller, err := boards.Caller(ctx, user, request.GetWorkspaceId())
	if err != nil {
		return nil, err
	}
	copyID := cmp.Or(request.GetNewBoardId(), ids.New())
	copied, err := board.Copy(source.State,
		board.Request{ID: ids.New(), Target: copyID, Caller: caller, Now: s.Writer.now(), NewID: ids.New},
		request.GetName(), request.GetWorkspaceId())
	if err != nil {
		return nil, err
	}
	head, err := s.Writer.Create(ctx, copyID, copied.Events)
	if err != nil {
		return nil, err
	}
	return &boardlogv1.CopyBoardResponse{BoardId: copyID, Cursor: head.Cursor().String(), Position: head.Position().String()}, nil
}
