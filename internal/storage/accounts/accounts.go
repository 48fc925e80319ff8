// Package accounts stores users and the hashes of their tokens in key-value buckets, outside the log.
//
// A read returns the last acknowledged version of an account, or an error. It never returns an older version,
// in which a revoked token would still work. It never reports a damaged account as absent.
package accounts

import (
	"context"
	"errors"
	"iter"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
)

const (
	usersBucket = "BOARDLOG_USERS"
	indexBucket = "BOARDLOG_USER_INDEX"

	// OperatorID is the user that every installation starts with. It cannot be locked out.
	OperatorID = board.UserIDPrefix + "operator"
)

// ErrDamaged is the cause of the refusal for an entry that is damaged, or has lost its last change.
var ErrDamaged = errors.New("the store has lost its last change")

// Store holds the accounts of one installation.
type Store struct {
	users, logins checked
	index         *natsconn.Bucket
}

// Open returns the Store, and creates its buckets if there are none. log stores the high-water marks that
// reveal lost changes. A restore passes a nil log, because it has no log yet.
func Open(ctx context.Context, conn *natsconn.Conn, log *eventlog.Log) (*Store, error) {
	users, err := conn.EnsureBucket(ctx, jetstream.KeyValueConfig{
		Bucket: usersBucket, Description: "Users and the hashes of their tokens.", History: 1,
	}, natsconn.Use{Percent: 4})
	if err != nil {
		return nil, err
	}
	index, err := conn.EnsureBucket(ctx, jetstream.KeyValueConfig{
		Bucket: indexBucket, Description: "Users' ids, by the hashes of their addresses and outside logins.", History: 1,
	}, natsconn.Use{Percent: 1})
	if err != nil {
		return nil, err
	}
	return &Store{
		users:  checked{bucket: users, marks: log.Revisions("user"), describe: "the account of user %s"},
		logins: checked{bucket: index, marks: log.Revisions("login"), prefix: loginPrefix, describe: "the record of outside login %.12s"},
		index:  index,
	}, nil
}

// Get returns a user's account and its revision, or nil and zero if there is no such user.
func (s *Store) Get(ctx context.Context, userID string) (*stored.Account, uint64, error) {
	entry, _, err := s.users.get(ctx, userID)
	if err != nil || entry.Revision == 0 {
		return nil, 0, err
	}
	account := new(stored.Account)
	if err := proto.Unmarshal(entry.Value, account); err != nil {
		return nil, 0, err
	}
	return account, entry.Revision, nil
}

// Update stores an account if it is still at the given revision, and returns the new revision. If the account
// has changed, Update returns an error for which natsconn.IsSequenceConflict is true.
func (s *Store) Update(ctx context.Context, userID string, account *stored.Account, revision uint64) (uint64, error) {
	value, err := proto.Marshal(account)
	if err != nil {
		return 0, err
	}
	return s.users.update(ctx, userID, value, revision, account.GetUser().GetErased())
}

// Confirm raises an account's high-water mark to a revision, so that no read returns an older revision. Update
// does the same, but can fail between storing the account and raising the mark. So call Confirm before
// acknowledging a change that turns out to be stored already.
func (s *Store) Confirm(ctx context.Context, userID string, account *stored.Account, revision uint64) error {
	mark := eventlog.Revision{Number: revision, Erased: account.GetUser().GetErased()}
	return s.users.marks.Raise(natsconn.Essential(ctx), userID, mark)
}

// IDs returns the id of every user, damaged or not, in order.
func (s *Store) IDs(ctx context.Context) ([]string, error) { return s.users.ids(ctx) }

// Readable yields the accounts that can be read, in no order, and ends with the first error. It does not check for lost
// changes, so use it only to find work, and read each account with Get before acting on it.
func (s *Store) Readable(ctx context.Context) iter.Seq2[*stored.Account, error] {
	return func(yield func(*stored.Account, error) bool) {
		for entry, err := range s.users.bucket.Entries(ctx) {
			account := new(stored.Account)
			if proto.Unmarshal(entry.Value, account) == nil && !yield(account, err) {
				return
			}
		}
	}
}

// Watch follows the accounts that are stored from now on.
func (s *Store) Watch(ctx context.Context) (jetstream.KeyWatcher, error) {
	return s.users.bucket.Watch(ctx)
}
