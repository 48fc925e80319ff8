// Package eventlog is the only code that knows how the log is stored in JetStream: one stream, one subject for
// each board or workspace, one message for each commit.
//
// An append succeeds only if the commit that it is based on is still the board's newest. Every read checks that
// each commit follows the one before. So a reader gets a board's whole history, or an error.
package eventlog

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/defaults"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

const (
	idMetadata = "boardlog.id"

	// defaultColdReads limits concurrent cold reads, that is, reads of old history. NATS scans old blocks while
	// holding a lock that writers also need.
	defaultColdReads = defaults.ColdReads
)

// Log is the log of every board and workspace.
type Log struct {
	conn           *natsconn.Conn
	names          names
	logger         *slog.Logger
	id             atomic.Value
	coldReads      chan struct{}
	metrics        metrics
	groupCommitter *groupCommitter
	pendingMarks   pendingMarks
	// damagedMark is set when a read finds a damaged high-water mark.
	damagedMark atomic.Bool
	lastEnd     atomic.Uint64
	// resets counts how often a Feed has found the log replaced or shortened.
	resets atomic.Uint64
	index  indexReader
	recent recentCommits
	// snapshots is used only to get messages. That is safe for concurrent use, because it does not change the handle.
	snapshots jetstream.Stream
}

func (n names) logConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:               n.log,
		Description:        "Every change to every board. Nothing here may expire.",
		Subjects:           []string{n.logPrefix + ">"},
		Storage:            jetstream.FileStorage,
		Discard:            jetstream.DiscardNew,
		AllowDirect:        true,
		AllowAtomicPublish: true,
		Metadata:           map[string]string{idMetadata: rand.Text()},
	}
}

// Open returns the log, and creates its streams if there are none.
func Open(ctx context.Context, conn *natsconn.Conn, logger *slog.Logger) (*Log, error) {
	names := namesIn(conn)
	if err := checkNotLost(ctx, conn, names); err != nil {
		return nil, err
	}
	stream, err := conn.EnsureStream(ctx, names.logConfig(), logUse)
	if err != nil {
		return nil, err
	}
	config := stream.CachedInfo().Config
	if err := checkWhole(config); err != nil {
		return nil, err
	}
	if !config.AllowAtomicPublish {
		return nil, fmt.Errorf("stream %s takes no atomic batches: set allow_atomic on it", names.log)
	}
	if config.MaxMsgsPerSubject > 0 || config.Discard != jetstream.DiscardNew {
		return nil, fmt.Errorf("stream %s is set to drop old messages, which would lose history: remove its limits", names.log)
	}
	snapshots, err := conn.EnsureStream(ctx, names.snapshotConfig(), snapshotUse)
	if err != nil {
		return nil, err
	}
	if config := snapshots.CachedInfo().Config; !config.AllowRollup || config.MaxMsgsPerSubject > 0 {
		return nil, fmt.Errorf(
			"stream %s must allow rollups and have no limit for each subject: change or delete it, as it is only a cache",
			names.snapshots,
		)
	}
	if _, err := conn.EnsureStream(ctx, names.headsConfig(), headsUse); err != nil {
		return nil, err
	}
	log := &Log{
		conn:      conn,
		names:     names,
		snapshots: snapshots,
		logger:    logger,
		coldReads: make(chan struct{}, defaultColdReads),
		metrics:   newMetrics(),
	}
	log.groupCommitter = newGroupCommitter(log.publish)
	log.id.Store(config.Metadata[idMetadata])
	return log, nil
}

// checkNotLost fails if the log's stream is missing, although high-water marks show that it once existed. If
// NATS cannot open a stream's files, it starts without the stream. Creating a new, empty log would hide that
// loss.
func checkNotLost(ctx context.Context, conn *natsconn.Conn, names names) error {
	heads, err := conn.Info(ctx, names.heads, "")
	if err != nil || heads.State.Msgs == 0 {
		return nil //nolint:nilerr // Opening the streams reports any error.
	}
	if _, err := conn.Info(ctx, names.log, ""); errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("NATS has no stream %s, although %s shows that there was a log. NATS's own log may have the cause. "+
			"Copy its directory before you try to repair it, or restore a backup into a new place. "+
			"To start empty, delete all of boardlog's streams",
			names.log, names.heads)
	}
	return nil
}

