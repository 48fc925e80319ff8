package auth

import (
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/boardlog/boardlog/internal/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
)

// Backup gives every account to take, and then the index, which therefore covers them.
func (d *Directory) Backup(ctx context.Context, take func(*stored.BackupEntry) error) error {
	err := d.eachValue(ctx, bucketName, func(value *stored.BackupValue) error {
		return take(&stored.BackupEntry{Kind: &stored.BackupEntry_Account{Account: value}})
	})
	if err != nil {
		return err
	}
	return d.eachValue(ctx, indexBucket, func(value *stored.BackupValue) error {
		return take(&stored.BackupEntry{Kind: &stored.BackupEntry_UserIndex{UserIndex: value}})
	})
}

// eachValue misses no key: one that changes meanwhile moves to the end, and may come twice.
func (d *Directory) eachValue(ctx context.Context, bucket string, take func(*stored.BackupValue) error) error {
	prefix := "$KV." + bucket + "."
	for from := uint64(1); ; {
		message, err := d.conn.Next(ctx, "KV_"+bucket, prefix+">", from)
		if message == nil {
			return err
		}
		if err := take(&stored.BackupValue{Key: strings.TrimPrefix(message.Subject, prefix), Value: message.Data}); err != nil {
			return err
		}
		from = message.Sequence + 1
	}
}

// Restore stores an entry that Backup gave.
func (d *Directory) Restore(ctx context.Context, entry *stored.BackupEntry) error {
	bucket, value := d.bucket, entry.GetAccount()
	if value == nil {
		bucket, value = d.index, entry.GetUserIndex()
	}
	return withNATS(ctx, func(ctx context.Context) error {
		_, err := bucket.Put(ctx, value.GetKey(), value.GetValue())
		return err
	})
}

// Stored reports whether a Directory has ever been opened on a NATS.
func Stored(ctx context.Context, conn *natsconn.Conn) (bool, error) {
	_, err := conn.JetStream.KeyValue(ctx, bucketName)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Discard removes every user, to clear away a restore that was cut off.
func Discard(ctx context.Context, conn *natsconn.Conn) error {
	for _, bucket := range []string{indexBucket, bucketName} {
		if err := conn.JetStream.DeleteKeyValue(ctx, bucket); err != nil && !errors.Is(err, jetstream.ErrBucketNotFound) {
			return err
		}
	}
	return nil
}
