package eventlog

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/boardlog/boardlog/internal/natsconn"
)

// A replicated log can seem shorter than it is. A leader that is cut off from its peers goes on
// answering for some seconds, and a follower describes the stream while it is starting or sees no
// leader. So before anyone concludes that a commit doesn't exist, ConfirmLeader rules these out.

// ConfirmLeader returns once the log's leader has agreed on something with a majority, so that
// reads which follow hold every commit that was acknowledged before. It costs a flush.
func (l *Log) ConfirmLeader(ctx context.Context) error {
	stream, err := l.stream(ctx, streamName)
	if err != nil || stream.CachedInfo().Config.Replicas <= 1 {
		return err
	}
	bounded, cancel := natsconn.Bound(ctx, natsconn.Timeout)
	defer cancel()
	// NATS has no such read. A purge of nothing is the one call that is agreed on and changes nothing.
	if err := stream.Purge(bounded, jetstream.WithPurgeSubject(fillerKey.subject()), jetstream.WithPurgeSequence(1)); err != nil {
		return natsconn.Unavailable(ctx, err)
	}
	return nil
}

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
	const attempts = 10
	for attempt := range attempts {
		select {
		case <-time.After(time.Duration(attempt) * 10 * time.Millisecond):
		case <-ctx.Done():
			return 0, ctx.Err()
		}
		stream, err := l.stream(ctx, streamName)
		if err != nil {
			return 0, err
		}
		if info := stream.CachedInfo(); fromLeader(info) {
			if err := checkWhole(info.Config); err != nil {
				return 0, err
			}
			l.id.Store(info.Config.Metadata[idMetadata])
			return info.State.LastSeq, nil
		}
	}
	return 0, natsconn.Unavailable(ctx, errors.New("the log has no leader"))
}

// fromLeader reports who described a stream. A server lists every replica but itself.
func fromLeader(info *jetstream.StreamInfo) bool {
	group := info.Cluster
	return info.Config.Replicas <= 1 || group != nil && group.Leader != "" &&
		!slices.ContainsFunc(group.Replicas, func(peer *jetstream.PeerInfo) bool { return peer.Name == group.Leader })
}
