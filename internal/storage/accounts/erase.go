package accounts

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
)

// An erasure first stores the Erased account, and then clears the user's index entries. The account keeps its
// login keys until the index is cleared, so that Tidy can finish an interrupted erasure.

// Erased returns the account that replaces an erased user's account. It is kept, so that an import cannot bring
// the user's name back.
func Erased(userID string, loginKeys []string) *stored.Account {
	return &stored.Account{
		User:      &boardlogv1.User{Id: userID, Role: boardlogv1.ServerRole_SERVER_ROLE_USER, Disabled: true, Erased: true},
		LoginKeys: loginKeys,
	}
}

// FinishErasure removes an erased user's id from the index. The user's outside logins stay blocked. It does
// nothing if the user has not been erased.
func (s *Store) FinishErasure(ctx context.Context, userID string) error {
	ctx = natsconn.Essential(ctx)
	account, revision, err := s.Get(ctx, userID)
	if err != nil || !account.GetUser().GetErased() {
		return err
	}
	if err := s.unindex(ctx, userID, account.GetLoginKeys()); err != nil || len(account.GetLoginKeys()) == 0 {
		return err
	}
	account.LoginKeys = nil
	// A conflict is harmless: it means that another caller has already finished the erasure.
	if _, err := s.Update(ctx, userID, account, revision); !natsconn.IsSequenceConflict(err) {
		return err
	}
	return nil
}

// Tidy finishes the erasures that were interrupted, or that a NATS crash has partly undone. It also stores
// high-water marks for entries that have come from a restore or an older build.
func (s *Store) Tidy(ctx context.Context) error {
	addresses, err := s.index.Keys(ctx, emailPrefix+">")
	if err != nil {
		return err
	}
	indexed := make(map[string]bool, len(addresses))
	for _, key := range addresses {
		indexed[ownerOfAddress(key)] = true
	}
	for entry, err := range s.users.bucket.Entries(ctx) {
		if err != nil {
			return err
		}
		if err := s.tidyAccount(ctx, entry, indexed[entry.Key]); err != nil {
			return err
		}
	}
	for entry, err := range s.index.Entries(ctx) {
		if id, isLogin := s.logins.idOf(entry.Key); isLogin && err == nil {
			err = s.logins.marks.Raise(ctx, id, eventlog.Revision{Number: entry.Revision, Erased: len(entry.Value) == 0})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) tidyAccount(ctx context.Context, entry natsconn.Entry, indexed bool) error {
	account := new(stored.Account)
	if proto.Unmarshal(entry.Value, account) != nil {
		return nil // Skip the account. Every read of it reports the error.
	}
	erased := account.GetUser().GetErased()
	if erased && (indexed || len(account.GetLoginKeys()) > 0) {
		// A damaged account must not block the other accounts. Repairing it runs Tidy again.
		if err := s.FinishErasure(ctx, entry.Key); err != nil && !errors.Is(err, ErrDamaged) {
			return err
		}
	}
	return s.users.marks.Raise(ctx, entry.Key, eventlog.Revision{Number: entry.Revision, Erased: erased})
}

func ownerOfAddress(key string) string { return key[strings.LastIndexByte(key, '.')+1:] }
