package audit

import (
	"context"
	"maps"
	"slices"
	"strings"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/services/auth"
)

func checkRange(request *boardlogv1.ReadAuditLogRequest) error {
	since, until := request.GetSince(), request.GetUntil()
	if since != nil && until != nil && until.AsTime().Before(since.AsTime()) {
		return refusal.New(refusal.Invalid, "until is before since, so no entry can match")
	}
	return nil
}

// matches applies every filter of a request except its workspace.
func matches(request *boardlogv1.ReadAuditLogRequest, entry *boardlogv1.AuditEntry) bool {
	among := func(wanted string, ids ...string) bool { return wanted == "" || slices.Contains(ids, wanted) }
	isAction := func(wanted string) bool {
		return strings.HasPrefix(entry.GetAction()+".", strings.TrimSuffix(wanted, ".*")+".")
	}
	at := entry.GetTime().AsTime()
	return among(request.GetActorId(), entry.GetActorId()) &&
		among(request.GetUserId(), entry.GetUserId(), entry.GetOtherUserId()) &&
		among(request.GetBoardId(), entry.GetBoardId()) &&
		(len(request.GetActions()) == 0 || slices.ContainsFunc(request.GetActions(), isAction)) &&
		(request.GetSince() == nil || !at.Before(request.GetSince().AsTime())) &&
		(request.GetUntil() == nil || at.Before(request.GetUntil().AsTime()))
}

// view is the part of the audit log that a call reads.
type view struct {
	Service
	// workspaces is nil for the whole log.
	workspaces []string
	// unrestricted is true for operators and auditors.
	unrestricted bool
}

// viewOf authorizes the caller. An operator or an auditor may also name a workspace that has been deleted.
func (s Service) viewOf(ctx context.Context, workspaceID string) (view, error) {
	if auth.RequireAuditor(ctx) != nil {
		overseen, err := s.Walls.Overseen(ctx, auth.UserOf(ctx), workspaceID)
		return view{Service: s, workspaces: slices.Collect(maps.Keys(overseen))}, err
	}
	found := view{Service: s, unrestricted: true}
	if workspaceID == "" {
		return found, nil
	}
	found.workspaces = []string{workspaceID}
	if !access.Isolated(ctx) {
		return found, nil
	}
	return found, s.Walls.Catalog.Sync(ctx)
}

// show reports whether an entry is in the view, and removes the ids of other tenants' people from it.
//
// An entry that names no workspace concerns the workspaces that its user was in at the time, but only if they are
// isolated. Otherwise anyone could add a user to a workspace, and see when that user signs in.
func (v view) show(ctx context.Context, entry *boardlogv1.AuditEntry) (bool, error) {
	if v.unrestricted && v.workspaces == nil || slices.Contains(v.workspaces, entry.GetWorkspaceId()) {
		return true, nil
	}
	wasMember := func(workspaceID string) bool {
		at := entry.GetTime().AsTime()
		return v.Walls.Catalog.MemberAt(workspaceID, entry.GetUserId(), at) ||
			v.Walls.Catalog.MemberAt(workspaceID, entry.GetOtherUserId(), at)
	}
	if entry.GetWorkspaceId() != "" || entry.GetBoardId() != "" || !access.Isolated(ctx) ||
		!slices.ContainsFunc(v.workspaces, wasMember) {
		return false, nil
	}
	for _, userID := range []*string{&entry.ActorId, &entry.UserId, &entry.OtherUserId} {
		known, err := v.knows(ctx, *userID)
		if err != nil {
			return false, err
		}
		if !known {
			*userID = ""
		}
	}
	return true, nil
}

func (v view) knows(ctx context.Context, userID string) (bool, error) {
	everMember := func(workspaceID string) bool { return v.Walls.Catalog.EverMember(workspaceID, userID) }
	if v.unrestricted || userID == "" || slices.ContainsFunc(v.workspaces, everMember) {
		return true, nil
	}
	account, err := v.Users.Recent(ctx, userID)
	return auth.IsOperator(account.GetUser()), err
}
