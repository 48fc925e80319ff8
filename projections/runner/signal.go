package runner

import (
	"context"
	"sync"
	"time"
)

// signal wakes whoever waits in this process. It only saves time: runners in other processes
// cannot fire it, so every wait also has a timeout.
type signal struct {
	mu      sync.Mutex
	pending context.Context
	end     context.CancelFunc
}

// next returns a context that ends at the next fire. Take it before looking at what may change.
func (s *signal) next() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending == nil {
		s.pending, s.end = context.WithCancel(context.Background())
	}
	return s.pending
}

func (s *signal) fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending != nil {
		s.end()
		s.pending = nil
	}
}

// pause waits for a time, or until early is closed. It fails if ctx ends.
func pause(ctx context.Context, length time.Duration, early <-chan struct{}) error {
	select {
	case <-time.After(length):
	case <-early:
	case <-ctx.Done():
	}
	return ctx.Err()
}
