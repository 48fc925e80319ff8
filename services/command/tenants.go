package command

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/services/auth"
)

// submitToBoard is Writer.submit, and adds changes of access to the audit log. If workspaces are isolated, it also
// counts a board that enters a workspace.
func (s Service) submitToBoard(ctx context.Context, write *pendingWrite) (result answer, err error) {
	if s.Writer.catalog == nil {
		result, err = s.Writer.submit(ctx, write)
	} else {
		err = s.Writer.inTurn(ctx, write.enters(), func() error {
			result, err = s.Writer.submit(ctx, write)
			return err
		})
	}
	if err != nil || !slices.ContainsFunc(result.events, isAudited) {
		return result, err
	}
	view, err := s.Writer.boards.Cached(context.WithoutCancel(ctx), write.key)
	if err != nil {
		return result, err
	}
	// Without isolation, a private board's members are no concern of its workspace's admins.
	return result, s.recordEvents(ctx, write.key, access.WorkspaceOf(ctx, view.State), result.events)
}

// submitToWorkspace is Writer.submit, and adds changes of access to the audit log. If workspaces are isolated, it
// also ends the board roles that joiners had before they left, and the tokens that former admins made for others.
func (s Service) submitToWorkspace(ctx context.Context, write *pendingWrite, joiners []string) (answer, error) {
	workspaceID := write.key.WorkspaceID()
	for _, userID := range joiners {
		if err := s.Writer.dropOldRoles(ctx, write.user, workspaceID, userID); err != nil {
			return answer{}, err
		}
	}
	// The tokens must be revoked even if the caller leaves, so wait for the answer.
	write.erases = access.Isolated(ctx)
	result, err := s.Writer.submit(ctx, write)
	if err != nil {
		return answer{}, err
	}
	err = s.recordEvents(ctx, write.key, workspaceID, result.events)
	if !access.Isolated(ctx) {
		return result, err
	}
	accounts := auth.Service{Users: s.Users, Walls: s.Walls, Audit: s.Audit}
	revokeErr := accounts.RevokeTokensMadeBy(ctx, workspaceID, board.FormerAdmins(result.events))
	return result, cmp.Or(revokeErr, err)
}

// confirmOnBoard runs the checks of a board's new events that need accounts.
func (s Service) confirmOnBoard(ctx context.Context, outcome board.Outcome) error {
	if err := s.keepAnAdmin(ctx, outcome); err != nil {
		return err
	}
	if s.Users == nil || !slices.ContainsFunc(outcome.Events, isTransfer) {
		return nil
	}
	workspaceID := outcome.State.Board().GetWorkspaceId()
	if !board.IsPersonalWorkspace(workspaceID) {
		return nil
	}
	owner, err := s.Users.Recent(ctx, workspaceID)
	if err != nil || owner.GetUser().GetWorkspaceId() == "" {
		return err
	}
	return refusal.New(refusal.Invalid, "user %q is managed by a workspace, and has no personal one to hold the board", workspaceID)
}

func isTransfer(event *boardlogv1.Event) bool { return event.GetType() == api.EventBoardTransferred }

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
		for i, entry := range auditEntriesOf(event, workspaceID) {
			entry.BoardId = key.BoardID()
			once := fmt.Sprint(string(key), "/", api.CursorAfter(event), "/", i)
			if err := s.Audit.RecordOnce(natsconn.Essential(ctx), once, entry); err != nil {
				return err
			}
		}
	}
	return nil
}

func isAudited(event *boardlogv1.Event) bool {
	kind := event.GetType()
	return strings.HasPrefix(kind, "member.") || kind == api.EventBoardTransferred ||
		kind == api.EventWorkspaceCreated || kind == api.EventWorkspaceLimitsChanged
}

// auditEntriesOf returns nothing for an event that the audit log leaves out. A transfer has an entry for each of its
// two workspaces, so that neither learns of the other.
func auditEntriesOf(event *boardlogv1.Event, workspaceID string) []*boardlogv1.AuditEntry {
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
		if before.GetBoard() != nil && isTransfer(event) {
			arrival := proto.CloneOf(entry)
			entry.WorkspaceId, entry.Details = before.GetBoard().GetWorkspaceId(), map[string]string{"direction": "out"}
			arrival.WorkspaceId, arrival.Details = after.GetBoard().GetWorkspaceId(), map[string]string{"direction": "in"}
			return []*boardlogv1.AuditEntry{entry, arrival}
		}
	}
	return []*boardlogv1.AuditEntry{entry}
}
