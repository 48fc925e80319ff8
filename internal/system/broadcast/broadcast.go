// Package broadcast wakes every goroutine that waits for something to change.
package broadcast

import "sync"

// Notifier is like sync.Cond, but its waiters can select. The zero Notifier is ready to use.
type Notifier struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Notify closes. To miss no change, call it before you look at
// what may change.
func (n *Notifier) Next() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.next == nil {
		n.next = make(chan struct{})
	}
	return n.next
}

// Notify wakes the waiters. With none, it costs no allocation.
func (n *Notifier) Notify() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.next != nil {
		close(n.next)
		n.next = nil
	}
}
