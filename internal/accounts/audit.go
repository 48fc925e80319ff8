package accounts

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
)

// Audit reads every account and outside login, and returns a sentence for each that is damaged or
// missing from the index. With repair, it also puts each right, without giving anyone access.
func (s *Store) Audit(ctx context.Context, repair bool) ([]string, error) {
	var faults []string
	err := s.survey(ctx, visitor{
		account: func(userID string, account *stored.Account, damaged bool) error {
			if damaged {
				faults = append(faults, describeLoss(userID, account, repair))
				if repair {
					return s.repair(ctx, userID, account)
				}
				return nil
			}
			indexed, err := s.isIndexed(ctx, account.GetUser())
			if indexed || err != nil {
				return err
			}
			faults = append(faults, fmt.Sprintf("user %s cannot be found by address", userID))
			if repair {
				return s.reindex(ctx, account.GetUser())
			}
			return nil
		},
		login: func(login, userID string, damaged bool) error {
			if !damaged {
				return nil
			}
			faults = append(faults, fmt.Sprintf(s.logins.describe+" is damaged", login))
			if repair {
				return s.logins.replace(ctx, login, []byte(userID), userID == "")
			}
			return nil
		},
	})
	return faults, err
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

// RepairOperator puts the first operator's account right if it is damaged, and reports whether it was.
func (s *Store) RepairOperator(ctx context.Context) (bool, error) {
	account, damaged, err := s.getSafe(ctx, OperatorID)
	if err != nil || !damaged {
		return false, err
	}
	return true, s.repair(ctx, OperatorID, account)
}

func (s *Store) repair(ctx context.Context, userID string, safe *stored.Account) error {
	value, err := proto.Marshal(safe)
	if err != nil {
		return err
	}
	return s.users.replace(ctx, userID, value, safe.GetUser().GetErased())
}

func (s *Store) isIndexed(ctx context.Context, user *boardlogv1.User) (bool, error) {
	if user.GetEmail() == "" {
		return true, nil
	}
	keys, err := s.index.Keys(ctx, emailKey(user.GetEmail(), user.GetId()))
	return len(keys) > 0, err
}

// reindex takes the address out again if the user was erased meanwhile.
func (s *Store) reindex(ctx context.Context, user *boardlogv1.User) error {
	if err := s.IndexEmail(natsconn.Essential(ctx), user); err != nil {
		return err
	}
	now, _, err := s.Get(ctx, user.GetId())
	if err != nil || !now.GetUser().GetErased() {
		return err
	}
	return s.Unindex(ctx, user.GetId(), nil)
}

// visitor is given each entry as it is stored or, if it is damaged, as a repair would store it.
type visitor struct {
	account func(userID string, account *stored.Account, damaged bool) error
	// login gets an empty userID for a login that is barred.
	login func(login, userID string, damaged bool) error
}

// survey visits every account, and then every outside login, that NATS counts or that was noted.
func (s *Store) survey(ctx context.Context, visit visitor) error {
	userIDs, err := s.users.ids(ctx)
	if err != nil {
		return err
	}
	owners := map[string]string{}
	for _, userID := range userIDs {
		account, damaged, err := s.getSafe(ctx, userID)
		if err == nil && account != nil {
			err = visit.account(userID, account, damaged)
		}
		if err != nil {
			return err
		}
		for _, key := range account.GetLoginKeys() {
			login, _ := s.logins.idOf(key)
			owners[login] = userID
		}
	}
	logins, err := s.logins.ids(ctx)
	if err != nil {
		return err
	}
	logins = slices.AppendSeq(logins, maps.Keys(owners))
	slices.Sort(logins)
	for _, login := range slices.Compact(logins) {
		entry, noted, err := s.logins.get(ctx, login)
		switch {
		case errors.Is(err, ErrDamaged) && noted.Erased:
			err = visit.login(login, "", true)
		case errors.Is(err, ErrDamaged), err == nil && entry.Revision == 0 && owners[login] != "":
			err = visit.login(login, owners[login], true)
		case err == nil && entry.Revision > 0:
			err = visit.login(login, string(entry.Value), false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// getSafe is Get, but returns the safe version of an account that is damaged.
func (s *Store) getSafe(ctx context.Context, userID string) (account *stored.Account, damaged bool, err error) {
	entry, noted, err := s.users.get(ctx, userID)
	damaged = errors.Is(err, ErrDamaged)
	if !damaged && (err != nil || entry.Revision == 0) {
		return nil, false, err
	}
	account = new(stored.Account)
	if err := proto.Unmarshal(entry.Value, account); err != nil {
		return nil, false, fmt.Errorf("read the account of user %s: %w", userID, err)
	}
	if damaged {
		account = safeVersion(userID, account, noted.Erased)
	}
	return account, damaged, nil
}

// safeVersion returns what is left of an account, as if the change that was lost had taken away
// all access. Only the first operator stays enabled, since nobody else could enable it.
func safeVersion(userID string, left *stored.Account, erased bool) *stored.Account {
	if erased {
		return Erased(userID)
	}
	user := left.GetUser()
	if user == nil {
		user = &boardlogv1.User{Id: userID, Name: userID}
	}
	user.Role, user.Disabled = boardlogv1.ServerRole_SERVER_ROLE_USER, true
	if userID == OperatorID {
		user.Role, user.Disabled = boardlogv1.ServerRole_SERVER_ROLE_OPERATOR, false
	}
	return &stored.Account{User: user, LoginKeys: left.GetLoginKeys()}
}

// Erased returns the account of a user who has been erased. It stays, so that no import brings the
// name back.
func Erased(userID string) *stored.Account {
	return &stored.Account{User: &boardlogv1.User{Id: userID, Role: boardlogv1.ServerRole_SERVER_ROLE_USER, Disabled: true, Erased: true}}
}
