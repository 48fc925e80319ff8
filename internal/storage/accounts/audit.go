package accounts

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
)

// findings holds the faults that an audit has found, and the writes that would repair them.
type findings struct {
	faults        []string
	users, logins []fix
	unindexed     []*boardlogv1.User
	// damagedIndex is true if the index has an entry for an email address that cannot be read.
	damagedIndex bool
}

// Audit reads every account and outside login. It returns a description of each one that is damaged or missing
// from the index. If repair is true, it also repairs them, without granting anyone access.
func (s *Store) Audit(ctx context.Context, repair bool) ([]string, error) {
	var found findings
	err := s.survey(ctx, visitor{
		account: func(userID string, account *stored.Account, damaged bool) error {
			if damaged {
				value, err := proto.Marshal(account)
				found.faults = append(found.faults, describeLoss(userID, account, repair))
				found.users = append(found.users, fix{userID, value, account.GetUser().GetErased()})
				return err
			}
			return s.auditAddress(ctx, account.GetUser(), &found)
		},
		login: func(login, userID string, damaged bool) error {
			if damaged {
				found.faults = append(found.faults, fmt.Sprintf(s.logins.describe+" is damaged", login))
				found.logins = append(found.logins, fix{login, []byte(userID), userID == ""})
			}
			return nil
		},
	})
	if err == nil && repair && len(found.faults) > 0 {
		err = s.repair(natsconn.Essential(ctx), found)
	}
	return found.faults, err
}

func (s *Store) auditAddress(ctx context.Context, user *boardlogv1.User, found *findings) error {
	if user.GetEmail() == "" {
		return nil
	}
	entry, err := s.index.Get(ctx, emailKey(user.GetEmail(), user.GetId()))
	damaged := natsconn.IsDamaged(err)
	if entry.Revision > 0 || err != nil && !damaged {
		return err
	}
	found.faults = append(found.faults, fmt.Sprintf("the index of addresses has lost user %s", user.GetId()))
	found.unindexed, found.damagedIndex = append(found.unindexed, user), found.damagedIndex || damaged
	return nil
}

func describeLoss(userID string, safe *stored.Account, repaired bool) string {
	fault := fmt.Sprintf("the account of user %s is damaged, or has lost its last change", userID)
	switch {
	case !repaired || safe.GetUser().GetErased():
		return fault
	case userID == OperatorID:
		return fault + "; its tokens are now revoked, and serve makes a new one when it starts"
	}
	return fault + "; the user is now disabled, with no tokens and no server role, until an operator gives those back"
}

// RepairIfLockedOut repairs the first operator's account if it is damaged, because there may then be nobody who
// can request a repair. If possible, it leaves other damaged accounts for an operator to decide on.
func (s *Store) RepairIfLockedOut(ctx context.Context) ([]string, error) {
	operator, damaged, err := s.getSafe(ctx, OperatorID)
	if !damaged {
		return nil, err
	}
	if _, err := s.users.bucket.Get(ctx, OperatorID); natsconn.IsDamaged(err) {
		// Repair all accounts. Dropping the unreadable record raises every revision, which would hide the
		// changes that other accounts have lost.
		return s.Audit(ctx, true)
	}
	value, err := proto.Marshal(operator)
	if err != nil {
		return nil, err
	}
	return []string{describeLoss(OperatorID, operator, true)}, s.users.replace(ctx, OperatorID, value, false)
}

func (s *Store) repair(ctx context.Context, found findings) error {
	if err := s.users.repair(ctx, found.users); err != nil {
		return err
	}
	if err := s.logins.repair(ctx, found.logins); err != nil {
		return err
	}
	if found.damagedIndex {
		if err := s.index.DropDamaged(ctx); err != nil {
			return err
		}
	}
	for _, user := range found.unindexed {
		if _, err := s.index.Put(ctx, emailKey(user.GetEmail(), user.GetId()), []byte(user.GetId())); err != nil {
			return err
		}
	}
	// Tidy also removes an address that was just indexed, if its user was erased during the repair.
	return s.Tidy(ctx)
}
