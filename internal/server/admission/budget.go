package admission

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// Budget limits the total memory that work in progress may reserve. Work that does not fit waits, for a limited
// time. One user gets at most half of the budget. Memory that is released goes to the waiting user who holds the
// least.
//
// One claim at a time may overdraw: it runs outside the budget, however large it grows. So work that is larger than
// the budget still runs, and claims that all need more memory cannot deadlock. Users take turns to overdraw.
type Budget struct {
	limit int
	wait  time.Duration

	mu sync.Mutex
	// used leaves out the claim that overdraws.
	used      int
	overdrawn *Claim
	accounts  map[string]*account
	waiting   []*Claim
	// clock is a logical clock. It orders claims by age, and decides which user may overdraw next.
	clock uint64
}

// account is one user's part of a Budget. It lasts while they have claims.
type account struct {
	claims, used int
	// turn is the clock's value when the user arrived or last exceeded the budget. The user with the lowest value
	// may exceed it next.
	turn uint64
}

// NewBudget returns a Budget of the given size in bytes. wait limits the total time that each claim may wait.
func NewBudget(bytes int, wait time.Duration) *Budget {
	return &Budget{limit: bytes, wait: wait, accounts: map[string]*account{}}
}

// Claim is what one piece of work holds of a Budget. It is for one goroutine. Its holder must not
// wait for another claim on the same Budget.
type Claim struct {
	budget  *Budget
	userID  string
	waited  time.Duration
	refused error

	// The Budget's mutex guards the rest. account is nil until the first Reserve.
	account      *account
	born         uint64
	held, wanted int
	granted      chan struct{}
}

// Claim returns an empty claim for a user's work. Call its Release.
func (b *Budget) Claim(userID string) *Claim { return &Claim{budget: b, userID: userID} }

// Waiting returns how many claims are waiting for room.
func (b *Budget) Waiting() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting)
}

// Reserve waits until the claim holds at least the given number of bytes. After one call has failed, every later
// call on this claim returns the same error.
func (c *Claim) Reserve(ctx context.Context, bytes int) error {
	if c.refused != nil {
		return c.refused
	}
	granted := c.ask(bytes)
	if granted == nil {
		return nil
	}
	started, late := time.Now(), time.NewTimer(c.budget.wait-c.waited)
	defer late.Stop()
	select {
	case <-granted:
		c.waited += time.Since(started)
		return nil
	case <-late.C:
		c.refused = refusal.New(refusal.Busy, "too much work on large boards is waiting for memory; try again shortly")
	case <-ctx.Done():
		c.refused = ctx.Err()
	}
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	c.budget.dequeue(c)
	return c.refused
}

// ask returns a channel that is closed once the claim holds the bytes, or nil if it does now.
func (c *Claim) ask(bytes int) <-chan struct{} {
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if bytes <= c.held || b.overdrawn == c {
		return nil
	}
	if c.account == nil {
		b.open(c)
	}
	c.wanted = bytes
	switch {
	case b.fits(c):
		b.charge(c, bytes)
		return nil
	case b.overdrawn == nil:
		b.overdraw(c)
		b.admitWaiting()
		return nil
	}
	c.granted = make(chan struct{})
	b.waiting = append(b.waiting, c)
	return c.granted
}

// Release gives back all that the claim holds. It may be called again.
func (c *Claim) Release() {
	if c.account == nil {
		return
	}
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.charge(c, 0)
	if b.overdrawn == c {
		b.overdrawn = nil
	}
	c.account.claims--
	if c.account.claims == 0 {
		delete(b.accounts, c.userID)
	}
	c.account = nil
	b.admitWaiting()
}

// The caller of any method below must hold the Budget's mutex.

func (b *Budget) open(c *Claim) {
	b.clock++
	if b.accounts[c.userID] == nil {
		b.accounts[c.userID] = &account{turn: b.clock}
	}
	c.account, c.born = b.accounts[c.userID], b.clock
	c.account.claims++
}

func (b *Budget) fits(c *Claim) bool {
	more := c.wanted - c.held
	return more <= b.limit-b.used && more <= (b.limit+1)/2-c.account.used
}

// charge sets what a claim holds within the budget.
func (b *Budget) charge(c *Claim, bytes int) {
	b.used += bytes - c.held
	c.account.used += bytes - c.held
	c.held = bytes
}

func (b *Budget) overdraw(c *Claim) {
	b.charge(c, 0)
	b.clock++
	b.overdrawn, c.account.turn = c, b.clock
}

// admitWaiting grants waiting claims for as long as one fits in the budget. If no claim is running outside the
// budget, it also lets a waiting one do so.
func (b *Budget) admitWaiting() {
	for len(b.waiting) > 0 {
		next := b.nextToFit()
		switch {
		case next != nil:
			b.charge(next, next.wanted)
		case b.overdrawn == nil:
			next = b.nextToOverdraw()
			b.overdraw(next)
		default:
			return
		}
		b.dequeue(next)
		close(next.granted)
	}
}

// nextToFit picks the next waiting claim to grant. Among the claims that fit, it takes the user who holds the
// fewest bytes, and returns that user's oldest claim.
func (b *Budget) nextToFit() (next *Claim) {
	for _, c := range b.waiting {
		if !b.fits(c) {
			continue
		}
		if next == nil || c.account.used < next.account.used || c.account.used == next.account.used && c.born < next.born {
			next = c
		}
	}
	return next
}

// nextToOverdraw returns the oldest waiting claim of the user whose turn it is.
func (b *Budget) nextToOverdraw() *Claim {
	next := b.waiting[0]
	for _, c := range b.waiting {
		if c.account.turn < next.account.turn || c.account == next.account && c.born < next.born {
			next = c
		}
	}
	return next
}

func (b *Budget) dequeue(c *Claim) {
	if i := slices.Index(b.waiting, c); i >= 0 {
		b.waiting = slices.Delete(b.waiting, i, i+1)
	}
}
