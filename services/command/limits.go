package command

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/catalog"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/auth"
)

// Isolate makes the Writer treat workspaces as tenants, and hold each to its limits. Call it before any write.
func (w *Writer) Isolate(workspaces *catalog.Catalog) {
	w.catalog, w.lifetime = workspaces, access.WithIsolation(w.lifetime)
}

// WithRoom calls create, which adds a board of about the given size to a workspace, unless that would pass one of
// the workspace's limits. The caller must have been authorized to create the board.
func (w *Writer) WithRoom(ctx context.Context, workspaceID string, bytes int, create func() error) error {
	if w.catalog == nil {
		return create()
	}
	return w.inTurn(ctx, workspaceID, func() error {
		caller, err := access.Caller(ctx, w.boards.Current, auth.UserOf(ctx), workspaceID)
		if err != nil {
			return err
		}
		if err := w.checkRoom(caller, workspaceID, catalog.Usage{Boards: 1, Bytes: bytes}); err != nil {
			return err
		}
		return create()
	})
}

// enters returns the workspace that a write may bring its board into, or "".
func (write *pendingWrite) enters() string {
	if len(write.workspaces) > 0 {
		return write.workspaces[len(write.workspaces)-1]
	}
	if write.createsBoard {
		return access.OnlyWorkspace(write.user)
	}
	return ""
}

// inTurn runs work that may add a board to a workspace. If the workspace has limits, such work runs one at a time
// on this node, and with an up-to-date catalog.
func (w *Writer) inTurn(ctx context.Context, workspaceID string, work func() error) error {
	if workspaceID == "" {
		return work()
	}
	caller, err := access.Caller(ctx, w.boards.Current, auth.UserOf(ctx), workspaceID)
	if err != nil {
		return err
	}
	if limitsOf(caller, workspaceID) == nil || caller.RoleInWorkspace(workspaceID) < boardlogv1.Role_ROLE_EDITOR {
		return work()
	}
	var failed error
	err = w.exclusively(ctx, 0, func() {
		if failed = w.catalog.Sync(ctx); failed == nil {
			failed = work()
		}
	}, eventlog.Workspace(workspaceID))
	if err != nil {
		return err
	}
	return failed
}

// checkLimits refuses a decision that would take a workspace past its limits. Erasing, changing members and moving
// a board out are always allowed.
func (a *attempt) checkLimits(write *pendingWrite, caller board.Caller, decision board.Decision) error {
	if write.key.BoardID() == "" || len(decision.Events) == 0 {
		return nil
	}
	workspaceID := decision.State.Board().GetWorkspaceId()
	added := catalog.Usage{Bytes: sizeOf(decision.Events)}
	switch {
	case workspaceID != a.main.state.Board().GetWorkspaceId():
		_, history := a.writer.catalog.Board(write.key.BoardID())
		added.Boards, added.Bytes = 1, added.Bytes+history
	case !slices.ContainsFunc(decision.Events, needsRoom):
		return nil
	}
	if err := a.writer.checkRoom(caller, workspaceID, added); err != nil || len(decision.Other.Events) == 0 {
		return err
	}
	return a.writer.checkRoom(caller, decision.Other.State.Board().GetWorkspaceId(), catalog.Usage{Bytes: sizeOf(decision.Other.Events)})
}

func needsRoom(event *boardlogv1.Event) bool {
	kind := event.GetType()
	return kind != api.EventBoardPurged && kind != api.EventRecordRedacted && !strings.HasPrefix(kind, "member.")
}

func (w *Writer) checkRoom(caller board.Caller, workspaceID string, added catalog.Usage) error {
	allowed := limitsOf(caller, workspaceID)
	if allowed == nil {
		return nil
	}
	used := w.catalog.Usage(workspaceID)
	if most := int(allowed.GetBoards()); most > 0 && added.Boards > 0 {
		if err := (limits.Limit{Name: "boards in a workspace", Max: most, Reason: refusal.Full}).Check(used.Boards + added.Boards); err != nil {
			return err
		}
	}
	if most := int(min(allowed.GetStorageBytes(), math.MaxInt)); most > 0 {
		return limits.Limit{Name: "bytes of history in a workspace", Max: most, Reason: refusal.Full}.Check(used.Bytes + added.Bytes)
	}
	return nil
}

// limitsOf returns the limits of a workspace that was loaded for a caller, or nil if it has none.
func limitsOf(caller board.Caller, workspaceID string) *boardlogv1.WorkspaceLimits {
	if state := caller.Workspaces[workspaceID]; state != nil {
		return state.Get(api.WorkspaceKey).GetWorkspace().GetLimits()
	}
	return nil
}
