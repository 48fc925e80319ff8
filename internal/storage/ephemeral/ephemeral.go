// Package ephemeral keeps short-lived secrets where every node can read them. Only the hash of a secret is
// stored. Every entry expires automatically, and losing all entries is harmless.
package ephemeral

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

// Lifetime is the longest time that an entry is kept after its last Put.
const Lifetime = time.Hour

const bucketName = "BOARDLOG_EPHEMERAL"

// Store holds the short-lived secrets of one installation, in a key-value bucket.
type Store struct {
	conn   *natsconn.Conn
	bucket *natsconn.Bucket
}

// Open returns the Store, and creates its bucket if there is none.
func Open(ctx context.Context, conn *natsconn.Conn) (*Store, error) {
	bucket, err := conn.EnsureBucket(ctx, jetstream.KeyValueConfig{
		Bucket: bucketName, Description: "Short-lived keys. Losing them is harmless.", History: 1, TTL: Lifetime,
	}, natsconn.Use{Percent: 1, Disposable: true})
	return &Store{conn: conn, bucket: bucket}, err
}

// Put stores a value under a secret.
func (s *Store) Put(ctx context.Context, secret string, value proto.Message) error {
	encoded, err := proto.Marshal(value)
	if err != nil {
		return err
	}
	_, err = s.bucket.Put(ctx, keyOf(secret), encoded)
	if !errors.Is(err, jetstream.ErrNoStreamResponse) {
		return err
	}
	if _, err := Open(ctx, s.conn); err != nil {
		return natsconn.Unavailable(ctx, err)
	}
	_, err = s.bucket.Put(ctx, keyOf(secret), encoded)
	return err
}

// Get reads the value under a secret, and reports whether there is one.
func (s *Store) Get(ctx context.Context, secret string, value proto.Message) (bool, error) {
	revision, err := s.read(ctx, secret, value)
	return revision > 0, err
}

// Take is like Get, for a single-use secret. At most one caller gets the value, even across nodes.
func (s *Store) Take(ctx context.Context, secret string, value proto.Message) (bool, error) {
	revision, err := s.read(ctx, secret, value)
	if revision == 0 {
		return false, err
	}
	_, err = s.bucket.Update(ctx, keyOf(secret), nil, revision)
	if natsconn.IsSequenceConflict(err) {
		return false, nil
	}
	return err == nil, err
}

// read decodes a secret's value and returns its revision, or 0 if there is no value. An empty value counts as
// missing, because Take empties the entry.
func (s *Store) read(ctx context.Context, secret string, value proto.Message) (uint64, error) {
	entry, err := s.bucket.Get(ctx, keyOf(secret))
	if errors.Is(err, jetstream.ErrStreamNotFound) || natsconn.IsDamaged(err) {
		return 0, nil
	}
	if len(entry.Value) == 0 {
		return 0, err
	}
	if err := proto.Unmarshal(entry.Value, value); err != nil {
		return 0, err
	}
	return entry.Revision, nil
}

func keyOf(secret string) string {
	hash := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(hash[:])
}
