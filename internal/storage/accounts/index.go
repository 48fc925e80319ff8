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

// The index bucket leads to a user's id. Its keys hold hashes, never an address or a subject:
//
//	email.HASH.USER   the id; written before the account, and believed only if the account agrees
//	login.HASH        the id, or nothing once that user is erased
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

// WithEmail returns the users who have, or once had, an address in any letter case.
func (s *Store) WithEmail(ctx context.Context, email string) ([]string, error) {
	keys, err := s.index.Keys(ctx, emailKey(email, "*"))
	userIDs := keys[:min(len(keys), usersPerAddress)]
	for i, key := range userIDs {
		userIDs[i] = strings.TrimPrefix(key, emailKey(email, ""))
	}
	return userIDs, err
}

// IndexEmail lets a user be found by address. It never writes an entry twice: after a purge, a crash
// would bring back the earlier one.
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

// ClaimLogin returns the user whom a login key leads to, and gives it a new id on first sight. The
// id is empty if that user has been erased.
func (s *Store) ClaimLogin(ctx context.Context, key string) (string, error) {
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
		userID := board.UserIDPrefix + ids.New()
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
