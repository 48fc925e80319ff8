package command

import (
	"context"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// dropOldRoles takes a former member of an isolated workspace off its boards. Call it before the user joins, so that
// even after a crash they never get their old roles back. It does nothing unless admin may add the user.
func (w *Writer) dropOldRoles(ctx context.Context, admin *boardlogv1.User, workspaceID, userID string) error {
	if w.catalog == nil || workspaceID == "" || userID == admin.GetId() {
		return nil
	}
	caller, err := access.Caller(ctx, w.boards.Current, admin, workspaceID)
	if err != nil {
		return err
	}
	workspace := caller.Workspaces[workspaceID]
	mayAdd := caller.RequireInWorkspace(workspaceID, boardlogv1.Role_ROLE_ADMIN) == nil
	if !mayAdd || workspace == nil || workspace.Get(api.MemberKey(userID)) != nil {
		return nil
	}
	if err := w.catalog.Sync(ctx); err != nil || !w.catalog.EverMember(workspaceID, userID) {
		return err
	}
	for _, boardID := range w.catalog.Boards(workspaceID) {
		_, err := w.submit(ctx, &pendingWrite{
			key: eventlog.Board(boardID), requestID: ids.New(), user: admin,
			decide: func(state *board.State, request board.Request) (board.Decision, error) {
				outcome, err := board.DropFormerMember(state, request, workspaceID, userID)
				return board.Decision{Outcome: outcome}, err
			},
		})
		if err != nil {
			return err
		}
	}
	return nil
}
