package users

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/accounts"
	"github.com/boardlog/boardlog/internal/stored"
)

// A merge takes effect with one write, which marks an account as merged into another. That account's id is then
// an alias. Every later step can be repeated, so any node can finish a merge that was interrupted.

// mergeLock keeps two merges from making a cycle.
const mergeLock = "merge"

// NoUser is the refusal for an id that names no user.
func NoUser(userID string) *refusal.Error {
	return refusal.New(refusal.NotFound, "there is no user with the id %q; ids start with %s", userID, board.UserIDPrefix)
}

// MergedAway is the refusal for the id of a merged user, where only a user's present id will do.
func MergedAway(user *boardlogv1.User) *refusal.Error {
	return refusal.New(refusal.NotFound, "user %s was merged into %s; use that id", user.GetId(), user.GetMergedInto())
}

// Resolve is Recent for the account that an id stands for: its own, or the one that it was merged into.
func (d *Directory) Resolve(ctx context.Context, userID string) (Account, error) {
	return resolve(ctx, userID, d.Recent)
}

// ResolveCurrent is like Resolve, but reads from the store.
func (d *Directory) ResolveCurrent(ctx context.Context, userID string) (Account, error) {
	return resolve(ctx, userID, d.Current)
}

func resolve(ctx context.Context, userID string, read func(context.Context, string) (Account, error)) (Account, error) {
	for range limits.UserAliases.Max + 1 {
		account, err := read(ctx, userID)
		if err != nil || account.GetUser().GetMergedInto() == "" {
			return account, err
		}
		userID = account.GetUser().GetMergedInto()
	}
	return Account{}, fmt.Errorf("the merges of user %s form a cycle", userID)
}

// IDsOf returns every id of the person that an id stands for. The present one is first.
func (d *Directory) IDsOf(ctx context.Context, userID string) ([]string, error) {
	account, err := d.Resolve(ctx, userID)
	userIDs := append([]string{cmp.Or(account.GetUser().GetId(), userID)}, account.GetUser().GetAliasIds()...)
	return with(userIDs, userID), err
}

// with appends those of the values that a list lacks.
func with(list []string, values ...string) []string {
	for _, value := range values {
		if !slices.Contains(list, value) {
			list = append(list, value)
		}
	}
	return list
}

// BeginMerge makes one user an alias of another, and ends its tokens. It calls announce just before, unless an earlier
// call has begun the same merge. The caller must then call Absorb, change the user's boards, and call EndMerge.
func (d *Directory) BeginMerge(ctx context.Context, fromID, intoID, actorID string, announce func(context.Context) error) error {
	return d.config.Locks.Exclusively(ctx, mergeLock, func(ctx context.Context) error {
		into, err := d.Current(ctx, intoID)
		if err != nil {
			return err
		}
		announced := false
		_, err = d.Update(ctx, fromID, func(from *stored.Account) error {
			if err := checkMerge(fromID, intoID, from.GetUser(), into.GetUser()); err != nil {
				return err
			}
			if from.GetUser().GetMergedInto() == "" && !announced {
				if err := announce(ctx); err != nil {
					return err
				}
				announced = true
			}
			// An older build knows nothing of merges, so the account is disabled too.
			from.User.MergedInto, from.User.Disabled = intoID, true
			from.Tokens, from.UnfinishedMergeBy = nil, actorID
			return nil
		})
		return err
	})
}

func checkMerge(fromID, intoID string, from, into *boardlogv1.User) error {
	switch {
	case from == nil || from.GetErased():
		return NoUser(fromID)
	case into == nil || into.GetErased():
		return NoUser(intoID)
	case fromID == intoID:
		return refusal.New(refusal.Invalid, "a user cannot be merged into itself; name two accounts")
	case into.GetMergedInto() != "":
		return MergedAway(into)
	case from.GetMergedInto() == intoID || slices.Contains(into.GetAliasIds(), fromID):
		return nil
	case from.GetMergedInto() != "":
		return MergedAway(from)
	case fromID == accounts.OperatorID:
		return refusal.New(refusal.Forbidden, "the first operator cannot be merged into another user")
	case IsStandIn(into) && !from.GetImported():
		return refusal.New(refusal.Invalid, "nobody can sign in as the imported user %s; merge it into %s instead", intoID, fromID)
	case into.GetWorkspaceId() != "" && into.GetWorkspaceId() != from.GetWorkspaceId() && !IsStandIn(from):
		return refusal.New(refusal.Invalid, "user %s reaches only workspace %q, so it cannot take over a user from elsewhere",
			intoID, into.GetWorkspaceId())
	}
	return limits.UserAliases.Check(len(into.GetAliasIds()) + len(from.GetAliasIds()) + 1)
}

