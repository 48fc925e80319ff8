package natsconn

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// Bucket is a key-value bucket. A read reports a key as missing only if that is proven, and writes stop before
// the disk is full.
type Bucket struct {
	conn *Conn
	kv   jetstream.KeyValue
	// stream holds the entries. An entry's subject is prefix followed by the entry's key.
	stream, prefix string
}

// Entry is a key's value. Its Revision is zero if there is no such key.
type Entry struct {
	Key      string
	Value    []byte
	Revision uint64
}

// EnsureBucket is like EnsureStream, for a bucket. It adds the installation's namespace to the bucket's name.
func (c *Conn) EnsureBucket(ctx context.Context, config jetstream.KeyValueConfig, use Use) (*Bucket, error) {
	config.Bucket = c.StreamName(config.Bucket)
	bucket := &Bucket{conn: c, stream: "KV_" + config.Bucket, prefix: "$KV." + config.Bucket + "."}
	_, err := c.ensure(ctx, bucket.stream, use, func(ctx context.Context) error {
		config.Replicas, config.MaxBytes = c.config.Replicas, c.maxBytes(use)
		_, err := c.JetStream.CreateKeyValue(ctx, config)
		return err
	})
	if err != nil {
		return nil, err
	}
	bucket.kv, err = c.JetStream.KeyValue(ctx, config.Bucket)
	return bucket, err
}

// HasBucket reports whether the installation has a bucket.
func (c *Conn) HasBucket(ctx context.Context, name string) (bool, error) {
	_, err := c.JetStream.KeyValue(ctx, c.StreamName(name))
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Get returns a key's entry.
func (b *Bucket) Get(ctx context.Context, key string) (Entry, error) {
	message, err := b.conn.Last(ctx, b.stream, b.prefix+key)
	if message == nil {
		return Entry{Key: key}, err
	}
	return b.entryOf(message), nil
}

// Entries yields the readable entries. An entry that changes during the iteration may be yielded twice.
func (b *Bucket) Entries(ctx context.Context) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for from := uint64(1); ; {
			message, err := b.conn.Next(ctx, b.stream, AllSubjects, from)
			if err != nil {
				yield(Entry{}, err)
			}
			if message == nil || !yield(b.entryOf(message), nil) {
				return
			}
			from = message.Sequence + 1
		}
	}
}

func (b *Bucket) entryOf(message *jetstream.RawStreamMsg) Entry {
	return Entry{Key: strings.TrimPrefix(message.Subject, b.prefix), Value: message.Data, Revision: message.Sequence}
}

// Keys returns every key that matches a filter, readable or not, in order.
func (b *Bucket) Keys(ctx context.Context, filter string) ([]string, error) {
	info, err := b.conn.Info(ctx, b.stream, b.prefix+filter)
	if err != nil {
		return nil, err
	}
	keys := slices.Sorted(maps.Keys(info.State.Subjects))
	for i, subject := range keys {
		keys[i] = strings.TrimPrefix(subject, b.prefix)
	}
	return keys, nil
}

// Put stores a value, and returns its revision.
func (b *Bucket) Put(ctx context.Context, key string, value []byte) (uint64, error) {
	return b.conn.writeOne(ctx, len(value), func(ctx context.Context) (uint64, error) { return b.kv.Put(ctx, key, value) })
}

// Update is like Put, but succeeds only if the key is still at the given revision. Otherwise it returns an
// error for which IsSequenceConflict is true.
func (b *Bucket) Update(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	return b.conn.writeOne(ctx, len(value), func(ctx context.Context) (uint64, error) { return b.kv.Update(ctx, key, value, revision) })
}

// DropDamaged removes the bucket's damaged entries. See Conn.DropDamaged.
func (b *Bucket) DropDamaged(ctx context.Context) error {
	return b.conn.DropDamaged(ctx, b.stream, b.prefix)
}

// Purge removes the keys that match a filter. Unlike a key-value delete, it leaves no marker with the key's name.
func (b *Bucket) Purge(ctx context.Context, filter string) error {
	return b.conn.Purge(ctx, b.stream, b.prefix+filter, 0)
}

// ConfirmLeader makes sure that later reads see every acknowledged write to the bucket. See Conn.ConfirmLeader.
func (b *Bucket) ConfirmLeader(ctx context.Context) error { return b.conn.ConfirmLeader(ctx, b.stream) }

// Watch follows the changes that are made from now on.
func (b *Bucket) Watch(ctx context.Context) (jetstream.KeyWatcher, error) {
	return b.kv.WatchAll(ctx, jetstream.UpdatesOnly())
}
