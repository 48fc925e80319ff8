package eventlog

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

// Histories returns the key of every board and workspace, purged ones too, in order.
func (l *Log) Histories(ctx context.Context) ([]Key, error) {
	counted, err := l.counts(ctx)
	return slices.Sorted(maps.Keys(counted)), err
}

// counts returns how many commits NATS has for each board and workspace, readable or not.
func (l *Log) counts(ctx context.Context) (map[Key]uint64, error) {
	end, err := l.End(ctx)
	if err != nil {
		return nil, err
	}
	info, err := l.conn.Info(ctx, l.names.log, natsconn.AllSubjects)
	if err != nil {
		return nil, err
	}
	if info.State.LastSeq < end {
		return nil, natsconn.Unavailable(ctx, errors.New("a replica that is behind answered for the log"))
	}
	counted := make(map[Key]uint64, len(info.State.Subjects))
	for subject, count := range info.State.Subjects {
		counted[Key(strings.TrimPrefix(subject, l.names.logPrefix))] = count
	}
	return counted, nil
}

// StoredAfter returns when NATS stored the first commit after a stream sequence. The log must extend past that
// sequence. It does not use the event's own time, because imported events have old times.
func (l *Log) StoredAfter(ctx context.Context, streamSeq uint64) (time.Time, error) {
	message, err := l.conn.Next(ctx, l.names.log, natsconn.AllSubjects, streamSeq+1)
	if message == nil {
		return time.Now(), err // The commit has been removed, so it causes no lag.
	}
	return message.Time, nil
}

// OpenExisting is like Open, but fails if there is no log. It is for a process that only reads, which would
// otherwise see an empty log when given the wrong address.
func OpenExisting(ctx context.Context, conn *natsconn.Conn, logger *slog.Logger) (*Log, error) {
	if _, err := conn.JetStream.Stream(ctx, namesIn(conn).log); errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, errors.New(
			"this NATS server has no log: name the server and the namespace that `boardlog serve` uses, after that has started once",
		)
	}
	return Open(ctx, conn, logger)
}
