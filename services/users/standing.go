package users

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/stored"
)

// IsStandIn reports whether a user is only a name from an imported file, with no address by which to claim it.
func IsStandIn(user *boardlogv1.User) bool { return user.GetImported() && user.GetEmail() == "" }

// Unclaimed reports whether the account was made by an import, and nobody has a way to sign in to it yet.
func (a Account) Unclaimed() bool {
	return a.GetUser().GetImported() && len(a.GetTokens()) == 0 && len(a.GetLoginKeys()) == 0
}

// SettleImported makes an imported account an ordinary one, once it has an address and either a token or a server role.
// It is then never Unclaimed again, even if it loses those. Call it after changing any of the three.
func SettleImported(account *stored.Account) {
	if user := account.GetUser(); len(account.GetTokens()) > 0 || user.GetRole() != boardlogv1.ServerRole_SERVER_ROLE_USER {
		user.Imported = IsStandIn(user)
	}
}

// CanAdminister reports whether a user could sign in and use an admin's role.
func (d *Directory) CanAdminister(ctx context.Context, userID string) (bool, error) {
	account, err := d.Current(ctx, userID)
	user := account.GetUser()
	canSignIn := user != nil && !user.GetDisabled() && !account.Unclaimed()
	return canSignIn && user.GetRole() != boardlogv1.ServerRole_SERVER_ROLE_AUDITOR, err
}

// HasLeft reports whether an assignee can no longer see a board. It is false for an imported user who was never a
// member. state may be a summary of the board.
func (d *Directory) HasLeft(ctx context.Context, source boardcache.Source, state *board.State, userID string) (bool, error) {
	hasNoRole := func(user *boardlogv1.User) (bool, error) {
		caller, err := access.Caller(ctx, source, user, access.WorkspaceOf(ctx, state))
		return err == nil && caller.RoleOn(state) == boardlogv1.Role_ROLE_UNSPECIFIED, err
	}
	// Most assignees are members, which needs no look at their account.
	if absent, err := hasNoRole(&boardlogv1.User{Id: userID}); !absent {
		return false, err
	}
	account, err := d.Resolve(ctx, userID)
	if err != nil || account.GetUser() == nil || IsStandIn(account.GetUser()) {
		return false, err
	}
	return hasNoRole(account.GetUser())
}

// Departed returns the assignees of a board's cards and checklist items who have left it, in order.
func (d *Directory) Departed(ctx context.Context, source boardcache.Source, state *board.State) ([]string, error) {
	var departed []string
	for _, userID := range state.Assignees() {
		left, err := d.HasLeft(ctx, source, state, userID)
		if err != nil {
			return nil, err
		}
		if left {
			departed = append(departed, userID)
		}
	}
	return departed, nil
}
