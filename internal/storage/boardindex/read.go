package boardindex

import (
	"context"
	"errors"
	"io/fs"
	"math"

	"github.com/cockroachdb/pebble/v2"
)

var errClosed = errors.New("the index is not open")

// Cursor moves over one board's entries. Each method returns false if there is no such entry, or the read failed.
type Cursor struct {
	board    string
	iterator *pebble.Iterator
	err      error
}

// Read calls use with a Cursor over a board's entries. use must not block. After an error, some entries may have
// seemed to be missing, but those that the Cursor returned are sound.
func (x *Index) Read(board string, use func(*Cursor)) error {
	start, end := span(commitKind, board)
	return x.iterate(start, end, func(iterator *pebble.Iterator) error {
		cursor := Cursor{board: board, iterator: iterator}
		use(&cursor)
		return cursor.err
	})
}

func (x *Index) iterate(start, end []byte, use func(*pebble.Iterator) error) (err error) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if x.db == nil {
		return errClosed
	}
	if err := context.Cause(x.db.healthy); err != nil {
		return err
	}
	iterator, err := x.db.NewIter(&pebble.IterOptions{LowerBound: start, UpperBound: end})
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, iterator.Close())
		// Other errors, such as too many open files, may pass.
		if pebble.IsCorruptionError(err) || errors.Is(err, errMalformed) || errors.Is(err, fs.ErrNotExist) {
			x.db.fail(err)
		}
	}()
	return use(iterator)
}

// From moves to the first commit that begins at or after event seq, which must be at least 1.
func (c *Cursor) From(seq uint64) (Entry, bool) {
	return c.entry(c.iterator.SeekGE(appendCommitKey(nil, c.board, seq)))
}

// UpTo moves to the last commit that begins at or before event seq.
func (c *Cursor) UpTo(seq uint64) (Entry, bool) {
	entry, ok := c.entry(c.iterator.SeekLT(append(appendCommitKey(nil, c.board, seq), 0)))
	return entry, ok && entry.First != snapshotSeq
}

// Snapshot moves to the board's snapshot.
func (c *Cursor) Snapshot() (Entry, bool) {
	entry, ok := c.entry(c.iterator.SeekGE(appendCommitKey(nil, c.board, snapshotSeq)))
	return entry, ok && entry.First == snapshotSeq
}

// Last moves to the board's last commit.
func (c *Cursor) Last() (Entry, bool) { return c.UpTo(math.MaxUint64) }

// Next moves to the next commit.
func (c *Cursor) Next() (Entry, bool) { return c.entry(c.iterator.Next()) }

func (c *Cursor) entry(found bool) (entry Entry, _ bool) {
	if !found {
		// The iterator forgets its error at the next seek.
		c.err = errors.Join(c.err, c.iterator.Error())
		return Entry{}, false
	}
	value, err := c.iterator.ValueAndErr()
	if err == nil {
		entry, err = parseEntry(c.iterator.Key(), value)
	}
	if err != nil {
		c.err = err
	}
	return entry, err == nil
}
