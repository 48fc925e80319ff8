//go:build linux || darwin || freebsd

package mongod

import "syscall"

func freeBytes(path string) (int64, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(path, &stat); err != nil {
		return 0, err
	}
	if stat.Blocks == 0 { // The file system states no size.
		return 0, syscall.ENOTSUP
	}
	return int64(stat.Bavail) * int64(stat.Bsize), nil //nolint:unconvert // The types differ between systems.
}
