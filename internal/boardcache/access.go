package boardcache

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/board"
	"github.com/boardlog/boardlog/internal/eventlog"
	"github.com/boardlog/boardlog/internal/refusal"
)

// Caller returns a user with the current state of the workspaces named. Empty ids are ignored.
func (c *Cache) Caller(ctx context.Context, user *boardlogv1.User, workspaceIDs ...string) (board.Caller, error) {
	return CallerFrom(ctx, c.Current, user, workspaceIDs...)
}

// Authorize returns the current view of a board on which the user has the role needed.
func (c *Cache) Authorize(ctx context.Context, user *boardlogv1.User, boardID string, need boardlogv1.Role) (View, error) {
	return authorize(ctx, c.Current, user, boardID, need)
}

// AuthorizeCached is Authorize on what the feed has brought, for a caller that follows the feed.
func (c *Cache) AuthorizeCached(ctx context.Context, user *boardlogv1.User, boardID string, need boardlogv1.Role) (View, error) {
	return authorize(ctx, c.Cached, user, boardID, need)
}

// AuthorizeFollowing lets a viewer in on what the feed has brought, with no I/O, but refuses only
// on the head of the log: their role may be new on another node.
func (c *Cache) AuthorizeFollowing(ctx context.Context, user *boardlogv1.User, boardID string) (View, error) {
	if view, err := c.AuthorizeCached(ctx, user, boardID, boardlogv1.Role_ROLE_VIEWER); refusal.ReasonOf(err) != refusal.BoardNotFound {
		return view, err
	}
	return c.Authorize(ctx, user, boardID, boardlogv1.Role_ROLE_VIEWER)
}

// Source gives views: Current, Cached, or something that remembers their answers.
type Source func(ctx context.Context, key eventlog.Key) (View, error)

// CallerFrom is Caller with views from a given source.
func CallerFrom(ctx context.Context, source Source, user *boardlogv1.User, workspaceIDs ...string) (board.Caller, error) {
	caller := board.Caller{ID: user.GetId(), Role: user.GetRole(), OnlyBoards: user.GetTokenScope().GetBoardIds()}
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

func authorize(ctx context.Context, source Source, user *boardlogv1.User, boardID string, need boardlogv1.Role) (View, error) {
	view, err := source(ctx, eventlog.Board(boardID))
	if err != nil {
		return View{}, err
	}
	caller, err := CallerFrom(ctx, source, user, view.State.SharedWorkspace())
	if err == nil {
		err = caller.Require(boardID, view.State, need)
	}
	if err != nil {
		return View{}, err
	}
	return view, nil
}
