package query

import (
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/internal/readmodel/search"
	"github.com/boardlog/boardlog/projections/store"
)

// ListBoards implements QueryService.
func (s Service) ListBoards(ctx context.Context, request *boardlogv1.ListBoardsRequest) (*boardlogv1.ListBoardsResponse, error) {
	return s.newCall(ctx, request.GetMinPosition()).listBoards(ctx, request)
}

func (c *call) listBoards(ctx context.Context, request *boardlogv1.ListBoardsRequest) (*boardlogv1.ListBoardsResponse, error) {
	query, err := c.boardsQuery(ctx, request.GetWorkspaceId())
	if err != nil {
		return nil, err
	}
	query.Omit = []string{"description", "members", "_viewers"}
	if name := request.GetName(); name != "" {
		query.Where = append(query.Where,
			equal("_sortName", search.SortKey(name)), equal("_naturalName", search.NaturalKey(name)), equal("name", name))
	}
	if request.Archived != nil {
		query.Where = append(query.Where, equal("archived", request.GetArchived()))
	}
	boards, next, err := listing[documents.Board, *boardlogv1.BoardView]{
		projection: documents.Boards, queries: []store.Query{inNameOrder(query, request.GetOrder())}, show: boardView,
	}.page(ctx, c, request)
	if err != nil {
		return nil, err
	}
	incomplete, err := c.mayBeIncomplete(ctx, documents.Boards)
	if err != nil {
		return nil, err
	}
	return &boardlogv1.ListBoardsResponse{Boards: boards, NextPageToken: next, Incomplete: incomplete}, nil
}

func boardView(board *documents.Board, role boardlogv1.Role) (*boardlogv1.BoardView, error) {
	return &boardlogv1.BoardView{
		Id: board.ID, Name: board.Name, WorkspaceId: board.WorkspaceID, Archived: board.Archived, Role: role,
		CardCount: uint32(board.CardCount), LastActivityAt: timestamppb.New(board.LastActivityAt), Seq: uint64(board.Seq),
		VisibleCardCount: uint32(board.VisibleCardCount),
		Visibility:       boardlogv1.Visibility(boardlogv1.Visibility_value[board.Visibility]), TimeZone: board.TimeZone,
	}, nil
}

// ListWorkspaces implements QueryService.
func (s Service) ListWorkspaces(
	ctx context.Context, request *boardlogv1.ListWorkspacesRequest,
) (*boardlogv1.ListWorkspacesResponse, error) {
	c := s.newCall(ctx, request.GetMinPosition())
	query := c.workspacesQuery()
	query.Omit = []string{"members", "_viewers"}
	workspaces, next, err := listing[documents.Workspace, *boardlogv1.WorkspaceView]{
		projection: documents.Workspaces, queries: []store.Query{inNameOrder(query, request.GetOrder())}, show: workspaceView,
	}.page(ctx, c, request)
	if err != nil {
		return nil, err
	}
	return &boardlogv1.ListWorkspacesResponse{Workspaces: workspaces, NextPageToken: next}, nil
}

func workspaceView(workspace *documents.Workspace, role boardlogv1.Role) (*boardlogv1.WorkspaceView, error) {
	return &boardlogv1.WorkspaceView{
		Id: workspace.ID, Name: workspace.Name, Role: role, MemberCount: uint32(workspace.MemberCount),
	}, nil
}
