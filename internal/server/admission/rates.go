// Package admission decides whether a node takes on more work. Only a Budget makes work wait,
// and for a limited time; everything else answers at once.
package admission

import (
	"sync"
	"time"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// trackedUsers bounds the users whose rate is remembered.
const trackedUsers = 100_000

// Rates holds each user to a steady rate, after a burst.
type Rates struct {
	perSecond int
	// cost is the time that one request uses up, and credit is how much may be used ahead.
	cost, credit time.Duration
	start        time.Time

	mu sync.Mutex
	// paidUntil is, counted from start, when each user's whole burst is theirs again.
	paidUntil map[string]time.Duration
}

// NewRates returns Rates. Both numbers must be positive.
func NewRates(perSecond, burst int) *Rates {
	cost := time.Second / time.Duration(perSecond)
	return &Rates{
		perSecond: perSecond, cost: cost, credit: cost * time.Duration(min(burst, 1<<30)),
		start: time.Now(), paidUntil: map[string]time.Duration{},
	}
}

// Allow counts one request, or refuses it and says how long to wait. A refused one is not counted.
func (r *Rates) Allow(userID string) error {
	if wait := r.spend(userID, time.Since(r.start)); wait > 0 {
		return refusal.New(refusal.Busy, "too many requests: the limit is %d a second for each user; slow down", r.perSecond).WithRetryAfter(wait)
	}
	return nil
}

func (r *Rates) spend(userID string, now time.Duration) (wait time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	paid, known := r.paidUntil[userID]
	paid = max(paid, now) + r.cost
	if wait = paid - now - r.credit; wait > 0 {
		return wait
	}
	if !known && len(r.paidUntil) >= trackedUsers {
		clear(r.paidUntil) // Everyone gets a new burst, which is rare and harmless.
	}
	r.paidUntil[userID] = paid
	return 0
}
