package eventlog

import "context"

// LastUpTo returns the stream sequence of the newest readable commit at or before one, or zero.
// That is as far as a scan up to there can get, since the commits after it are purged or damaged.
func (l *Log) LastUpTo(ctx context.Context, streamSeq uint64) (uint64, error) {
	// The answer lies from low to high. It is nearly always high, so the search starts there.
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

// ReadableEnd is End, but stops short of damaged commits at the end of the log. NATS may cut those
// off at its next start and use their stream sequences again, so a reader must not pass them.
func (l *Log) ReadableEnd(ctx context.Context) (uint64, error) {
	end, err := l.End(ctx)
	if err != nil {
		return 0, err
	}
	return l.LastUpTo(ctx, end)
}
