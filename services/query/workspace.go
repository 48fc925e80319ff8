package query

import (
	"context"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/boardcache"
	"github.com/boardlog/boardlog/internal/eventlog"
)

// feedWait is how long the feed may take to reach the end of the log, before it is quicker to ask
// the log about each board.
const feedWait = 250 * time.Millisecond

// openWorkspace makes a call a query of a workspace's boards that the caller may see. It refuses
// one who neither sees any nor is a member. A board that cannot be read fails it, since a sum
// without that board would be wrong.
func (s Service) openWorkspace(ctx context.Context, c *call, workspaceID string) error {
	candidates, err := c.candidateBoards(ctx, workspaceID)
	if err != nil {
		return err
	}
	current, err := s.currentViews(ctx)
	if err != nil {
		return err
	}
	caller, err := boardcache.CallerFrom(ctx, current, c.user, workspaceID)
	if err != nil {
		return err
	}
	for _, boardID := range candidates {
		view, err := current(ctx, eventlog.Board(boardID))
		if err != nil {
			return err
		}
		if view.State.Board().GetWorkspaceId() == workspaceID && caller.Reaches(boardID) && caller.RoleOn(view.State) != noRole {
			c.read.BoardIDs = append(c.read.BoardIDs, boardID)
		}
	}
	if len(c.read.BoardIDs) > 0 {
		return nil
	}
	return caller.RequireInWorkspace(workspaceID, boardlogv1.Role_ROLE_VIEWER)
}

// currentViews returns a source of views that hold every commit acknowledged before the call.
// Once the feed has passed where the log ends now, the cache is one, for a single round trip.
func (s Service) currentViews(ctx context.Context) (boardcache.Source, error) {
	end, err := s.Log.End(ctx)
	if err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, feedWait)
	defer cancel()
	if end > 0 {
		if _, err := s.Feed.Wait(waiting, end-1); err == nil {
			return s.Boards.Cached, nil
		}
	}
	return s.Boards.Current, nil
}
