package statestore

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// Table holds the messages of one feature. A key is one or more ids with dots between them. A filter is a key in
// which * stands for one id, and a final > for one or more.
type Table[M proto.Message] struct {
	store  *Store
	prefix string
}

// Entry is a stored message. Its Revision is zero, and its Value nil, if there is no such key.
type Entry[M proto.Message] struct {
	Key      string
	Value    M
	Revision uint64
}

// NewTable returns a table. It does no I/O. The class and the name are part of the stored format.
func NewTable[M proto.Message](store *Store, class Class, name string) Table[M] {
	return Table[M]{store: store, prefix: string(class) + "." + name + "."}
}

// Get returns a key's entry.
func (t Table[M]) Get(ctx context.Context, key string) (Entry[M], error) {
	data, revision, err := t.store.get(ctx, t.prefix+key)
	if revision == 0 {
		return Entry[M]{Key: key}, err
	}
	value := t.empty()
	if err := proto.Unmarshal(data, value); err != nil {
		return Entry[M]{Key: key}, fmt.Errorf("read the state at %s%s: %w", t.prefix, key, err)
	}
	return Entry[M]{Key: key, Value: value, Revision: revision}, nil
}

func (Table[M]) empty() M {
	var none M
	return none.ProtoReflect().New().Interface().(M)
}

// Keys returns the keys that match a filter, in order. It reads no entry.
func (t Table[M]) Keys(ctx context.Context, filter string) ([]string, error) {
	keys, err := t.store.keys(ctx, t.prefix+filter)
	for i, key := range keys {
		keys[i] = strings.TrimPrefix(key, t.prefix)
	}
	return keys, err
}

// All yields the entries that match a filter, in order of key. It ends with the first error.
func (t Table[M]) All(ctx context.Context, filter string) iter.Seq2[Entry[M], error] {
	return func(yield func(Entry[M], error) bool) {
		keys, err := t.Keys(ctx, filter)
		if err != nil {
			yield(Entry[M]{}, err)
		}
		for _, key := range keys {
			entry, err := t.Get(ctx, key)
			if err == nil && entry.Revision == 0 {
				continue
			}
			if !yield(entry, err) || err != nil {
				return
			}
		}
	}
}

// Write returns an unconditional write for Store.Apply or a Batch. Set its Revision to make it conditional.
func (t Table[M]) Write(key string, value M) (Write, error) {
	data, err := proto.Marshal(value)
	return Write{Key: t.prefix + key, Value: data}, err
}

// Put stores a value if the key is still at a revision, which is zero for a new key. It returns the new revision, or
// ErrConflict.
func (t Table[M]) Put(ctx context.Context, key string, value M, revision uint64) (uint64, error) {
	write, err := t.Write(key, value)
	if err != nil {
		return 0, err
	}
	write.Revision = &revision
	return t.store.Apply(ctx, write)
}

// Update applies a change to a key's value, which is empty for a new key, and stores the result if it differs.
// After a conflict with another writer it starts again. If change fails, nothing is stored.
func (t Table[M]) Update(ctx context.Context, key string, change func(M) error) (Entry[M], error) {
	const attempts = 50
	for range attempts {
		entry, err := t.Get(ctx, key)
		if err != nil {
			return entry, err
		}
		if entry.Revision == 0 {
			entry.Value = t.empty()
		}
		before := proto.CloneOf(entry.Value)
		if err := change(entry.Value); err != nil || proto.Equal(before, entry.Value) {
			return entry, err
		}
		entry.Revision, err = t.Put(ctx, key, entry.Value, entry.Revision)
		if !errors.Is(err, ErrConflict) {
			return entry, err
		}
	}
	return Entry[M]{Key: key}, refusal.New(refusal.Busy, "too many changes to the same thing at once; try again")
}

// Delete removes the entries that match a filter, and leaves no marker. It works on a full disk.
func (t Table[M]) Delete(ctx context.Context, filter string) error {
	return t.store.purge(ctx, t.prefix+filter, 0)
}

// DeleteAt is like Delete, but keeps any entry that was stored after a revision.
func (t Table[M]) DeleteAt(ctx context.Context, filter string, revision uint64) error {
	if revision == 0 {
		return nil
	}
	return t.store.purge(ctx, t.prefix+filter, revision+1)
}
