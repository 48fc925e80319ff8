package command

import (
	"cmp"
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/auth"
)

// copyCost is the memory that copying a board needs, as a multiple of the board's size. It covers
// the new state, the commits, and the encoded commits that are being sent to the log.
const copyCost = 3

// CopyBoard implements BoardService.
func (s Service) CopyBoard(ctx context.Context, request *boardlogv1.CopyBoardRequest) (response *boardlogv1.CopyBoardResponse, err error) {
	boards, boardID := s.Writer.boards, request.GetBoardId()
	point := boardcache.Point{Time: request.GetAtTime()}
	if at, ok := request.GetAt().(*boardlogv1.CopyBoardRequest_AtSeq); ok {
		point.Seq = &at.AtSeq
	}
	present := func(ctx context.Context) (boardcache.View, error) {
		return access.Authorize(ctx, boards.Current, auth.UserOf(ctx), boardID, boardlogv1.Role_ROLE_VIEWER)
	}
	visit := boardcache.Visit{Key: eventlog.Board(boardID), Present: present, Points: []boardcache.Point{point}, Copies: copyCost}
	err = boards.Visit(ctx, visit, func(now boardcache.View, views []boardcache.View) (err error) {
		response, err = s.copyOf(ctx, now, views[0], request)
		return err
	})
	return response, err
}

func (s Service) copyOf(
	ctx context.Context,
	now, source boardcache.View,
	request *boardlogv1.CopyBoardRequest,
) (*boardlogv1.CopyBoardResponse, error) {
	if source.Head.Seq == 0 {
		return nil, refusal.New(refusal.Invalid, "the board did not exist yet at that point; choose a later one")
	}
	workspaceID, holder := request.GetWorkspaceId(), ""
	if access.Isolated(ctx) {
		holder = now.State.Board().GetWorkspaceId()
		workspaceID = cmp.Or(workspaceID, holder)
	}
	caller, err := access.Caller(ctx, s.Writer.boards.Current, auth.UserOf(ctx), workspaceID, holder)
	if err == nil {
		err = caller.RequireMayTakeOut(now.State, workspaceID)
	}
	if err != nil {
		return nil, err
	}
	departed, err := s.Users.Departed(ctx, s.Writer.boards.Current, source.State)
	if err != nil {
		return nil, err
	}
	copyID := cmp.Or(request.GetNewBoardId(), ids.New())
	copied, err := board.Copy(source.State,
		board.Request{ID: ids.New(), Target: copyID, Caller: caller, Now: s.Writer.now(), NewID: ids.New, Departed: departed},
		request.GetName(), workspaceID)
	if err != nil {
		return nil, err
	}
	var head eventlog.Mark
	err = s.Writer.WithRoom(ctx, workspaceID, copied.State.Bytes(), func() (err error) {
		if err := s.Writer.holdCopiedFiles(ctx, request.GetBoardId(), now, copyID, copied); err != nil {
			return err
		}
		head, err = s.Writer.Create(ctx, copyID, copied.Events)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &boardlogv1.CopyBoardResponse{BoardId: copyID, Cursor: head.Cursor().String(), Position: head.Position().String()}, nil
}
