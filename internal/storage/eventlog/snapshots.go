package eventlog

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
)

// Snapshots are stored in their own stream, at boardlog.snapshot.{key}.{name}.{part}. With these subjects, one
// board's snapshots can be listed or removed without reading those of other boards. NATS's object store cannot
// do that.

// SnapshotName identifies one of a board's snapshots. Saving under an existing name replaces the old snapshot.
type SnapshotName string

// RequestsSnapshot names the snapshot of a board's request index.
const RequestsSnapshot SnapshotName = "requests"

// StateSnapshot names the snapshot of a board's records after event seq.
func StateSnapshot(seq uint64) SnapshotName { return numbered(stateKind, seq) }

const stateKind = "state"

func numbered(kind string, seq uint64) SnapshotName {
	return SnapshotName(kind + "." + strconv.FormatUint(seq, 10))
}

// A snapshot replaces its previous version with a rollup, not with a per-subject message limit. NATS does not
// record what such a limit removes, so a crash could bring back an old version after the newest one was
// deleted.
func (n names) snapshotConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:        n.snapshots,
		Description: "A cache. Purging it costs only speed.",
		Subjects:    []string{n.snapshotPrefix + ">"},
		Storage:     jetstream.FileStorage,
		AllowRollup: true,
		AllowDirect: true,
	}
}

func (n names) snapshotSubject(key Key, name SnapshotName, part int) string {
	return fmt.Sprintf("%s%s.%s.%d", n.snapshotPrefix, string(key), name, part)
}

// SaveSnapshot stores parts as a snapshot of a board, taken at the end of a commit.
func (l *Log) SaveSnapshot(ctx context.Context, key Key, name SnapshotName, at Mark, parts []*stored.SnapshotPart) error {
	batch := rand.Text()
	// The first part is written last, so a snapshot is listed only once it is complete.
	for i := len(parts) - 1; i >= 0; i-- {
		part := parts[i]
		part.StreamSeq, part.Tag, part.Parts, part.Batch = at.StreamSeq, at.Tag, uint32(len(parts)), batch
		body, err := proto.Marshal(part)
		if err != nil {
			return err
		}
		message := &nats.Msg{
			Subject: l.names.snapshotSubject(
				key,
				name,
				i,
			),
			Data:   body,
			Header: nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}},
		}
		if err := l.store(ctx, message); err != nil {
			return err
		}
	}
	return nil
}

// StateSnapshots returns the seq of each snapshot of a board's records, in order.
func (l *Log) StateSnapshots(ctx context.Context, key Key) ([]uint64, error) {
	prefix := l.names.snapshotPrefix + string(key) + "." + stateKind + "."
	info, err := l.conn.Info(ctx, l.names.snapshots, prefix+"*.0")
	if err != nil {
		return nil, err
	}
	var seqs []uint64
	for subject := range info.State.Subjects {
		if seq, err := strconv.ParseUint(strings.TrimSuffix(subject[len(prefix):], ".0"), 10, 64); err == nil {
			seqs = append(seqs, seq)
		}
	}
	slices.Sort(seqs)
	return seqs, nil
}

// ErrNoSnapshot means that nothing was saved under a name.
var ErrNoSnapshot = errors.New("there is no such snapshot")

// LoadSnapshot returns a snapshot's parts, and the mark of the commit at which it was taken. It fails unless
// the parts were saved together, and the log still has that commit with the same tag.
func (l *Log) LoadSnapshot(ctx context.Context, key Key, name SnapshotName) ([]*stored.SnapshotPart, Mark, error) {
	return l.loadSnapshot(ctx, key, name, l.CommitAt)
}

func (l *Log) loadSnapshot(
	ctx context.Context, key Key, name SnapshotName, commitAt commitFinder,
) ([]*stored.SnapshotPart, Mark, error) {
	var parts []*stored.SnapshotPart
	for len(parts) == 0 || len(parts) < int(parts[0].GetParts()) {
		part, err := l.loadPart(ctx, l.names.snapshotSubject(key, name, len(parts)))
		if err != nil {
			return nil, Mark{}, err
		}
		parts = append(parts, part)
		if part.GetBatch() != parts[0].GetBatch() {
			return nil, Mark{}, errors.New("its parts were not saved together")
		}
	}
	commit, err := commitAt(ctx, key, max(parts[0].GetStreamSeq(), 1))
	if err != nil {
		return nil, Mark{}, err
	}
	if commit == nil || commit.Tag != parts[0].GetTag() {
		return nil, Mark{}, errors.New("it comes from another history")
	}
	return parts, commit.Mark, nil
}

func (l *Log) loadPart(ctx context.Context, subject string) (*stored.SnapshotPart, error) {
	bounded, cancel := natsconn.Bound(ctx, natsconn.Timeout)
	defer cancel()
	message, err := l.snapshots.GetLastMsgForSubject(bounded, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		message, err = l.conn.Last(ctx, l.names.snapshots, subject)
	}
	switch {
	case natsconn.IsDamaged(err):
		return nil, errors.New("one of its parts is damaged")
	case err != nil:
		return nil, natsconn.Unavailable(ctx, err)
	case message == nil:
		return nil, ErrNoSnapshot
	}
	part := new(stored.SnapshotPart)
	return part, proto.Unmarshal(message.Data, part)
}

// DeleteSnapshots removes all of a board's snapshots.
func (l *Log) DeleteSnapshots(ctx context.Context, key Key) error {
	err := l.conn.Purge(ctx, l.names.snapshots, l.names.snapshotPrefix+string(key)+".>", 0)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	return err
}
