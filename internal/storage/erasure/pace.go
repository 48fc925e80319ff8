package erasure

import (
	"context"
	"time"
)

const (
	// restFactor is how many times longer a sweep pauses than it works. Its reads hold a NATS lock that writers need.
	restFactor = 10
	// Pauses below shortestRest are added up and taken later. longestRest keeps a step that timed out from
	// causing a very long pause.
	shortestRest, longestRest = 10 * time.Millisecond, 2 * time.Second
)

// pacer pauses between steps, so that the steps take only about a tenth of the elapsed time.
type pacer struct{ owed time.Duration }

// rest pauses after a step, in proportion to the time since started.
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