// Absorb gives a merged user's ids, outside logins and address to the user that it joined, and returns that user.
// If that user has been erased, it erases the merged one too.
func (d *Directory) Absorb(ctx context.Context, fromID string) (user *boardlogv1.User, _ error) {
	err := d.config.Locks.Exclusively(ctx, mergeLock, func(ctx context.Context) error {
		from, err := d.Current(ctx, fromID)
		if err != nil {
			return err
		}
		target, err := d.ResolveCurrent(ctx, fromID)
		if err != nil {
			return err
		}
		if target.GetUser() == nil {
			return NoUser(from.GetUser().GetMergedInto())
		}
		into, err := d.Update(ctx, target.GetUser().GetId(), func(into *stored.Account) error {
			if into.GetUser().GetErased() {
				return ErrUnchanged
			}
			absorb(into, from.Account)
			return d.config.Store.IndexEmail(ctx, into.GetUser())
		})
		if err != nil {
			return err
		}
		user = into.GetUser()
		if user.GetErased() {
			_, err := d.erase(ctx, fromID)
			return err
		}
		return d.release(ctx, from.Account, user.GetId())
	})
	return user, err
}

// absorb needs no lock on the address, because from still has it, so nobody else can take it.
func absorb(into, from *stored.Account) {
	user := into.GetUser()
	user.AliasIds = with(with(user.GetAliasIds(), from.GetUser().GetId()), from.GetUser().GetAliasIds()...)
	into.LoginKeys = with(into.GetLoginKeys(), from.GetLoginKeys()...)
	user.Imported = user.GetImported() && from.GetUser().GetImported()
	if user.GetWorkspaceId() == from.GetUser().GetWorkspaceId() {
		user.Email = cmp.Or(user.GetEmail(), from.GetUser().GetEmail())
		into.ContestedEmail = cmp.Or(into.GetContestedEmail(), from.GetContestedEmail())
	}
	if SameAddress(into.GetContestedEmail(), user.GetEmail()) {
		into.ContestedEmail = ""
	}
	SettleImported(into)
}

// release takes from a merged account what absorb has copied.
func (d *Directory) release(ctx context.Context, from *stored.Account, intoID string) error {
	for _, key := range from.GetLoginKeys() {
		if err := d.config.Store.MoveLogin(ctx, key, intoID); err != nil {
			return err
		}
	}
	_, err := d.Update(ctx, from.GetUser().GetId(), func(from *stored.Account) error {
		from.User.Email, from.ContestedEmail = "", ""
		if !from.GetUser().GetErased() {
			from.LoginKeys = nil
		}
		return nil
	})
	return err
}

// EndMerge records that a merged user's boards and workspaces have been changed.
func (d *Directory) EndMerge(ctx context.Context, fromID string) error {
	_, err := d.Update(ctx, fromID, func(from *stored.Account) error {
		if from.GetUnfinishedMergeBy() == "" {
			return ErrUnchanged
		}
		from.UnfinishedMergeBy = ""
		return nil
	})
	return err
}

// Erase erases a user, and then every user who was merged into that one. It calls announce with each of them just
// before, unless they are erased already.
func (d *Directory) Erase(ctx context.Context, userID string, announce func(*boardlogv1.User) error) error {
	for pending, done := []string{userID}, 0; done < len(pending); done++ {
		account, err := d.Current(ctx, pending[done])
		if user := account.GetUser(); user != nil && !user.GetErased() {
			err = announce(user)
		}
		if err != nil {
			return err
		}
		aliasIDs, err := d.erase(ctx, pending[done])
		if err != nil {
			return err
		}
		pending = with(pending, aliasIDs...)
	}
	return nil
}

// erase erases one account, and returns its aliases at that moment. They are final, because Absorb adds none to an
// erased account.
func (d *Directory) erase(ctx context.Context, userID string) (aliasIDs []string, _ error) {
	left, err := d.Update(ctx, userID, func(account *stored.Account) error {
		user, erased := account.GetUser(), accounts.Erased(userID, account.GetLoginKeys())
		if user == nil {
			return NoUser(userID)
		}
		if err := d.erasing(ctx, account); err != nil {
			return err
		}
		// The links between ids stay, so that a retry finds the rest.
		erased.User.MergedInto, erased.User.AliasIds = user.GetMergedInto(), user.GetAliasIds()
		// Reset also drops fields that only a newer build knows, which may be personal too.
		account.Reset()
		proto.Merge(account, erased)
		return nil
	})
	if err == nil {
		err = d.config.Store.FinishErasure(ctx, userID)
	}
	if err == nil && d.hooks.Erased != nil {
		err = d.hooks.Erased(ctx, userID)
	}
	return left.GetUser().GetAliasIds(), err
}
