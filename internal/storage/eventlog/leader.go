package eventlog

import "context"

// ConfirmLeader makes sure that later reads of the log include every commit acknowledged before the call. A
// replicated log can seem shorter than it is, so call ConfirmLeader before concluding that a commit doesn't
// exist.
func (l *Log) ConfirmLeader(ctx context.Context) error { return l.conn.ConfirmLeader(ctx, l.names.log) }

// End returns the stream sequence of the newest commit. It is lower than an earlier answer only if
// the log has lost commits, or was replaced.
func (l *Log) End(ctx context.Context) (uint64, error) { return l.endAfter(ctx, 0) }

// endAfter is like End, for a caller that knows a stream sequence that the log has reached. If the log seems
// shorter than that, endAfter confirms the leader and reads the end again.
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
