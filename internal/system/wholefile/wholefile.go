// Package wholefile writes files atomically: a file appears complete or not at all. Only its owner can read it.
package wholefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Write replaces the file at path with what fill writes, and returns once that is on disk. If fill
// fails, an earlier file is unchanged.
func Write(path string, fill func(io.Writer) error) error {
	// A rename would put a plain file in the place of a device, a pipe or a link.
	if present, err := os.Lstat(path); err == nil && !present.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file: choose another name", path)
	}
	return write(path, fill, os.Rename)
}

// Create is like Write, but fails with fs.ErrExist if there is a file at path. It needs a file system with hard links.
func Create(path string, content []byte) error {
	return write(path, func(to io.Writer) error {
		_, err := to.Write(content)
		return err
	}, os.Link)
}

// write fills a temporary file, and has publish give it its name.
func write(path string, fill func(io.Writer) error, publish func(temporary, path string) error) error {
	partial, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(partial.Name())
	defer partial.Close()
	if err := fill(partial); err != nil {
		return err
	}
	if err := errors.Join(partial.Sync(), partial.Close()); err != nil {
		return err
	}
	if err := publish(partial.Name(), path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// RemoveUnfinished removes the temporary files that a crash during Write left in dir, for the file names that
// match pattern. Do not call it while a Write to such a file is running.
func RemoveUnfinished(dir, pattern string) error {
	names, err := fs.Glob(os.DirFS(dir), "."+pattern+".*")
	for _, name := range names {
		err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
	}
	return err
}

// SyncDir flushes a directory, so that a power cut cannot undo a rename or a removal in it.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // Windows cannot flush a directory.
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
