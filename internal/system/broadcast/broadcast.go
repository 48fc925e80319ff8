// Package broadcast wakes every goroutine that waits for something to change.
package broadcast

import "sync"

// Notifier is like sync.Cond, but a waiter can use it in a select statement. The zero Notifier is ready to use.
type Notifier struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Notify closes. Call Next before reading the shared state, so that you
// miss no change.
func (n *Notifier) Next() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.next == nil {
		n.next = make(chan struct{})
	}
	return n.next
}

// Notify wakes all waiters. It does not allocate.
func (n *Notifier) Notify() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.next != nil {
		close(n.next)
		n.next = nil
	}
}
