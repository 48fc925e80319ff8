package users

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/stored"
)

// Hooks let other services take part in changes to accounts. Any of them may be nil.
type Hooks struct {
	// Linking is called before a first sign-in is linked to an existing account. An error refuses the sign-in.
	Linking func(ctx context.Context, user *boardlogv1.User) error
	// Arrived is called once a user has got an address, or has signed in to the account that was waiting for them.
	Arrived func(ctx context.Context, user *boardlogv1.User)
	// Erasing is called with each address of a user who is about to be erased. An error stops the erasure.
	Erasing func(ctx context.Context, user *boardlogv1.User, email string) error
	// Erased removes what other services keep of a user, once the account is erased.
	Erased func(ctx context.Context, userID string) error
}

// SetHooks must be called before the Directory is used.
func (d *Directory) SetHooks(hooks Hooks) { d.hooks = hooks }

func (d *Directory) linking(ctx context.Context, user *boardlogv1.User) error {
	if d.hooks.Linking == nil {
		return nil
	}
	return d.hooks.Linking(ctx, user)
}

func (d *Directory) arrived(ctx context.Context, user *boardlogv1.User) {
	if d.hooks.Arrived != nil {
		d.hooks.Arrived(ctx, user)
	}
}

func (d *Directory) erasing(ctx context.Context, account *stored.Account) error {
	if d.hooks.Erasing == nil {
		return nil
	}
	user, contested := account.GetUser(), account.GetContestedEmail()
	if user.GetEmail() != "" {
		if err := d.hooks.Erasing(ctx, user, user.GetEmail()); err != nil {
			return err
		}
	}
	if contested == "" {
		return nil
	}
	// While another user has the contested address, what is stored under it is theirs.
	if holders, err := d.Holders(ctx, contested, user.GetWorkspaceId()); err != nil || len(holders) > 0 {
		return err
	}
	return d.hooks.Erasing(ctx, user, contested)
}
