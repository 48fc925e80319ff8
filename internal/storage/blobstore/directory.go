package blobstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/boardlog/boardlog/internal/system/wholefile"
)

// directory keeps each blob in a file, at its key. The name of an unfinished file starts with a dot.
type directory struct{ root string }

func (d directory) String() string { return d.root }
func (directory) Close()           {}

func (d directory) path(key string) string { return filepath.Join(d.root, filepath.FromSlash(key)) }

func (d directory) Prepare(context.Context) error {
	if err := os.MkdirAll(d.root, 0o700); err != nil {
		return err
	}
	return wholefile.SyncDir(filepath.Dir(d.root))
}

func (d directory) Put(ctx context.Context, key string, content io.Reader) error {
	if err := checkKey(key); err != nil {
		return err
	}
	if err := d.makeDir(path.Dir(key)); err != nil {
		return err
	}
	return wholefile.Write(d.path(key), func(to io.Writer) error {
		if _, err := io.Copy(to, content); err != nil {
			return err
		}
		return ctx.Err()
	})
}

// makeDir creates a directory below the root, durably. It never creates the root: if that is missing, its disk may
// not be mounted.
func (d directory) makeDir(dir string) error {
	if dir == "." {
		return nil
	}
	if err := d.makeDir(path.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(d.path(dir), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// Flush even if it existed, because another Put may have created it a moment ago.
	return wholefile.SyncDir(d.path(path.Dir(dir)))
}

func (d directory) Open(_ context.Context, key string) (io.ReadSeekCloser, Info, error) {
	if err := checkKey(key); err != nil {
		return nil, Info{}, err
	}
	file, err := os.Open(d.path(key))
	if err != nil {
		return nil, Info{}, d.explain(err)
	}
	found, err := file.Stat()
	if err == nil && found.IsDir() {
		err = ErrNotFound
	}
	if err != nil {
		return nil, Info{}, errors.Join(err, file.Close())
	}
	return file, Info{Key: key, Size: found.Size(), Modified: found.ModTime()}, nil
}

func (d directory) Stat(ctx context.Context, key string) (Info, error) {
	file, info, err := d.Open(ctx, key)
	if err != nil {
		return Info{}, err
	}
	return info, file.Close()
}

// explain returns ErrNotFound for a missing file, but only if the root is there.
func (d directory) explain(err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := os.Stat(d.root); err != nil {
		return fmt.Errorf("the store's directory cannot be read: %w", err)
	}
	return ErrNotFound
}

// unlessMissing is explain for callers to whom a missing file is no error.
func (d directory) unlessMissing(err error) error {
	if err = d.explain(err); errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

func (d directory) List(ctx context.Context, prefix string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		if err := checkPrefix(prefix); err != nil {
			yield(Info{}, err)
			return
		}
		dir, _ := path.Split(prefix)
		d.walk(ctx, dir, prefix, yield)
	}
}

// walk yields the blobs under dir, which is empty or ends in a slash. It returns false once the list has ended.
func (d directory) walk(ctx context.Context, dir, prefix string, yield func(Info, error) bool) bool {
	entries, err := os.ReadDir(d.path(dir))
	if err = errors.Join(ctx.Err(), d.unlessMissing(err)); err != nil {
		yield(Info{}, err)
		return false
	}
	keyOf := func(entry fs.DirEntry) string {
		if entry.IsDir() {
			return dir + entry.Name() + "/"
		}
		return dir + entry.Name()
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(keyOf(a), keyOf(b)) })
	for _, entry := range entries {
		key := keyOf(entry)
		if !strings.HasPrefix(key, prefix) || checkKey(dir+entry.Name()) != nil {
			continue
		}
		if entry.IsDir() && !d.walk(ctx, key, prefix, yield) || !entry.IsDir() && !d.visit(key, yield) {
			return false
		}
	}
	return true
}

func (d directory) visit(key string, yield func(Info, error) bool) bool {
	found, err := os.Stat(d.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return true // It was deleted during the walk.
	}
	if err != nil {
		yield(Info{}, err)
		return false
	}
	return yield(Info{Key: key, Size: found.Size(), Modified: found.ModTime()}, nil)
}

func (d directory) Delete(_ context.Context, key string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	dir, name := filepath.Split(d.path(key))
	if err := d.unlessMissing(wholefile.RemoveUnfinished(dir, name)); err != nil {
		return err
	}
	if err := d.unlessMissing(os.Remove(d.path(key))); err != nil {
		return err
	}
	return d.unlessMissing(wholefile.SyncDir(dir))
}
