package accounts

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
)

// Backup calls take for every account, and then for every index entry. In this order, the copied index covers
// every copied account. For a damaged entry, Backup first calls accept with a description of the fault. If
// accept returns nil, take receives the value that a repair would store.
func (s *Store) Backup(ctx context.Context, accept func(fault string) error, take func(*stored.BackupEntry) error) error {
	takeIndex := func(key, userID string) error {
		return take(
			&stored.BackupEntry{Kind: &stored.BackupEntry_UserIndex{UserIndex: &stored.BackupValue{Key: key, Value: []byte(userID)}}},
		)
	}
	err := s.survey(ctx, visitor{
		account: func(userID string, account *stored.Account, damaged bool) error {
			if damaged {
				if err := accept(fmt.Sprintf(s.users.describe+" is damaged", userID)); err != nil {
					return err
				}
			}
			value, err := proto.Marshal(account)
			if err != nil {
				return err
			}
			return take(&stored.BackupEntry{Kind: &stored.BackupEntry_Account{Account: &stored.BackupValue{Key: userID, Value: value}}})
		},
		login: func(login, userID string, damaged bool) error {
			if damaged {
				if err := accept(fmt.Sprintf(s.logins.describe+" is damaged", login)); err != nil {
					return err
				}
			}
			return takeIndex(loginPrefix+login, userID)
		},
	})
	if err != nil {
		return err
	}
	// The key of an address entry ends in its value, the user id. So even a damaged entry can be backed up.
	keys, err := s.index.Keys(ctx, emailPrefix+">")
	if err != nil {
		return err
	}
	for _, key := range keys {
		if err := takeIndex(key, ownerOfAddress(key)); err != nil {
			return err
		}
	}
	return nil
}

// Keyed returns readers of the changes to the accounts, and to their index.
func (s *Store) Keyed() (accounts, index natsconn.Keyed) {
	return s.users.bucket.Keyed(), s.index.Keyed()
}

// Restore stores an entry that Backup produced.
func (s *Store) Restore(ctx context.Context, entry *stored.BackupEntry) error {
	bucket, value := s.users.bucket, entry.GetAccount()
	if value == nil {
		bucket, value = s.index, entry.GetUserIndex()
	}
	_, err := bucket.Put(ctx, value.GetKey(), value.GetValue())
	return err
}

// Stored reports whether a Store has ever been opened in an installation.
func Stored(ctx context.Context, conn *natsconn.Conn) (bool, error) {
	return conn.HasBucket(ctx, usersBucket)
}

// Discard removes every user. It is for cleaning up after an interrupted restore.
func Discard(ctx context.Context, conn *natsconn.Conn) error {
	for _, bucket := range []string{indexBucket, usersBucket} {
		err := conn.JetStream.DeleteKeyValue(ctx, conn.StreamName(bucket))
		if err != nil && !errors.Is(err, jetstream.ErrBucketNotFound) {
			return err
		}
	}
	return nil
}
