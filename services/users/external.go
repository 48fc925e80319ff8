package users

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/accounts"
	"github.com/boardlog/boardlog/internal/stored"
)

// Identity is a person as an OpenID Connect issuer describes them. Issuer and Subject identify them.
type Identity struct {
	Issuer, Subject string
	// Name and Email are empty if the issuer doesn't say, as in many access tokens.
	Name, Email string
	Expiry      time.Time
}

// UserFor returns the id of the user for an identity, and creates that user if there is none yet. If several nodes
// do this at once, they all get the same user. If a sign-in is interrupted, the next one finishes creating the
// user.
func (d *Directory) UserFor(ctx context.Context, identity Identity) (string, error) {
	key := accounts.LoginKey(identity.Issuer, identity.Subject)
	userID, err := d.config.Store.ClaimLogin(ctx, key)
	if err != nil {
		return "", err
	}
	if userID == "" {
		return "", refusal.New(refusal.Unauthenticated, "this user has been erased, and cannot sign in again")
	}
	_, err = d.Update(ctx, userID, func(entry *stored.Account) error {
		before := entry.GetUser()
		entry.User = identity.describe(userID, before)
		if proto.Equal(entry.GetUser(), before) {
			return ErrUnchanged
		}
		if before == nil {
			entry.LoginKeys, entry.User.CreatedAt = []string{key}, timestamppb.Now()
		}
		return d.config.Store.IndexEmail(ctx, entry.GetUser())
	})
	return userID, err
}

// describe returns a new or existing user, updated with the name and e-mail address from the issuer. The address is
// updated every time. The name is set only while the user still has the placeholder name, so it does not overwrite
// a name that an operator has set.
func (i Identity) describe(userID string, known *boardlogv1.User) *boardlogv1.User {
	if known.GetErased() {
		return known
	}
	placeholder := fmt.Sprintf("%.256s", i.Subject)
	user := &boardlogv1.User{Id: userID, Name: placeholder, Role: boardlogv1.ServerRole_SERVER_ROLE_USER}
	if known != nil {
		user = proto.CloneOf(known)
	}
	if user.GetName() == placeholder {
		user.Name = cmp.Or(i.Name, placeholder)
	}
	user.Email = cmp.Or(i.Email, user.GetEmail())
	return user
}

// AddImported adds those of the users that don't exist, as imported users with no tokens.
// One that has been erased stays erased.
func (d *Directory) AddImported(ctx context.Context, users []*boardlogv1.User) error {
	for _, user := range users {
		_, err := d.Update(ctx, user.GetId(), func(added *stored.Account) error {
			if added.GetUser() != nil {
				return ErrUnchanged
			}
			added.User = &boardlogv1.User{
				Id: user.GetId(), Name: user.GetName(), Imported: true,
				Role: boardlogv1.ServerRole_SERVER_ROLE_USER, CreatedAt: timestamppb.Now(),
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
