//go:build !(linux || darwin || freebsd)

package diskspace

import "errors"

// Measure is not supported on this system.
func Measure(string) (Usage, error) { return Usage{}, errors.ErrUnsupported }
