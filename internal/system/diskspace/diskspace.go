// Package diskspace measures a file system's free space, and reserves space by allocating a file.
package diskspace

import (
	"errors"
	"os"
)

// Usage is a file system's size in bytes, and how much of it a user other than root can still use.
type Usage struct{ Total, Free int64 }

// Allocate makes a file use exactly size bytes of disk space. If the file cannot grow to that size, it is unchanged.
func Allocate(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if size <= info.Size() {
		return file.Truncate(size)
	}
	if err := grow(file, info.Size(), size); err != nil {
		return errors.Join(err, file.Truncate(info.Size()))
	}
	return nil
}

func writeZeros(file *os.File, from, to int64) error {
	_, err := file.WriteAt(make([]byte, to-from), from)
	return err
}
