package eventlog

import "context"

// LastUpTo returns the stream sequence of the newest readable commit at or before streamSeq, or zero. A scan up
// to streamSeq ends at that commit, because any later commits in the range are purged or damaged.
func (l *Log) LastUpTo(ctx context.Context, streamSeq uint64) (uint64, error) {
	// The answer is between low and high, inclusive. It is nearly always high, so the search starts there.
	low, high := uint64(0), streamSeq
	for back := uint64(0); low < high; back = 2*back + 1 {
		back = min(back, (high-low)/2)
		commit, err := l.next(ctx, everyKey, high-back)
		switch {
		case err != nil:
			return 0, err
		case commit == nil || commit.StreamSeq > high:
			high -= back + 1
		default:
			low = commit.StreamSeq
		}
	}
	return low, nil
}

// ReadableEnd is like End, but excludes damaged commits at the end of the log. A reader must not move past
// them, because NATS may drop them at its next start and reuse their stream sequences.
func (l *Log) ReadableEnd(ctx context.Context) (uint64, error) {
	end, err := l.End(ctx)
	if err != nil {
		return 0, err
	}
	return l.LastUpTo(ctx, end)
}
