package command

import (
	"context"
	"fmt"
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/services/auth"
)

// submitToBoard is Writer.submit. If workspaces are isolated, it also counts a board that enters a workspace, and
// adds changes of access to the audit log.
func (s Service) submitToBoard(ctx context.Context, write *pendingWrite) (result answer, err error) {
	if s.Writer.catalog == nil {
		return s.Writer.submit(ctx, write)
	}
	err = s.Writer.inTurn(ctx, write.enters(), func() error {
		result, err = s.Writer.submit(ctx, write)
		return err
	})
	if err != nil || !changesAccess(result.events) {
		return result, err
	}
	view, err := s.Writer.boards.Cached(context.WithoutCancel(ctx), write.key)
	if err != nil {
		return result, err
	}
	return result, s.recordEvents(ctx, write.key, view.State.Board().GetWorkspaceId(), result.events)
}

// checkJoiners refuses the first command that gives a role in an isolated workspace to someone whom the caller
// may not see, or who belongs to another workspace.
func (s Service) checkJoiners(ctx context.Context, workspaceID string, commands []*boardlogv1.WorkspaceCommand) error {
	for i, command := range commands {
		if command.GetSetMember() == nil {
			continue
		}
		userID := command.GetSetMember().GetUserId()
		account, err := s.Users.Recent(ctx, userID)
		if err != nil {
			return err
		}
		user := account.GetUser()
		switch visible, err := s.Walls.MaySee(ctx, auth.UserOf(ctx), user); {
		case err != nil:
			return err
		case !visible || user.GetErased() || user.GetMergedInto() != "":
			return auth.NoUser(userID).AtCommand(i)
		case user.GetWorkspaceId() != "" && user.GetWorkspaceId() != workspaceID:
			return refusal.New(refusal.Invalid, "user %q is managed by another workspace, and cannot join this one", userID).AtCommand(i)
		}
	}
	return nil
}

// recordEvents adds a request's changes to members and workspaces to the audit log. A retry of the request
// records what a failure has left out.
func (s Service) recordEvents(ctx context.Context, key eventlog.Key, workspaceID string, events []*boardlogv1.Event) error {
	for _, event := range events {
		entry := auditEntryOf(event, workspaceID)
		if entry == nil {
			continue
		}
		entry.BoardId = key.BoardID()
		once := fmt.Sprint(string(key), "/", api.CursorAfter(event))
		if err := s.Audit.RecordOnce(natsconn.Essential(ctx), once, entry); err != nil {
			return err
		}
	}
	return nil
}

func changesAccess(events []*boardlogv1.Event) bool {
	for _, event := range events {
		if isAudited(event) {
			return true
		}
	}
	return false
}

func isAudited(event *boardlogv1.Event) bool {
	kind := event.GetType()
	return strings.HasPrefix(kind, "member.") || kind == api.EventBoardTransferred ||
		kind == api.EventWorkspaceCreated || kind == api.EventWorkspaceLimitsChanged
}

// auditEntryOf returns nil for an event that the audit log leaves out. A transfer concerns the workspace that the
// board has left.
func auditEntryOf(event *boardlogv1.Event, workspaceID string) *boardlogv1.AuditEntry {
	if !isAudited(event) {
		return nil
	}
	entry := &boardlogv1.AuditEntry{
		Action: event.GetType(), ActorId: event.GetActorId(), WorkspaceId: workspaceID, Details: map[string]string{},
	}
	for _, change := range event.GetChanges() {
		before, after := change.GetBefore(), change.GetAfter()
		if member := before.GetMember(); member != nil {
			entry.UserId, entry.Details["previousRole"] = api.IDOf(change.GetKey()), member.GetRole().String()
		}
		if member := after.GetMember(); member != nil {
			entry.UserId, entry.Details["role"] = api.IDOf(change.GetKey()), member.GetRole().String()
		}
		if settings := before.GetBoard(); settings != nil {
			entry.WorkspaceId = settings.GetWorkspaceId()
		}
	}
	return entry
}
