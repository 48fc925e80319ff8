// Package boardindex stores copies of commits on a node's own disk, sorted by board and seq. It is a cache in a
// Pebble database with no write-ahead log. A crash loses its newest batches, and any fault discards all of it.
//
// Any number of goroutines may call Read. Only one goroutine may call the other methods.
package boardindex

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/boardlog/boardlog/internal/system/diskspace"
)

const (
	blockCacheBytes = 16 << 20
	// flushBytes is how much is written to memory before it is flushed to a file.
	flushBytes = 8 << 20
	// leastFreeBytes is the disk space that the index always leaves, because it may share its disk with the log.
	leastFreeBytes = 128 << 20
)

// ErrNoRoom means that the disk is too full for the index.
var ErrNoRoom = errors.New("its disk is nearly full")

// Index is a node's board index.
type Index struct {
	place *place
	fs    vfs.FS
	// freeBytes measures the free space of the index's disk.
	freeBytes func() (int64, error)
	// discardedBytes is the size that the index had when it last ran out of room.
	discardedBytes int64

	// mu stops the database from being closed during a read.
	mu sync.RWMutex
	db *database

	bytes atomic.Int64
}

// database is one open Pebble database. Its context ends at the first fault, which is the cause.
type database struct {
	*pebble.DB
	healthy context.Context //nolint:containedctx // It lasts as long as the database.
	fail    context.CancelCauseFunc

	unflushed int
	flushed   <-chan struct{}
}

// New claims a directory for an index. If dir is empty, the index goes in a temporary directory, which Close
// removes. Call Open before any other method.
func New(dir string) (*Index, error) {
	place, err := claim(dir)
	if err != nil {
		return nil, err
	}
	return &Index{place: place, fs: vfs.Default, freeBytes: func() (int64, error) {
		usage, err := diskspace.Measure(place.dir)
		return usage.Free, err
	}}, nil
}

// Dir returns the directory that holds the index.
func (x *Index) Dir() string { return x.place.dir }

// Bytes returns the disk space that the index used at the last Check. Any goroutine may call it.
func (x *Index) Bytes() int64 { return x.bytes.Load() }

// IsOpen reports whether Open has succeeded since the last Discard.
func (x *Index) IsOpen() bool { return x.db != nil }

// Open opens the database, and returns the position that it has reached. After an error, call Discard.
func (x *Index) Open() (_ Position, err error) {
	if err := x.place.lockAgainIfDeleted(); err != nil {
		return Position{}, err
	}
	// Ask for more room than Check does, so that a disk that stays nearly full does not cause endless refills.
	if err := x.checkRoom(leastFreeBytes + x.discardedBytes*5/4); err != nil {
		return Position{}, err
	}
	x.discardedBytes = 0
	defer func() {
		if cause := recover(); cause != nil { // Pebble panics at some faults of the disk.
			err = fmt.Errorf("%v", cause)
		}
	}()
	db := new(database)
	db.healthy, db.fail = context.WithCancelCause(context.Background())
	if db.DB, err = pebble.Open(filepath.Join(x.place.dir, databaseDir), x.options(db.fail)); err != nil {
		return Position{}, err
	}
	x.swap(db)
	if err := context.Cause(db.healthy); err != nil {
		return Position{}, err
	}
	return db.position()
}

func (x *Index) options(fail func(error)) *pebble.Options {
	const never = 1 << 20
	options := &pebble.Options{
		FS: manifestGuard{x.fs, fail}, DisableWAL: true, FormatMajorVersion: pebble.FormatTableFormatV6,
		CacheSize: blockCacheBytes, MemTableSize: 2 * flushBytes, MaxOpenFiles: 64,
		// Pebble's own write stalls never end if the disk has failed, so database.throttle replaces them.
		MemTableStopWritesThreshold: never, L0StopWritesThreshold: never,
		Logger:        faultLogger(fail),
		EventListener: &pebble.EventListener{BackgroundError: fail},
	}
	options.Levels[0].BlockSize = 16 << 10
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	return options
}

// Check returns an error if the index has had a fault, or must give up its disk space. The caller must then call
// Discard.
func (x *Index) Check() error {
	if err := context.Cause(x.db.healthy); err != nil {
		return err
	}
	x.bytes.Store(int64(x.db.Metrics().DiskSpaceUsage()))
	if x.place.wasDeleted() {
		return errors.New("its directory was deleted")
	}
	err := x.checkRoom(leastFreeBytes)
	if err != nil {
		x.discardedBytes = x.bytes.Load() + flushBytes
	}
	return err
}

func (x *Index) checkRoom(bytes int64) error {
	if free, err := x.freeBytes(); err == nil && free < bytes {
		return fmt.Errorf("%w: %s has %d MiB free, and needs %d", ErrNoRoom, x.place.dir, free>>20, bytes>>20)
	}
	return nil
}

// Discard closes the database and deletes its files.
func (x *Index) Discard() error {
	if db := x.swap(nil); db != nil {
		_ = db.Close() // Its files are deleted next.
	}
	x.bytes.Store(0)
	if err := x.place.lockAgainIfDeleted(); err != nil {
		return err // The files may be another node's.
	}
	return os.RemoveAll(filepath.Join(x.place.dir, databaseDir))
}

// Close saves the newest batches, and releases the directory.
func (x *Index) Close() {
	if x.db != nil && !x.place.temporary && x.db.flush(context.Background()) == nil {
		_ = x.swap(nil).Close() // The next Open finds any damage.
	} else {
		_ = x.Discard() // The same.
	}
	x.place.release()
}

func (x *Index) swap(db *database) (old *database) {
	x.mu.Lock()
	defer x.mu.Unlock()
	old, x.db = x.db, db
	return old
}