// Monitor returns a monitor for the store that holds the log. See natsconn.Monitor.
func (l *Log) Monitor(ctx context.Context) *natsconn.Monitor {
	return l.conn.Monitor(ctx, l.names.log, l.names.snapshots, l.names.snapshotPrefix+"reserve")
}

// LimitColdReads sets how many reads of old history may run at once. Call it before any read.
func (l *Log) LimitColdReads(atOnce int) { l.coldReads = make(chan struct{}, atOnce) }

// ID returns the random id that the log got when it was created.
func (l *Log) ID() string {
	id, _ := l.id.Load().(string)
	return id
}

// Head returns the newest commit of a board, not yet decoded, or nil if it has none. It never uses the board index.
func (l *Log) Head(ctx context.Context, key Key) (*Commit, error) {
	message, err := l.conn.Last(ctx, l.names.log, l.names.subject(key))
	if message == nil {
		return nil, l.explain(ctx, key, err)
	}
	commit := l.names.parse(message)
	return commit, commit.Err
}

// CommitAt returns a board's commit at a stream sequence, not yet decoded, or nil if the board has no commit there.
func (l *Log) CommitAt(ctx context.Context, key Key, streamSeq uint64) (*Commit, error) {
	if commit := l.indexedAt(key, streamSeq); commit != nil {
		return commit, nil
	}
	commit, err := l.next(ctx, key, streamSeq)
	if commit == nil || commit.StreamSeq != streamSeq {
		return nil, err
	}
	return commit, commit.Err
}

// CheckPosition returns a refusal if a position is past the end of the log, or comes from another history. It
// accepts a position whose commit has been purged or is damaged.
func (l *Log) CheckPosition(ctx context.Context, position api.Cursor) error {
	if position.Seq == 0 {
		return nil
	}
	commit, err := l.next(ctx, everyKey, position.Seq)
	if commit == nil && err == nil {
		var end uint64
		if end, err = l.endAfter(ctx, position.Seq); err == nil && end < position.Seq {
			return refusal.New(refusal.CursorAhead, "position %s lies past the end of the log", position)
		}
		if err == nil {
			commit, err = l.next(ctx, everyKey, position.Seq)
		}
	}
	switch {
	case commit == nil:
		return err
	case commit.StreamSeq == position.Seq && position.Tag != "" && position.Tag != commit.Tag:
		return refusal.New(refusal.CursorDiverged, "position %s comes from another history of the log", position)
	}
	return nil
}

// PositionAt returns the position of a stream sequence. It has no tag if that commit has been purged.
func (l *Log) PositionAt(ctx context.Context, streamSeq uint64) (api.Cursor, error) {
	commit, err := l.next(ctx, everyKey, streamSeq)
	if commit == nil || commit.StreamSeq != streamSeq {
		return api.Cursor{Seq: streamSeq}, err
	}
	return commit.Position(), nil
}

// everyKey is the key to pass to a read to get the commits of all boards and workspaces.
const everyKey Key = ""

func (l *Log) filter(key Key) string {
	if key == everyKey {
		return natsconn.AllSubjects
	}
	return l.names.subject(key)
}

// next returns a board's first commit at or after a stream sequence, or nil if it has none.
func (l *Log) next(ctx context.Context, key Key, from uint64) (*Commit, error) {
	message, err := l.conn.Next(ctx, l.names.log, l.filter(key), from)
	if message == nil {
		return nil, l.explain(ctx, key, err)
	}
	return l.names.parse(message), nil
}

// explain turns an error that proves a damaged commit into a Quarantined refusal. It returns other errors unchanged.
func (l *Log) explain(ctx context.Context, key Key, err error) error {
	if damaged, ok := errors.AsType[*natsconn.Damaged](err); ok {
		return l.report(ctx, broken(key, "its last commit cannot be read: %v", damaged))
	}
	return err
}
