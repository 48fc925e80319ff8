package query

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// openWorkspace limits a call to the workspace's boards that the caller may see. It refuses a caller who sees
// none and is not a member. It fails if a board cannot be read, since a sum without that board would be wrong.
func (c *call) openWorkspace(ctx context.Context, workspaceID string) error {
	candidates, err := c.candidateBoards(ctx, workspaceID)
	if err != nil {
		return err
	}
	end, err := c.log.End(ctx)
	if err != nil {
		return err
	}
	current := c.summaries.AsOf(ctx, end)
	c.workspaceViews = current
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
