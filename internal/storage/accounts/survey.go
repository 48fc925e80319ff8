package accounts

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/stored"
)

// visitor receives each stored entry. For a damaged entry, it receives the value that a repair would store.
type visitor struct {
	account func(userID string, account *stored.Account, damaged bool) error
	// login receives an empty userID for a blocked login.
	login func(login, userID string, damaged bool) error
}

// survey visits every account, and then every outside login. It includes unreadable entries, and lost entries
// that still have a high-water mark.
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
		entry, mark, err := s.logins.get(ctx, login)
		switch {
		case errors.Is(err, ErrDamaged) && mark.Erased:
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

// getSafe is like Get, but for a damaged account it returns the result of safeVersion instead of an error.
func (s *Store) getSafe(ctx context.Context, userID string) (account *stored.Account, damaged bool, err error) {
	entry, mark, err := s.users.get(ctx, userID)
	damaged = errors.Is(err, ErrDamaged)
	if !damaged && (err != nil || entry.Revision == 0) {
		return nil, false, err
	}
	account = new(stored.Account)
	if err := proto.Unmarshal(entry.Value, account); err != nil {
		return nil, false, fmt.Errorf("read the account of user %s: %w", userID, err)
	}
	if damaged {
		account = safeVersion(userID, account, mark.Erased)
	}
	return account, damaged, nil
}

// safeVersion returns what remains of a damaged account, with all access removed, because the lost change may
// have revoked that access. Only the first operator stays enabled, because nobody else could enable that
// account again.
func safeVersion(userID string, left *stored.Account, erased bool) *stored.Account {
	if erased {
		return Erased(userID, left.GetLoginKeys())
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
