package tenants

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/services/auth"
)

// deletion is one call of DeleteWorkspace.
type deletion struct {
	Service
	workspaceID string
	done        *boardlogv1.DeleteWorkspaceResponse
}

// DeleteWorkspace implements TenantService. The workspace itself goes last, so that its admins can repeat an
// interrupted call.
func (s Service) DeleteWorkspace(
	ctx context.Context, request *boardlogv1.DeleteWorkspaceRequest,
) (*boardlogv1.DeleteWorkspaceResponse, error) {
	d := deletion{Service: s, workspaceID: request.GetWorkspaceId(), done: new(boardlogv1.DeleteWorkspaceResponse)}
	if board.IsPersonalWorkspace(d.workspaceID) {
		return nil, refusal.New(refusal.Invalid, "a personal workspace cannot be deleted; purge its boards instead")
	}
	caller, err := access.Caller(ctx, s.Accounts.Walls.Boards.Current, auth.UserOf(ctx), d.workspaceID)
	if err != nil {
		return nil, err
	}
	refused := caller.RequireInWorkspace(d.workspaceID, boardlogv1.Role_ROLE_ADMIN)
	if refused == nil {
		err = d.empty(ctx)
	} else if refusal.ReasonOf(refused) != refusal.NotFound {
		err = refused
	}
	if err != nil {
		return nil, err
	}
	// For a caller with no role, this succeeds only if it repeats a deletion.
	tombstone, err := s.Commands.PurgeWorkspace(ctx, d.workspaceID)
	if refusal.ReasonOf(err) == refusal.BoardNotFound {
		return nil, board.Caller{}.RequireInWorkspace(d.workspaceID, boardlogv1.Role_ROLE_ADMIN)
	}
	if err != nil {
		return nil, err
	}
	d.done.Position = tombstone.Position().String()
	if err := d.removeLateArrivals(context.WithoutCancel(ctx)); err != nil {
		return nil, err
	}
	return d.done, nil
}

// empty purges the workspace's boards, and erases its managed users except the caller.
func (d deletion) empty(ctx context.Context) error {
	boardIDs, err := d.boardsWith(ctx, d.workspaceID, boardlogv1.Role_ROLE_ADMIN)
	if err != nil {
		return err
	}
	entry := &boardlogv1.AuditEntry{Action: auditlog.WorkspaceDeleted, WorkspaceId: d.workspaceID}
	if err := auth.Record(natsconn.Essential(ctx), d.Accounts.Audit, entry); err != nil {
		return err
	}
	if err := d.purge(ctx, boardIDs); err != nil {
		return err
	}
	return d.eraseUsers(ctx, auth.UserOf(ctx).GetId())
}

// removeLateArrivals removes the boards and users that were added during the deletion. Nobody has a role in the
// workspace any more, so it acts with an operator's rights.
func (d deletion) removeLateArrivals(ctx context.Context) error {
	ctx = auth.WithUser(ctx, &boardlogv1.User{Id: auth.UserOf(ctx).GetId(), Role: boardlogv1.ServerRole_SERVER_ROLE_OPERATOR})
	if err := d.Accounts.Walls.Catalog.Sync(ctx); err != nil {
		return err
	}
	if err := d.purge(ctx, d.Accounts.Walls.Catalog.Boards(d.workspaceID)); err != nil {
		return err
	}
	return d.eraseUsers(ctx, "")
}

func (d deletion) purge(ctx context.Context, boardIDs []string) error {
	for _, boardID := range boardIDs {
		var tombstone eventlog.Mark
		err := ctx.Err()
		if err == nil {
			tombstone, err = d.Commands.PurgeBoardIn(ctx, boardID, d.workspaceID)
		}
		if refusal.ReasonOf(err) == refusal.BoardNotFound { // It was transferred or purged meanwhile.
			continue
		}
		if err != nil {
			return err
		}
		d.done.Boards++
		d.done.Position = tombstone.Position().String()
	}
	return nil
}

func (d deletion) eraseUsers(ctx context.Context, except string) error {
	for _, userID := range d.Accounts.Walls.Catalog.EverMembers(d.workspaceID) {
		account, err := d.Accounts.Users.Current(ctx, userID)
		if err != nil {
			return err
		}
		if account.GetUser().GetWorkspaceId() != d.workspaceID || userID == except {
			continue
		}
		if err := d.Accounts.Erase(ctx, userID); err != nil {
			return err
		}
		d.done.Users++
	}
	return nil
}
