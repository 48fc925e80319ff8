package diskspace

import (
	"errors"
	"os"
	"syscall"
)

func grow(file *os.File, from, to int64) error {
	err := syscall.Fallocate(int(file.Fd()), 0, from, to-from)
	if errors.Is(err, errors.ErrUnsupported) {
		return writeZeros(file, from, to)
	}
	return err
}
