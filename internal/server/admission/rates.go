// Package admission decides whether a node takes on more work. Only a Budget makes work wait,
// and for a limited time; everything else answers at once.
package admission

import (
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// trackedUsers bounds the users whose rate is remembered.
const trackedUsers = 100_000

// Rates is a token bucket for each user.
type Rates struct {
	perSecond, burst int

	mu     sync.Mutex
	byUser map[string]*rate.Limiter
}

// NewRates returns Rates that allow a burst, and then a steady rate.
func NewRates(perSecond, burst int) *Rates {
	return &Rates{perSecond: perSecond, burst: burst, byUser: map[string]*rate.Limiter{}}
}

// Allow counts one request, or refuses it and says how long to wait. A refused one is not counted.
func (r *Rates) Allow(userID string) error {
	if wait := r.spend(userID); wait > 0 {
		const message = "too many requests: the limit is %d a second for each user; slow down"
		return refusal.New(refusal.Busy, message, r.perSecond).WithRetryAfter(wait)
	}
	return nil
}

// spend takes a token from a user's bucket, or returns how long it is until there is one.
func (r *Rates) spend(userID string) (wait time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	limiter, now := r.limiterOf(userID), time.Now()
	if limiter.AllowN(now, 1) {
		return 0
	}
	seconds := (1 - limiter.TokensAt(now)) / float64(r.perSecond)
	return max(time.Nanosecond, time.Duration(math.Round(seconds*float64(time.Second))))
}

func (r *Rates) limiterOf(userID string) *rate.Limiter {
	limiter := r.byUser[userID]
	if limiter == nil {
		if len(r.byUser) >= trackedUsers {
			clear(r.byUser) // Everyone gets a new burst, which is rare and harmless.
		}
		limiter = rate.NewLimiter(rate.Limit(r.perSecond), r.burst)
		r.byUser[userID] = limiter
	}
	return limiter
}
