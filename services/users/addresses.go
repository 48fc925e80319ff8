package users

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/stored"
)

// An address is unique among the users that one workspace manages, and among the users that none manages. If it
// were unique across workspaces, a refusal would tell one tenant about another's people.

// SameAddress reports whether two e-mail addresses differ only in letter case. Comparing the lengths keeps a
// look-alike, such as the Kelvin sign, from matching the letter that it folds to.
func SameAddress(a, b string) bool { return len(a) == len(b) && strings.EqualFold(a, b) }

// Holders returns the accounts that have an address, among those that a workspace manages. With an empty
// workspaceID, it looks among those that none manages. There are several only if an older build made them.
func (d *Directory) Holders(ctx context.Context, email, workspaceID string) ([]Account, error) {
	userIDs, err := d.config.Store.WithEmail(ctx, email)
	if err != nil {
		return nil, err
	}
	var holders []Account
	for _, userID := range userIDs {
		account, err := d.Current(ctx, userID)
		if err != nil {
			return nil, err
		}
		if user := account.GetUser(); SameAddress(user.GetEmail(), email) && user.GetWorkspaceId() == workspaceID {
			holders = append(holders, account)
		}
	}
	return holders, nil
}

// UpdateWithAddress is Update for a change that may set the user's address to email. If another user has that
// address, it refuses with IDTaken, even if the two are stored on different nodes at once.
func (d *Directory) UpdateWithAddress(
	ctx context.Context, userID, email string, change func(*stored.Account) error,
) (changed *stored.Account, err error) {
	if email == "" {
		return d.Update(ctx, userID, change)
	}
	gained := false
	checked := func(ctx context.Context, account *stored.Account) error {
		before := account.GetUser().GetEmail()
		gained = false
		if err := change(account); err != nil {
			return err
		}
		gained = !SameAddress(before, email) && SameAddress(account.GetUser().GetEmail(), email)
		if gained {
			if err := d.RequireFree(ctx, email, account.GetUser().GetWorkspaceId()); err != nil {
				return err
			}
			account.ContestedEmail = ""
		}
		return d.config.Store.IndexEmail(ctx, account.GetUser())
	}
	err = d.config.Locks.Exclusively(ctx, addressLock(email), func(ctx context.Context) (err error) {
		changed, err = d.Update(ctx, userID, func(account *stored.Account) error { return checked(ctx, account) })
		return err
	})
	if err == nil && gained {
		d.arrived(ctx, changed.GetUser())
	}
	return changed, err
}

// addressLock names one of 256 locks, so that the name says nothing about the address.
func addressLock(email string) string {
	return fmt.Sprint("address.", sha256.Sum256([]byte(strings.ToLower(email)))[0])
}

// RequireFree refuses an address that has Holders. The refusal names the first.
func (d *Directory) RequireFree(ctx context.Context, email, workspaceID string) error {
	if email == "" {
		return nil
	}
	holders, err := d.Holders(ctx, email, workspaceID)
	if len(holders) == 0 {
		return err
	}
	holder := holders[0].GetUser()
	return refusal.New(refusal.IDTaken, "user %s (%q) already has the address %q; use that account, or change its address first",
		holder.GetId(), holder.GetName(), holder.GetEmail())
}

// Duplicates returns the users who share an address, for at most limit addresses. It reads every account.
func (d *Directory) Duplicates(ctx context.Context, limit int) ([]*boardlogv1.DuplicateUsers, error) {
	type address struct{ email, workspaceID string }
	holders := map[address][]*boardlogv1.User{}
	userIDs, err := d.config.Store.IDs(ctx)
	if err != nil {
		return nil, err
	}
	for _, userID := range userIDs {
		account, _, err := d.config.Store.Get(ctx, userID)
		if err != nil {
			return nil, err
		}
		user := account.GetUser()
		for _, email := range []string{user.GetEmail(), account.GetContestedEmail()} {
			if email != "" && user.GetMergedInto() == "" {
				key := address{strings.ToLower(email), user.GetWorkspaceId()}
				holders[key] = append(holders[key], user)
			}
		}
	}
	maps.DeleteFunc(holders, func(_ address, users []*boardlogv1.User) bool { return len(users) < 2 })
	var duplicates []*boardlogv1.DuplicateUsers
	for key, users := range holders {
		slices.SortStableFunc(users, func(a, b *boardlogv1.User) int {
			return a.GetCreatedAt().AsTime().Compare(b.GetCreatedAt().AsTime())
		})
		duplicates = append(duplicates, &boardlogv1.DuplicateUsers{Email: key.email, Users: users})
	}
	slices.SortFunc(duplicates, func(a, b *boardlogv1.DuplicateUsers) int {
		return cmp.Or(cmp.Compare(a.GetEmail(), b.GetEmail()), cmp.Compare(a.GetUsers()[0].GetId(), b.GetUsers()[0].GetId()))
	})
	return duplicates[:min(len(duplicates), limit)], nil
}
