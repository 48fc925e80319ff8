package eventlog

import "context"

// ConfirmLeader returns once reads of the log hold every commit that was acknowledged before. A
// replicated log can seem shorter than it is, so call it before concluding that a commit doesn't exist.
func (l *Log) ConfirmLeader(ctx context.Context) error { return l.conn.ConfirmLeader(ctx, l.names.log) }

// End returns the stream sequence of the newest commit. It is lower than an earlier answer only if
// the log has lost commits, or was replaced.
func (l *Log) End(ctx context.Context) (uint64, error) { return l.endAfter(ctx, 0) }

// endAfter is End for a caller who knows that the log has reached a stream sequence.
func (l *Log) endAfter(ctx context.Context, known uint64) (uint64, error) {
	known = max(known, l.lastEnd.Load())
	end, err := l.leadersEnd(ctx)
	if err == nil && end < known {
		if err = l.ConfirmLeader(ctx); err == nil {
			end, err = l.leadersEnd(ctx)
		}
	}
	if err != nil {
		return 0, err
	}
	l.lastEnd.Store(end)
	return end, nil
}

func (l *Log) leadersEnd(ctx context.Context) (uint64, error) {
	info, err := l.conn.Info(ctx, l.names.log, "")
	if err != nil {
		return 0, err
	}
	if err := checkWhole(info.Config); err != nil {
		return 0, err
	}
	l.id.Store(info.Config.Metadata[idMetadata])
	return info.State.LastSeq, nil
}
