package eventlog

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/boardlog/boardlog/internal/natsconn"
)

// Histories returns the key of every board and workspace, purged ones too, in order.
func (l *Log) Histories(ctx context.Context) ([]Key, error) {
	end, err := l.End(ctx)
	if err != nil {
		return nil, err
	}
	stream, err := l.stream(ctx, streamName)
	if err != nil {
		return nil, err
	}
	// The list comes in pages of 100,000.
	bounded, cancel := natsconn.Bound(ctx, time.Minute)
	defer cancel()
	info, err := stream.Info(bounded, jetstream.WithSubjectFilter(allSubjects))
	if err == nil && info.State.LastSeq < end {
		err = errors.New("a replica that is behind answered for the log")
	}
	if err != nil {
		return nil, natsconn.Unavailable(ctx, err)
	}
	var keys []Key
	for subject := range info.State.Subjects {
		keys = append(keys, Key(strings.TrimPrefix(subject, subjectPrefix)))
	}
	slices.Sort(keys)
	return keys, nil
}

// StoredAfter returns when NATS stored the first commit after a stream sequence, which must exist.
// An event's own time would not do, since an import brings old ones.
func (l *Log) StoredAfter(ctx context.Context, streamSeq uint64) (time.Time, error) {
	bounded, cancel := natsconn.Bound(ctx, natsconn.Timeout)
	defer cancel()
	messages, err := jetstreamext.GetBatch(bounded, l.conn.JetStream, streamName, 1, jetstreamext.GetBatchSeq(streamSeq+1))
	if err != nil {
		return time.Time{}, natsconn.Unavailable(ctx, err)
	}
	for message, err := range messages {
		if err == nil {
			return message.Time, nil
		}
	}
	// The replica that answered doesn't have it yet.
	return time.Now(), ctx.Err()
}

// OpenExisting is Open for a process that only reads, and so must not take a wrong address for
// an empty log.
func OpenExisting(ctx context.Context, conn *natsconn.Conn, logger *slog.Logger) (*Log, error) {
	if _, err := conn.JetStream.Stream(ctx, streamName); errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, errors.New("this NATS server has no log: name the one that `boardlog serve` uses, after that has started once")
	}
	return Open(ctx, conn, logger)
}
