//go:build linux || darwin || freebsd

package diskspace

import (
	"errors"
	"syscall"
)

// Measure returns the usage of the file system that holds a path.
func Measure(path string) (Usage, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(path, &stat); err != nil {
		return Usage{}, err
	}
	if stat.Blocks == 0 { // Some network and in-memory file systems report no size.
		return Usage{}, errors.ErrUnsupported
	}
	block := int64(stat.Bsize) //nolint:unconvert // The type of Bsize differs between systems.
	return Usage{Total: int64(stat.Blocks) * block, Free: int64(stat.Bavail) * block}, nil
}
