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

// checked accesses the entries of a bucket whose keys begin with a prefix, and checks each entry against its
// high-water mark.
type checked struct {
	bucket *natsconn.Bucket
	marks  *eventlog.Revisions
	prefix string
	// describe is a format string that names an entry in an error message. Its argument is the entry's id.
	describe string
}

// get returns an entry and its high-water mark. With ErrDamaged, it still returns the mark, and any older
// version of the entry that is readable.
func (c checked) get(ctx context.Context, id string) (natsconn.Entry, eventlog.Revision, error) {
	// Writers store the entry before the mark. Reading the mark first keeps a concurrent write from looking
	// like a loss.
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

// replace overwrites an entry and its high-water mark unconditionally.
func (c checked) replace(ctx context.Context, id string, value []byte, erased bool) error {
	ctx = natsconn.Essential(ctx)
	revision, err := c.bucket.Put(ctx, c.prefix+id, value)
	if err != nil {
		return err
	}
	return c.marks.Set(ctx, id, eventlog.Revision{Number: revision, Erased: erased})
}

// ids returns the id of every entry that is in the bucket, readable or not, or has a high-water mark. They are sorted.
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

// repair stores the fixes. They must include every entry that has reverted to an older revision, because
// DropDamaged raises all revisions, which would hide such a loss.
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
