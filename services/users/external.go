package users

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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

// UserFor returns the id of the user for an identity. At the first sign-in, it links the identity to an account that
// is waiting for it, or else creates one. If several nodes do this at once, they all get the same user. If a sign-in
// is interrupted, the next one finishes it.
func (d *Directory) UserFor(ctx context.Context, identity Identity) (string, error) {
	key := accounts.LoginKey(identity.Issuer, identity.Subject)
	userID, known, err := d.config.Store.Login(ctx, key)
	if err == nil && !known {
		userID, err = d.firstSignIn(ctx, key, identity)
	}
	if err != nil {
		return "", err
	}
	if userID == "" {
		return "", refusal.New(refusal.Unauthenticated, "this user has been erased, and cannot sign in again")
	}
	account, err := d.ResolveCurrent(ctx, userID)
	if err != nil {
		return "", err
	}
	userID = cmp.Or(account.GetUser().GetId(), userID)
	return userID, d.follow(ctx, userID, account.GetUser(), identity)
}

var errNotLinkable = errors.New("the account is not waiting for this login")

// firstSignIn stores which user a new login belongs to.
func (d *Directory) firstSignIn(ctx context.Context, key string, identity Identity) (string, error) {
	userID, err := d.link(ctx, key, identity.Email)
	if errors.Is(err, errNotLinkable) {
		return d.config.Store.ClaimLogin(ctx, key)
	}
	return userID, err
}

// link gives a login to the one account that has its verified address. It never picks an account that has another
// login, because the issuer may have given the address to someone new.
func (d *Directory) link(ctx context.Context, key, email string) (string, error) {
	if email == "" {
		return "", errNotLinkable
	}
	holders, err := d.Holders(ctx, email, "")
	if err != nil {
		return "", err
	}
	if len(holders) != 1 {
		return "", errNotLinkable
	}
	userID := holders[0].GetUser().GetId()
	linked, err := d.Update(ctx, userID, func(account *stored.Account) error {
		user := account.GetUser()
		allowed := d.config.LinkByEmail || Account{Account: account}.Unclaimed()
		switch {
		case slices.Contains(account.GetLoginKeys(), key):
			return ErrUnchanged
		case !allowed || len(account.GetLoginKeys()) > 0 || !SameAddress(user.GetEmail(), email) || user.GetMergedInto() != "":
			return errNotLinkable
		}
		account.LoginKeys, user.Imported = []string{key}, false
		return nil
	})
	if err != nil {
		return "", err
	}
	if err := d.linking(ctx, linked.GetUser()); err != nil {
		return "", err
	}
	ownerID, err := d.BindLogin(ctx, userID, key)
	if err == nil && ownerID == userID {
		d.arrived(ctx, linked.GetUser())
	}
	return ownerID, err
}

// BindLogin makes a login lead to a user whose account already lists its key. It returns the login's owner. If that
// is someone else, or is empty because the owner was erased, it takes the key off the account again.
func (d *Directory) BindLogin(ctx context.Context, userID, key string) (ownerID string, _ error) {
	ownerID, err := d.config.Store.ClaimLoginFor(ctx, key, userID)
	if err != nil || ownerID == userID {
		return ownerID, err
	}
	_, err = d.Update(ctx, userID, func(account *stored.Account) error {
		account.LoginKeys = slices.DeleteFunc(account.GetLoginKeys(), func(held string) bool { return held == key })
		return nil
	})
	return ownerID, err
}

// follow stores what the issuer says about a user. known is nil for a new user. If another user has the address, it
// only notes that, so that the two are listed as duplicates.
func (d *Directory) follow(ctx context.Context, userID string, known *boardlogv1.User, identity Identity) error {
	change := func(contested bool) func(*stored.Account) error {
		return func(account *stored.Account) error {
			before := proto.CloneOf(account)
			identity.describe(userID, account, contested)
			if proto.Equal(account, before) {
				return ErrUnchanged
			}
			return nil
		}
	}
	if identity.Email == "" || SameAddress(identity.Email, known.GetEmail()) {
		_, err := d.Update(ctx, userID, change(false))
		return err
	}
	// Look before taking the lock, or every sign-in with a contested address would write to the store.
	holders, err := d.Holders(ctx, identity.Email, known.GetWorkspaceId())
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(holders, func(holder Account) bool { return holder.GetUser().GetId() != userID }) {
		if _, err := d.UpdateWithAddress(ctx, userID, identity.Email, change(false)); refusal.ReasonOf(err) != refusal.IDTaken {
			return err
		}
	}
	_, err = d.Update(ctx, userID, change(true))
	return err
}

// describe updates a new or existing account with the name and e-mail address from the issuer. The address is
// updated every time. The name is set only while the user still has the placeholder name, so it does not overwrite
// a name that an operator has set.
func (i Identity) describe(userID string, account *stored.Account, contested bool) {
	placeholder := fmt.Sprintf("%.256s", i.Subject)
	if account.GetUser() == nil {
		account.LoginKeys = []string{accounts.LoginKey(i.Issuer, i.Subject)}
		account.User = &boardlogv1.User{
			Id: userID, Name: placeholder, Role: boardlogv1.ServerRole_SERVER_ROLE_USER, CreatedAt: timestamppb.Now(),
		}
	}
	user := account.GetUser()
	if user.GetErased() || user.GetMergedInto() != "" {
		return
	}
	if user.GetName() == placeholder {
		user.Name = cmp.Or(i.Name, placeholder)
	}
	switch {
	case i.Email == "":
	case contested && !SameAddress(i.Email, user.GetEmail()):
		account.ContestedEmail = i.Email
	default:
		user.Email, account.ContestedEmail = i.Email, ""
	}
}

// AddImported adds those of the users that don't exist, as imported users with no tokens.
// One that has been erased stays erased.
func (d *Directory) AddImported(ctx context.Context, users []*boardlogv1.User) error {
	for _, user := range users {
		_, err := d.UpdateWithAddress(ctx, user.GetId(), user.GetEmail(), func(added *stored.Account) error {
			if added.GetUser() != nil {
				return ErrUnchanged
			}
			added.User = &boardlogv1.User{
				Id: user.GetId(), Name: user.GetName(), Email: user.GetEmail(), WorkspaceId: user.GetWorkspaceId(), Imported: true,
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
