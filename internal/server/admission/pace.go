package admission

import (
	"time"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// Stride is how many bytes of a request must arrive within each receive timeout.
const Stride = 64 << 10

// TooSlow returns the refusal for a request that sent fewer than Stride bytes within the receive timeout.
func TooSlow(timeout time.Duration) *refusal.Error {
	return refusal.New(refusal.Unavailable,
		"the request arrived too slowly: each %d KiB may take %v; try again", Stride>>10, timeout)
}
