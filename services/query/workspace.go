package query

import (
	"context"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// feedWait is how long to wait for the feed to reach the end of the log. After that, it is quicker to ask the
// log about each board.
const feedWait = 250 * time.Millisecond

// openWorkspace limits a call to the workspace's boards that the caller may see. It refuses a caller who sees
// none and is not a member. It fails if a board cannot be read, since a sum without that board would be wrong.
func (s Service) openWorkspace(ctx context.Context, c *call, workspaceID string) error {
	candidates, err := c.candidateBoards(ctx, workspaceID)
	if err != nil {
		return err
	}
	current, err := s.currentViews(ctx)
	if err != nil {
		return err
	}
	caller, err := access.Caller(ctx, current, c.user, workspaceID)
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
	if len(c.read.BoardIDs) == 0 {
		if err := caller.RequireInWorkspace(workspaceID, boardlogv1.Role_ROLE_VIEWER); err != nil {
			return err
		}
	}
	return c.refuseMissing(ctx, caller, workspaceID)
}

// refuseMissing fails if a board of the workspace was parked before it had a document, so that candidateBoards
// missed it. The refusal does not name the board, since the caller may not be allowed to see it.
func (c *call) refuseMissing(ctx context.Context, caller board.Caller, workspaceID string) error {
	missing, err := c.runner.MissingFrom(ctx, documents.Boards, workspaceID)
	for _, note := range missing {
		if !caller.Reaches(eventlog.Key(note.Owner).BoardID()) {
			continue
		}
		reason := refusal.Unavailable
		if note.Reason == refusal.Quarantined.String() {
			reason = refusal.Quarantined
		}
		return refusal.New(reason,
			"a board of workspace %q is parked, so a sum would be wrong; an operator can see which", workspaceID)
	}
	return err
}

// currentViews returns a source of views that include every commit acknowledged before the call. Once the feed
// has reached the present end of the log, the cache is such a source. That saves a round trip for each board.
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
