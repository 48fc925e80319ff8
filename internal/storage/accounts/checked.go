package accounts

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

// checked is the keys of a bucket that begin with a prefix, each checked against its high-water mark.
type checked struct {
	bucket *natsconn.Bucket
	marks  *eventlog.Revisions
	prefix string
	// describe names an entry in a message, given its id.
	describe string
}

// get returns an entry. With ErrDamaged it still returns whatever is left, and its high-water mark.
func (c checked) get(ctx context.Context, id string) (natsconn.Entry, eventlog.Revision, error) {
	// The mark is written after the entry, so it is read before.
	mark, err := c.marks.Get(ctx, id)
	if err != nil {
		return natsconn.Entry{}, mark, err
	}
	entry, err := c.bucket.Get(ctx, c.prefix+id)
	if err == nil && entry.Revision < mark.Number {
		if err = c.bucket.ConfirmLeader(ctx); err == nil {
			entry, err = c.bucket.Get(ctx, c.prefix+id)
		}
	}
	if natsconn.IsDamaged(err) || err == nil && entry.Revision < mark.Number {
		err = refusal.New(refusal.Unavailable, "%s is damaged; an operator can repair it with `boardlog verify --repair`",
			fmt.Sprintf(c.describe, id)).WithCause(ErrDamaged)
		c.marks.ReportLoss(ctx, err)
	}
	return entry, mark, err
}

func (c checked) update(ctx context.Context, id string, value []byte, revision uint64, erased bool) (uint64, error) {
	revision, err := c.bucket.Update(ctx, c.prefix+id, value, revision)
	if err != nil {
		return 0, err
	}
	return revision, c.marks.Raise(natsconn.Essential(ctx), id, eventlog.Revision{Number: revision, Erased: erased})
}

// replace stores an entry whatever it or its high-water mark holds now.
func (c checked) replace(ctx context.Context, id string, value []byte, erased bool) error {
	ctx = natsconn.Essential(ctx)
	revision, err := c.bucket.Put(ctx, c.prefix+id, value)
	if err != nil {
		return err
	}
	return c.marks.Set(ctx, id, eventlog.Revision{Number: revision, Erased: erased})
}

// ids returns the entries that the bucket counts or that have a high-water mark, in order.
func (c checked) ids(ctx context.Context) ([]string, error) {
	ids, err := c.marks.IDs(ctx)
	if err != nil {
		return nil, err
	}
	keys, err := c.bucket.Keys(ctx, c.prefix+">")
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		ids = append(ids, strings.TrimPrefix(key, c.prefix))
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

func (c checked) idOf(key string) (string, bool) { return strings.CutPrefix(key, c.prefix) }

// fix is what a repair stores for one entry.
type fix struct {
	id     string
	value  []byte
	erased bool
}

// repair must be given every entry that has gone back, since DropDamaged raises all revisions.
func (c checked) repair(ctx context.Context, fixes []fix) error {
	var unreadable []fix
	for _, next := range fixes {
		_, err := c.bucket.Get(ctx, c.prefix+next.id)
		if natsconn.IsDamaged(err) {
			unreadable = append(unreadable, next)
			continue
		}
		if err == nil {
			err = c.replace(ctx, next.id, next.value, next.erased)
		}
		if err != nil {
			return err
		}
	}
	if len(unreadable) == 0 {
		return nil
	}
	if err := c.bucket.DropDamaged(ctx); err != nil {
		return err
	}
	for _, next := range unreadable {
		if err := c.replace(ctx, next.id, next.value, next.erased); err != nil {
			return err
		}
	}
	return nil
}
