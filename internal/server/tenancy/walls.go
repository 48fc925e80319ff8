// Package tenancy decides what callers may learn about people, and whom they may manage, when workspaces are
// isolated. Without isolation every user may see every other, and nothing here reads a store.
// Package access decides about boards.
package tenancy

import (
	"context"
	"maps"
	"slices"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/catalog"
)

// Walls answers as of the last acknowledged commit.
type Walls struct {
	Catalog *catalog.Catalog
	Boards  *boardcache.Cache
}

type consentKey struct{}

// WithConsent returns a context in which a user is visible to the caller, because that user has agreed to it.
// Use it to add someone to a workspace when they accept an invitation.
func WithConsent(ctx context.Context, userID string) context.Context {
	return context.WithValue(ctx, consentKey{}, userID)
}

func seesEveryone(ctx context.Context, caller *boardlogv1.User) bool {
	return !access.Isolated(ctx) || hasServerRole(caller)
}

func hasServerRole(user *boardlogv1.User) bool {
	return board.Caller{Role: user.GetRole()}.SeesEveryBoard()
}

// MaySee reports whether a caller may find a user, and add them to a workspace: whether the two share a workspace
// now. If not, answer exactly as for a user who does not exist. user is nil if there is no such user.
func (w Walls) MaySee(ctx context.Context, caller, user *boardlogv1.User) (bool, error) {
	if user == nil {
		return false, nil
	}
	if seesEveryone(ctx, caller) || user.GetId() == caller.GetId() || ctx.Value(consentKey{}) == user.GetId() {
		return true, nil
	}
	own, err := w.workspacesOf(ctx, caller, boardlogv1.Role_ROLE_VIEWER)
	if err != nil {
		return false, err
	}
	for id, state := range own {
		if id == user.GetWorkspaceId() || state.Get(api.MemberKey(user.GetId())) != nil {
			return true, nil
		}
	}
	return false, nil
}

// Names returns a function that reports whether a caller may see a user's name. That is wider than MaySee, since a
// board's history also names former members, imported people and operators. The function is for one request.
func (w Walls) Names(ctx context.Context, caller *boardlogv1.User) (func(*boardlogv1.User) (bool, error), error) {
	if seesEveryone(ctx, caller) {
		return func(*boardlogv1.User) (bool, error) { return true, nil }, nil
	}
	own, err := w.workspacesOf(ctx, caller, boardlogv1.Role_ROLE_VIEWER)
	if err != nil {
		return nil, err
	}
	workspaceIDs := slices.Collect(maps.Keys(own))
	if access.OnlyWorkspace(caller) == "" {
		workspaceIDs = append(workspaceIDs, caller.GetId())
	}
	var imported map[string]bool
	return func(user *boardlogv1.User) (_ bool, err error) {
		wasMember := func(workspaceID string) bool { return w.Catalog.EverMember(workspaceID, user.GetId()) }
		if user.GetId() == caller.GetId() || hasServerRole(user) || slices.ContainsFunc(workspaceIDs, wasMember) {
			return true, nil
		}
		if user.GetImported() && imported == nil {
			imported, err = w.importedInto(ctx, workspaceIDs)
		}
		return user.GetImported() && imported[user.GetId()], err
	}, nil
}

func (w Walls) importedInto(ctx context.Context, workspaceIDs []string) (map[string]bool, error) {
	all := map[string]bool{}
	for _, id := range workspaceIDs {
		people, err := w.Catalog.ImportedPeople(ctx, id)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, people)
	}
	return all, nil
}

// Administered returns the states of the shared workspaces in which a caller is a member with the admin role, by
// id. It reads the catalog even without isolation.
func (w Walls) Administered(ctx context.Context, caller *boardlogv1.User) (map[string]*board.State, error) {
	return w.workspacesOf(ctx, caller, boardlogv1.Role_ROLE_ADMIN)
}

func (w Walls) workspacesOf(
	ctx context.Context, user *boardlogv1.User, need boardlogv1.Role,
) (map[string]*board.State, error) {
	if err := w.Catalog.Sync(ctx); err != nil {
		return nil, err
	}
	var workspaceIDs []string
	if access.OnlyWorkspace(user) == "" { // Otherwise access.Caller loads that one.
		workspaceIDs = w.Catalog.WorkspacesOf(user.GetId())
	}
	caller, err := access.Caller(ctx, w.Boards.Current, user, workspaceIDs...)
	if err != nil {
		return nil, err
	}
	found := maps.Clone(caller.Workspaces)
	maps.DeleteFunc(found, func(id string, _ *board.State) bool { return caller.RoleInWorkspace(id) < need })
	return found, nil
}

// Overseen returns the workspaces whose people and audit log a caller may read: the one named, or else all that
// the caller administers. It refuses if there is none.
func (w Walls) Overseen(ctx context.Context, user *boardlogv1.User, workspaceID string) (map[string]*board.State, error) {
	if workspaceID == "" {
		all, err := w.Administered(ctx, user)
		if err == nil && len(all) == 0 {
			err = refusal.New(refusal.Forbidden, "only an operator, an auditor or a workspace's admin may do this")
		}
		return all, err
	}
	caller, err := access.Caller(ctx, w.Boards.Current, user, workspaceID)
	if err != nil {
		return nil, err
	}
	need := boardlogv1.Role_ROLE_ADMIN
	if caller.SeesEveryBoard() {
		need = boardlogv1.Role_ROLE_VIEWER
	}
	if err := caller.RequireInWorkspace(workspaceID, need); err != nil {
		return nil, err
	}
	if board.IsPersonalWorkspace(workspaceID) {
		return nil, refusal.New(refusal.Invalid, "%q is a personal workspace, and this needs a shared one", workspaceID)
	}
	return map[string]*board.State{workspaceID: caller.Workspaces[workspaceID]}, w.Catalog.Sync(ctx)
}
