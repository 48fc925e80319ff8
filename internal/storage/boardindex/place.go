package boardindex

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const (
	databaseDir      = "pebble"
	lockFile         = "lock"
	temporaryPattern = "boardlog-index-*"
)

// ErrInUse means that another node has its index in the directory.
var ErrInUse = errors.New("another node is using the directory")

// place is a directory that one index has locked.
type place struct {
	dir       string
	lock      *flock.Flock
	temporary bool
}

func claim(dir string) (_ *place, err error) {
	p := &place{dir: dir, temporary: dir == ""}
	if p.temporary {
		removeAbandoned()
		if p.dir, err = os.MkdirTemp("", temporaryPattern); err != nil {
			return nil, err
		}
	}
	p.lock = flock.New(filepath.Join(p.dir, lockFile))
	return p, p.takeLock()
}

func (p *place) takeLock() error {
	if err := os.MkdirAll(p.dir, 0o700); err != nil {
		return err
	}
	locked, err := p.lock.TryLock()
	if err == nil && !locked {
		return ErrInUse
	}
	return err
}

func (p *place) wasDeleted() bool {
	_, err := os.Stat(p.lock.Path())
	return errors.Is(err, fs.ErrNotExist)
}

func (p *place) lockAgainIfDeleted() error {
	if p.wasDeleted() {
		_ = p.lock.Close() // It locks a file that is gone.
	}
	return p.takeLock()
}

func (p *place) release() {
	_ = p.lock.Close() // The lock also ends with the process.
	if p.temporary {
		_ = os.RemoveAll(p.dir) // removeAbandoned tries again.
	}
}

// removeAbandoned deletes the temporary indexes of processes that were killed, because no erasure would reach them.
func removeAbandoned() {
	// A directory gets its database only after it is locked.
	databases, _ := filepath.Glob(filepath.Join(os.TempDir(), temporaryPattern, databaseDir))
	for _, database := range databases {
		dir := filepath.Dir(database)
		lock := flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_RDONLY))
		if locked, _ := lock.TryLock(); locked {
			(&place{dir: dir, lock: lock, temporary: true}).release()
		}
	}
}
