package accounts

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

// The index bucket maps email addresses and outside logins to user ids. Its keys hold hashes, never an address
// or a login's subject:
//
//	email.HASH.USER   the user id; written before the account, and trusted only if the account has that address
//	login.HASH        the user id, or an empty value once that user is erased
const (
	emailPrefix = "email."
	loginPrefix = "login."
	// usersPerAddress bounds the entries that one search reads.
	usersPerAddress = 100
)

func hashOf(text string) string {
	hash := sha256.Sum256([]byte(text))
	return hex.EncodeToString(hash[:])
}

func emailKey(email, userID string) string {
	return emailPrefix + hashOf(strings.ToLower(email)) + "." + userID
}

// LoginKey returns the index's key for a person's login at an issuer.
func LoginKey(issuer, subject string) string {
	return loginPrefix + hashOf(fmt.Sprintf("%d:%s%s", len(issuer), issuer, subject))
}

// WithEmail returns the ids of the users who have, or once had, an email address. Letter case is ignored.
func (s *Store) WithEmail(ctx context.Context, email string) ([]string, error) {
	keys, err := s.index.Keys(ctx, emailKey(email, "*"))
	userIDs := keys[:min(len(keys), usersPerAddress)]
	for i, key := range userIDs {
		userIDs[i] = strings.TrimPrefix(key, emailKey(email, ""))
	}
	return userIDs, err
}

// IndexEmail adds a user's email address to the index. It never overwrites an entry, because a NATS crash could
// bring back the overwritten version after the entry has been purged.
func (s *Store) IndexEmail(ctx context.Context, user *boardlogv1.User) error {
	if user.GetEmail() == "" {
		return nil
	}
	key := emailKey(user.GetEmail(), user.GetId())
	if indexed, err := s.index.Keys(ctx, key); err != nil || len(indexed) > 0 {
		return err
	}
	if _, err := s.index.Update(ctx, key, []byte(user.GetId()), 0); !natsconn.IsSequenceConflict(err) {
		return err
	}
	return nil
}

// Login returns the id of the user with a login key, and whether the key is known. The id is empty if the user has
// been erased.
func (s *Store) Login(ctx context.Context, key string) (userID string, known bool, _ error) {
	login, _ := s.logins.idOf(key)
	entry, _, err := s.logins.get(ctx, login)
	return string(entry.Value), entry.Revision > 0, err
}

// MoveLogin makes a login key lead to another user.
func (s *Store) MoveLogin(ctx context.Context, key, userID string) error {
	login, _ := s.logins.idOf(key)
	return s.logins.replace(ctx, login, []byte(userID), false)
}

// ClaimLogin is ClaimLoginFor with a new user id.
func (s *Store) ClaimLogin(ctx context.Context, key string) (string, error) {
	return s.ClaimLoginFor(ctx, key, board.UserIDPrefix+ids.New())
}

// ClaimLoginFor returns the id of the user with a login key. It gives a new key to userID. The result is empty if
// the key's user has been erased.
func (s *Store) ClaimLoginFor(ctx context.Context, key, userID string) (string, error) {
	const attempts = 50
	login, _ := s.logins.idOf(key)
	for range attempts {
		entry, _, err := s.logins.get(ctx, login)
		if err != nil {
			return "", err
		}
		if entry.Revision > 0 {
			return string(entry.Value), nil
		}
		if _, err := s.logins.update(ctx, login, []byte(userID), 0, false); !natsconn.IsSequenceConflict(err) {
			return userID, err
		}
	}
	return "", refusal.New(refusal.Busy, "this user is signing in elsewhere; try again")
}

func (s *Store) unindex(ctx context.Context, userID string, loginKeys []string) error {
	for _, key := range loginKeys {
		login, _ := s.logins.idOf(key)
		if err := s.logins.replace(ctx, login, nil, true); err != nil {
			return err
		}
	}
	return s.index.Purge(ctx, emailPrefix+"*."+userID)
}
