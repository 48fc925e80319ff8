package auth

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
)

// Record adds an action of the caller's to the audit log. See auditlog.Log.Record.
func Record(ctx context.Context, log *auditlog.Log, entry *boardlogv1.AuditEntry) error {
	entry.ActorId = UserOf(ctx).GetId()
	return log.Record(ctx, entry)
}

// About returns an audit entry for an action on a user. details holds names and values in turn.
func About(user *boardlogv1.User, action string, details ...string) *boardlogv1.AuditEntry {
	entry := &boardlogv1.AuditEntry{
		Action: action, UserId: user.GetId(), WorkspaceId: user.GetWorkspaceId(), Details: map[string]string{},
	}
	for i := 0; i+1 < len(details); i += 2 {
		entry.Details[details[i]] = details[i+1]
	}
	return entry
}

// aboutToken returns an entry that names a token. If the token is limited to a workspace, the entry concerns
// only that one.
func aboutToken(user *boardlogv1.User, action string, token *boardlogv1.TokenInfo) *boardlogv1.AuditEntry {
	entry := About(user, action, "tokenId", token.GetId())
	if workspaceID := token.GetScope().GetWorkspaceId(); workspaceID != "" {
		entry.WorkspaceId = workspaceID
	}
	return entry
}

// updateEntries returns an entry for each kind of difference between two versions of a user.
func updateEntries(before, after *boardlogv1.User) (entries []*boardlogv1.AuditEntry) {
	if before.GetRole() != after.GetRole() {
		entries = append(entries,
			About(after, auditlog.UserRoleChanged, "role", after.GetRole().String(), "previousRole", before.GetRole().String()))
	}
	if !before.GetDisabled() && after.GetDisabled() {
		entries = append(entries, About(after, auditlog.UserDisabled))
	}
	if before.GetDisabled() && !after.GetDisabled() {
		entries = append(entries, About(after, auditlog.UserEnabled))
	}
	if before.GetName() != after.GetName() {
		entries = append(entries, About(after, auditlog.UserUpdated, "field", "name"))
	}
	if before.GetEmail() != after.GetEmail() {
		entries = append(entries, About(after, auditlog.UserUpdated, "field", "email"))
	}
	return entries
}

// recorder records entries from inside a change to an account, before the change is stored. The change runs again
// after a conflict, and the recorder then skips what it has recorded already.
type recorder struct {
	log  *auditlog.Log
	done map[string]bool
}

func (s Service) newRecorder() recorder { return recorder{log: s.Audit, done: map[string]bool{}} }

func (r recorder) record(ctx context.Context, entries ...*boardlogv1.AuditEntry) error {
	for _, entry := range entries {
		key := entry.GetAction() + entry.GetDetails()["field"]
		if r.done[key] {
			continue
		}
		if err := Record(ctx, r.log, entry); err != nil {
			return err
		}
		r.done[key] = true
	}
	return nil
}
