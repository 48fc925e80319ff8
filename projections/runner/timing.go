package runner

import (
	"context"
	"time"

	"github.com/boardlog/boardlog/internal/storage/lease"
)

// timing holds the runner's intervals and timeouts. Tests shorten them.
type timing struct {
	// lease.Renew is also how often an idle worker checks its generations.
	lease lease.Timing
	// retry is the pause after a failure.
	retry time.Duration
	// batchDelay is the longest that new commits wait to form a larger batch. A waiting query ends the delay.
	batchDelay time.Duration
	// boardTurn is how long one board may hold up a batch of the live generation, before it is deferred.
	boardTurn time.Duration
	// switchHold is how long the live generation first waits for a rebuild's last batch.
	switchHold time.Duration
	// cleanup is how often unused collections are dropped.
	cleanup time.Duration
	// abandoned is how long another version of a projection keeps its collections while nobody runs it.
	abandoned time.Duration

	// positionWait is how long a query waits for its MinPosition.
	positionWait time.Duration
	// rebuildWait is how long a query without a MinPosition waits for a live generation.
	rebuildWait time.Duration
	// queryPoll is how often a waiting query reads the checkpoint.
	queryPoll time.Duration
	// cacheAge is how long queries reuse a checkpoint, and the result of matching it with the log.
	cacheAge time.Duration

	// progress is how often an operator's call reads the checkpoint, and so the longest between two reports.
	progress time.Duration
	// These say when an operator's call stops waiting. unattended is how long the lease may go without a renewal,
	// failing is how long the runner may keep failing, and stalled is how long it may make no progress.
	unattended, failing, stalled time.Duration
}

var defaultTiming = timing{
	lease: lease.Timing{
		Renew:   time.Second,
		Expiry:  3 * time.Second,
		Poll:    250 * time.Millisecond,
		Release: 2 * time.Second,
	},
	retry:      500 * time.Millisecond,
	batchDelay: 300 * time.Millisecond,
	boardTurn:  100 * time.Millisecond,
	switchHold: 300 * time.Millisecond,
	cleanup:    10 * time.Second,
	abandoned:  10 * time.Minute,

	positionWait: 10 * time.Second,
	rebuildWait:  time.Second,
	queryPoll:    25 * time.Millisecond,
	cacheAge:     100 * time.Millisecond,

	progress:   250 * time.Millisecond,
	unattended: 30 * time.Second,
	failing:    30 * time.Second,
	stalled:    10 * time.Minute,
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

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
