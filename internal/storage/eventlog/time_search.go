package eventlog

import (
	"context"
	"time"
)

// LastBefore returns the stream sequence just before the first commit that was made at or after a time. That is the
// end of the log if there is no such commit.
func (l *Log) LastBefore(ctx context.Context, at time.Time) (uint64, error) {
	end, err := l.End(ctx)
	if err != nil {
		return 0, err
	}
	// The events' own times are out of order after an import, so the search is by when NATS stored each commit.
	low, high := uint64(0), end
	for low < high {
		middle := low + (high-low)/2
		storedAt, err := l.StoredAfter(ctx, middle)
		switch {
		case err != nil:
			return 0, err
		case storedAt.Before(at):
			low = middle + 1
		default:
			high = middle
		}
	}
	// A restore stores old commits anew, so they are passed over by their own time.
	for low < end {
		commits, next, err := l.Unchecked(ctx, low, end)
		if err != nil {
			return 0, err
		}
		for _, commit := range commits {
			if !commit.Time.Before(at) {
				return commit.StreamSeq - 1, nil
			}
		}
		low = next
	}
	return end, nil
}
