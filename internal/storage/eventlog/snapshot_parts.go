package eventlog

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
)

// SnapshotParts estimates how many parts a snapshot has, so that a reader can reserve memory before loading
// them. It reads only the second part, which records the count. If NATS does not find that part, SnapshotParts
// returns 1 without confirming that the part is absent.
func (l *Log) SnapshotParts(ctx context.Context, key Key, name SnapshotName) (int, error) {
	bounded, cancel := natsconn.Bound(ctx, natsconn.Timeout)
	defer cancel()
	message, err := l.snapshots.GetLastMsgForSubject(bounded, l.names.snapshotSubject(key, name, 1))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 1, nil
	}
	if err != nil {
		return 0, natsconn.Unavailable(ctx, err)
	}
	second := new(stored.SnapshotPart)
	err = proto.Unmarshal(message.Data, second)
	return int(second.GetParts()), err
}
