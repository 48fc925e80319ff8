// Package access authorizes a user on a board. It loads the board and its workspace from the log's
// cache, never from MongoDB, and lets the domain model decide.
package access

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// Authorize returns the view of a board on which the user has the role needed.
func Authorize(
	ctx context.Context, source boardcache.Source, user *boardlogv1.User, boardID string, need boardlogv1.Role,
) (boardcache.View, error) {
	view, _, err := AuthorizeCaller(ctx, source, user, boardID, need)
	return view, err
}

// AuthorizeCaller is Authorize, and also returns the caller, who can tell their role on the view's state.
func AuthorizeCaller(
	ctx context.Context, source boardcache.Source, user *boardlogv1.User, boardID string, need boardlogv1.Role,
) (boardcache.View, board.Caller, error) {
	view, err := source(ctx, eventlog.Board(boardID))
	if err != nil {
		return boardcache.View{}, board.Caller{}, err
	}
	caller, err := Caller(ctx, source, user, WorkspaceOf(ctx, view.State))
	if err == nil {
		err = caller.Require(boardID, view.State, need)
	}
	if err != nil {
		return boardcache.View{}, board.Caller{}, err
	}
	return view, caller, nil
}

// AuthorizeViewer admits a viewer from the cached state, with no I/O. Before it refuses one, it
// reads the head of the log, because another node may just have given them a role.
func AuthorizeViewer(
	ctx context.Context, boards *boardcache.Cache, user *boardlogv1.User, boardID string,
) (boardcache.View, error) {
	view, err := Authorize(ctx, boards.Cached, user, boardID, boardlogv1.Role_ROLE_VIEWER)
	if refusal.ReasonOf(err) != refusal.BoardNotFound {
		return view, err
	}
	return Authorize(ctx, boards.Current, user, boardID, boardlogv1.Role_ROLE_VIEWER)
}

// Caller returns a user with the state of the workspaces named. Empty ids are ignored. A user who is limited to
// one workspace gets that one instead.
func Caller(
	ctx context.Context, source boardcache.Source, user *boardlogv1.User, workspaceIDs ...string,
) (board.Caller, error) {
	caller := board.Caller{
		ID: user.GetId(), Role: user.GetRole(), Aliases: user.GetAliasIds(), OnlyBoards: user.GetTokenScope().GetBoardIds(),
		OnlyWorkspace: OnlyWorkspace(user), WorkspaceToken: user.GetTokenScope().GetWorkspaceId() != "", Isolated: Isolated(ctx),
	}
	if caller.OnlyWorkspace != "" {
		workspaceIDs = []string{caller.OnlyWorkspace}
	}
	for _, id := range workspaceIDs {
		if id == "" || board.IsPersonalWorkspace(id) || caller.Workspaces[id] != nil {
			continue
		}
		view, err := source(ctx, eventlog.Workspace(id))
		if err != nil {
			return board.Caller{}, err
		}
		if caller.Workspaces == nil {
			caller.Workspaces = map[string]*board.State{}
		}
		caller.Workspaces[id] = view.State
	}
	return caller, nil
}
