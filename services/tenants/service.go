// Package tenants serves TenantService, which manages a workspace as a whole. It learns a workspace's boards from
// the log, so an export or a deletion never misses one because the projections are behind.
package tenants

import (
	"context"
	"slices"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/boardsummary"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/filestore"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/command"
)

// boardsPerMessage keeps a message of an export under 1 MiB.
const boardsPerMessage = 10_000

// Service implements TenantService.
type Service struct {
	Log       *eventlog.Log
	Summaries *boardsummary.Cache
	Commands  command.Service
	Accounts  auth.Service
	Files     *filestore.Store
}

// GetWorkspaceUsage implements TenantService.
func (s Service) GetWorkspaceUsage(
	ctx context.Context, request *boardlogv1.GetWorkspaceUsageRequest,
) (*boardlogv1.GetWorkspaceUsageResponse, error) {
	id, walls := request.GetWorkspaceId(), s.Accounts.Walls
	states, err := walls.Overseen(ctx, auth.UserOf(ctx), id)
	if err != nil {
		return nil, err
	}
	fileBytes, err := s.Files.WorkspaceBytes(ctx, id)
	if err != nil {
		return nil, err
	}
	used := walls.Catalog.Usage(id)
	return &boardlogv1.GetWorkspaceUsageResponse{
		Boards: uint32(used.Boards), StorageBytes: uint64(used.Bytes), FileBytes: fileBytes,
		Limits: states[id].Get(api.WorkspaceKey).GetWorkspace().GetLimits(),
	}, nil
}

// ExportWorkspace implements TenantService.
func (s Service) ExportWorkspace(
	ctx context.Context, request *boardlogv1.ExportWorkspaceRequest,
	stream boardlogv1connect.TenantServiceExportWorkspaceServerStream,
) error {
	id, walls := request.GetWorkspaceId(), s.Accounts.Walls
	if _, err := walls.Overseen(ctx, auth.UserOf(ctx), id); err != nil {
		return err
	}
	boardIDs, err := s.boardsWith(ctx, id, boardlogv1.Role_ROLE_VIEWER)
	if err != nil {
		return err
	}
	view, err := walls.Boards.Current(ctx, eventlog.Workspace(id))
	if err != nil {
		return err
	}
	// A full disk must not stop an export.
	entry := &boardlogv1.AuditEntry{Action: auditlog.WorkspaceExported, WorkspaceId: id}
	if err := auth.Record(natsconn.Essential(ctx), s.Accounts.Audit, entry); err != nil {
		return err
	}
	for commit, err := range s.Log.Read(ctx, eventlog.Workspace(id), eventlog.Mark{}, view.Head) {
		if err == nil && commit.Purged || view.Purged {
			err = refusal.New(refusal.NotFound, "workspace %q was deleted during the export", id)
		}
		if err == nil {
			err = stream.Send(&boardlogv1.ExportWorkspaceResponse{Events: commit.Events})
		}
		if err != nil {
			return err
		}
	}
	for some := range slices.Chunk(boardIDs, boardsPerMessage) {
		if err := stream.Send(&boardlogv1.ExportWorkspaceResponse{BoardIds: some}); err != nil {
			return err
		}
	}
	return nil
}

// boardsWith returns a workspace's boards, or refuses unless the caller has a role on every one of them. The
// refusal names no board, since the caller may not see them.
func (s Service) boardsWith(ctx context.Context, workspaceID string, need boardlogv1.Role) ([]string, error) {
	boardIDs, err := s.allBoards(ctx, workspaceID)
	if err != nil {
		return nil, err
	}
	caller, err := access.Caller(ctx, s.Summaries.Current, auth.UserOf(ctx), workspaceID)
	// Operators and auditors have their role on every board, and so have the admins of an isolated workspace.
	if err != nil || caller.Isolated || caller.SeesEveryBoard() {
		return boardIDs, err
	}
	lacking := 0
	for _, boardID := range boardIDs {
		view, err := s.Summaries.Current(ctx, eventlog.Board(boardID))
		if err != nil {
			return nil, err
		}
		if view.State.Board().GetWorkspaceId() == workspaceID && caller.RoleOn(view.State) < need {
			lacking++
		}
	}
	if lacking > 0 {
		return nil, refusal.New(refusal.Forbidden, "this needs %s on every board of the workspace, and you lack it on %d; "+
			"ask their admins to add you or to transfer them, or ask an operator", need, lacking)
	}
	return boardIDs, nil
}

// allBoards returns a workspace's boards, in order. It refuses if a board that cannot be read may be one of them. The
// refusal names no board, since that may be another tenant's.
func (s Service) allBoards(ctx context.Context, workspaceID string) ([]string, error) {
	doubtful, err := s.Accounts.Walls.Catalog.Doubtful(ctx)
	if err != nil {
		return nil, err
	}
	boardIDs := slices.DeleteFunc(s.Accounts.Walls.Catalog.Boards(workspaceID), func(boardID string) bool {
		return slices.Contains(doubtful, boardID)
	})
	for _, boardID := range doubtful {
		view, err := s.Summaries.Current(ctx, eventlog.Board(boardID))
		switch reason := refusal.ReasonOf(err); {
		case reason == refusal.Quarantined || reason == refusal.UpgradeNeeded:
			return nil, refusal.New(reason, "a board on this server cannot be read, and may belong to workspace %q; "+
				"an operator can find it with `boardlog verify`", workspaceID)
		case err != nil:
			return nil, err
		case view.State.Board().GetWorkspaceId() == workspaceID:
			boardIDs = append(boardIDs, boardID)
		}
	}
	slices.Sort(boardIDs)
	return boardIDs, nil
}
