//go:build !unix

package services

import "math"

// descriptorLimit returns how many files this process may have open.
func descriptorLimit() int64 { return math.MaxInt32 }
