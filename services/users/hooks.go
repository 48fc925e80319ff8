package users

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Hooks let other services take part in changes to accounts. Any of them may be nil.
type Hooks struct {
	// Linking is called before a first sign-in is linked to an existing account. An error refuses the sign-in.
	Linking func(ctx context.Context, user *boardlogv1.User) error
	// Arrived is called once a user has got an address, or has signed in to the account that was waiting for them.
	Arrived func(ctx context.Context, user *boardlogv1.User)
	// Erasing is called before a user is erased, while the address is still known. An error stops the erasure.
	Erasing func(ctx context.Context, user *boardlogv1.User) error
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

func (d *Directory) erasing(ctx context.Context, user *boardlogv1.User) error {
	if d.hooks.Erasing == nil {
		return nil
	}
	return d.hooks.Erasing(ctx, user)
}
