package natsconn

import (
	"context"
	"maps"
	"slices"
	"strings"
)

// Keyed reads what changes in a stream that keeps one message for each key, such as a bucket.
type Keyed struct {
	conn *Conn
	// An entry's subject is prefix followed by its key. Keys that begin with except are passed over.
	stream, prefix, except string
}

// Extent is the revision of a stream's last write, and the number of its entries.
type Extent struct{ Revision, Entries uint64 }

// Keyed returns a reader of a stream whose subjects begin with prefix. Unless except is empty, it ends in a dot,
// and the reader passes over the keys that begin with it.
func (c *Conn) Keyed(stream, prefix, except string) Keyed { return Keyed{c, stream, prefix, except} }

// Keyed returns a reader of the bucket's changes.
func (b *Bucket) Keyed() Keyed { return b.conn.Keyed(b.stream, b.prefix, "") }

// Extent returns how far the stream has got.
func (k Keyed) Extent(ctx context.Context) (Extent, error) {
	filter := ""
	if k.except != "" {
		filter = k.prefix + k.except + ">"
	}
	info, err := k.conn.Info(ctx, k.stream, filter)
	if err != nil {
		return Extent{}, err
	}
	return Extent{Revision: info.State.LastSeq, Entries: info.State.Msgs - uint64(len(info.State.Subjects))}, nil
}

// Changes calls take with each readable entry that was written after a revision, oldest first. It reads until it
// has caught up, so the last versions that take gets were all current at one moment. A removal leaves no marker,
// and shows only in the returned count. If the stream has not reached the revision, Changes reads all of it.
func (k Keyed) Changes(ctx context.Context, after uint64, take func(Entry) error) (Extent, error) {
	before, err := k.Extent(ctx)
	if err != nil || before.Revision == after {
		return before, err
	}
	if before.Revision < after {
		after = 0
	}
	for {
		message, err := k.conn.Next(ctx, k.stream, AllSubjects, after+1)
		if err != nil {
			return Extent{}, err
		}
		if message == nil {
			break
		}
		after = message.Sequence
		if key, covered := k.keyOf(message.Subject); covered {
			if err := take(Entry{Key: key, Value: message.Data, Revision: after}); err != nil {
				return Extent{}, err
			}
		}
	}
	if after <= before.Revision {
		return before, nil
	}
	now, err := k.Extent(ctx)
	return Extent{Revision: after, Entries: now.Entries}, err
}

// Keys returns every key, readable or not, in order.
func (k Keyed) Keys(ctx context.Context) (keys []string, _ error) {
	info, err := k.conn.Info(ctx, k.stream, k.prefix+">")
	if err != nil {
		return nil, err
	}
	for _, subject := range slices.Sorted(maps.Keys(info.State.Subjects)) {
		if key, covered := k.keyOf(subject); covered {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func (k Keyed) keyOf(subject string) (key string, covered bool) {
	key = strings.TrimPrefix(subject, k.prefix)
	return key, k.except == "" || !strings.HasPrefix(key, k.except)
}
