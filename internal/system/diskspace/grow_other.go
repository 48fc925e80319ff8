//go:build !linux

package diskspace

import "os"

func grow(file *os.File, from, to int64) error { return writeZeros(file, from, to) }
