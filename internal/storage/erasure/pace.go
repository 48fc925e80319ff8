package erasure

import (
	"context"
	"time"
)

const (
	// restFactor is how much longer a sweep rests than it works, since it reads under the writers' lock.
	restFactor = 10
	// Shorter rests are saved up. The longest keeps a timeout from stalling the sweep.
	shortestRest, longestRest = 10 * time.Millisecond, 2 * time.Second
)

// pacer keeps a run of steps to about a tenth of the time.
type pacer struct{ owed time.Duration }

// rest follows a step that began at started.
func (p *pacer) rest(ctx context.Context, started time.Time) {
	p.owed += restFactor * time.Since(started)
	if p.owed >= shortestRest {
		sleep(ctx, min(p.owed, longestRest))
		p.owed = 0
	}
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
