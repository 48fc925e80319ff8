package admission

import (
	"sync"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// Gate bounds the calls in flight, and the bytes of their requests. One user gets at most half of
// either, so that there is room for the others.
type Gate struct {
	limit load

	mu     sync.Mutex
	total  load
	byUser map[string]load
}

type load struct{ calls, bytes int }

func (l load) plus(more load) load { return load{l.calls + more.calls, l.bytes + more.bytes} }

// NewGate returns a Gate.
func NewGate(calls, bytes int) *Gate {
	return &Gate{limit: load{calls, bytes}, byUser: map[string]load{}}
}

// Pass is one call's place in a Gate. It is for one goroutine.
type Pass struct {
	gate   *Gate
	userID string
	share  load
	held   load
}

// Enter admits a call and returns its Pass. Call the Pass's Leave when the call ends. An exempt user may use more
// than half of the Gate's limits.
func (g *Gate) Enter(userID string, exempt bool) (*Pass, error) {
	pass := &Pass{gate: g, userID: userID, share: g.limit}
	if !exempt {
		pass.share = load{(g.limit.calls + 1) / 2, (g.limit.bytes + 1) / 2}
	}
	if err := pass.take(load{calls: 1}); err != nil {
		return nil, err
	}
	return pass, nil
}

// Take counts bytes that the call has brought into memory.
func (p *Pass) Take(bytes int) error { return p.take(load{bytes: bytes}) }

func (p *Pass) take(more load) error {
	g := p.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	total, own := g.total.plus(more), g.byUser[p.userID].plus(more)
	switch {
	case own.calls > p.share.calls || own.bytes > p.share.bytes:
		return refusal.New(refusal.Busy, "you have too many requests under way; let some finish")
	case total.calls > g.limit.calls || total.bytes > g.limit.bytes:
		return refusal.New(refusal.Busy, "the server is overloaded; try again shortly")
	}
	g.total, g.byUser[p.userID], p.held = total, own, p.held.plus(more)
	return nil
}

// Leave gives back all that the call holds. It may be called again.
func (p *Pass) Leave() {
	g, back := p.gate, load{-p.held.calls, -p.held.bytes}
	p.held = load{}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.total = g.total.plus(back)
	if own := g.byUser[p.userID].plus(back); own == (load{}) {
		delete(g.byUser, p.userID)
	} else {
		g.byUser[p.userID] = own
	}
}

// Slots is a counting semaphore that never blocks.
type Slots chan struct{}

// Take takes a slot if one is free, and reports whether it did. If it returns true, call Free later.
func (s Slots) Take() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

// Free gives a slot back.
func (s Slots) Free() { <-s }
