// Package eventlog is the only code that knows how the log lies in JetStream: one stream, one
// subject for each board or workspace, one message for each commit.
//
// An append succeeds only on top of the commit that it names, and every read checks that each
// commit follows the one before. So a reader gets a board's whole history, or an error.
package eventlog

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/natsconn"
	"github.com/boardlog/boardlog/internal/refusal"
)

const (
	streamName    = "BOARDLOG"
	subjectPrefix = "boardlog.log."
	allSubjects   = subjectPrefix + ">"
	idMetadata    = "boardlog.id"

	// defaultColdReads bounds the reads that scan old blocks under a lock that writers need.
	defaultColdReads = 4
)

// Log is the log of every board and workspace.
type Log struct {
	conn      *natsconn.Conn
	logger    *slog.Logger
	id        atomic.Value
	coldReads chan struct{}
	metrics   metrics
	sharer    *sharer
	unnoted   unnoted
	lastEnd   atomic.Uint64
	// snapshots is only for getting messages, which leaves a handle unchanged.
	snapshots jetstream.Stream
}

func streamConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:               streamName,
		Description:        "Every change to every board. Nothing here may expire.",
		Subjects:           []string{allSubjects},
		Storage:            jetstream.FileStorage,
		Discard:            jetstream.DiscardNew,
		AllowDirect:        true,
		AllowAtomicPublish: true,
		Metadata:           map[string]string{idMetadata: rand.Text()},
	}
}

// Open returns the log, and creates its streams if there are none.
func Open(ctx context.Context, conn *natsconn.Conn, logger *slog.Logger) (*Log, error) {
	stream, err := conn.EnsureStream(ctx, streamConfig())
	if err != nil {
		return nil, err
	}
	config := stream.CachedInfo().Config
	if err := checkWhole(config); err != nil {
		return nil, err
	}
	if !config.AllowAtomicPublish {
		return nil, fmt.Errorf("stream %s takes no atomic batches: boardlog needs NATS 2.12 or later", streamName)
	}
	if config.MaxAge > 0 || config.MaxMsgsPerSubject > 0 || config.Discard != jetstream.DiscardNew {
		return nil, fmt.Errorf("stream %s is set to drop old messages, which would lose history: remove its limits", streamName)
	}
	snapshots, err := conn.EnsureStream(ctx, snapshotStreamConfig())
	if err != nil {
		return nil, err
	}
	if config := snapshots.CachedInfo().Config; !config.AllowRollup || config.MaxMsgsPerSubject > 0 {
		return nil, fmt.Errorf("stream %s must allow rollups and have no limit for each subject: change or delete it, as it is only a cache", snapshotStream)
	}
	if _, err := conn.EnsureStream(ctx, witnessStreamConfig()); err != nil {
		return nil, err
	}
	log := &Log{conn: conn, snapshots: snapshots, logger: logger, coldReads: make(chan struct{}, defaultColdReads), metrics: newMetrics()}
	log.sharer = newSharer(log.publish)
	log.id.Store(config.Metadata[idMetadata])
	return log, nil
}

// LimitColdReads sets how many reads of old history may run at once. Call it before any read.
func (l *Log) LimitColdReads(atOnce int) { l.coldReads = make(chan struct{}, atOnce) }

// ID returns the random id that the log got when it was created.
func (l *Log) ID() string {
	id, _ := l.id.Load().(string)
	return id
}

// Head returns the newest commit of a board, not yet decoded, or nil if it has none.
func (l *Log) Head(ctx context.Context, key Key) (*Commit, error) {
	message, err := l.conn.Last(ctx, streamName, key.subject())
	if message == nil {
		return nil, err
	}
	commit := parseMessage(message)
	return commit, commit.Err
}

// CommitAt returns a board's commit at a stream sequence, not yet decoded, or nil if that
// sequence holds none of its commits.
func (l *Log) CommitAt(ctx context.Context, key Key, streamSeq uint64) (*Commit, error) {
	commit, err := l.next(ctx, key.subject(), streamSeq)
	if commit == nil || commit.StreamSeq != streamSeq {
		return nil, err
	}
	return commit, commit.Err
}

// CheckPosition refuses a position that lies past the end of the log or comes from another
// history. One whose commit has been purged is accepted.
func (l *Log) CheckPosition(ctx context.Context, position api.Cursor) error {
	if position.Seq == 0 {
		return nil
	}
	commit, err := l.next(ctx, allSubjects, position.Seq)
	if commit == nil && err == nil {
		if err = l.ConfirmLeader(ctx); err == nil {
			commit, err = l.next(ctx, allSubjects, position.Seq)
		}
	}
	switch {
	case err != nil:
		return err
	case commit == nil:
		return refusal.New(refusal.CursorAhead, "position %s lies past the end of the log", position)
	case commit.StreamSeq == position.Seq && position.Tag != "" && position.Tag != commit.Tag:
		return refusal.New(refusal.CursorDiverged, "position %s comes from another history of the log", position)
	}
	return nil
}

// PositionAt returns the position of a stream sequence. It has no tag if that commit has been purged.
func (l *Log) PositionAt(ctx context.Context, streamSeq uint64) (api.Cursor, error) {
	commit, err := l.next(ctx, allSubjects, streamSeq)
	if commit == nil || commit.StreamSeq != streamSeq {
		return api.Cursor{Seq: streamSeq}, err
	}
	return commit.Position(), nil
}

func (l *Log) next(ctx context.Context, subject string, from uint64) (*Commit, error) {
	message, err := l.conn.Next(ctx, streamName, subject, from)
	if message == nil {
		return nil, err
	}
	return parseMessage(message), nil
}

// stream returns a fresh handle, since a handle's methods are not safe to share.
func (l *Log) stream(ctx context.Context, name string) (jetstream.Stream, error) {
	bounded, cancel := natsconn.Bound(ctx, natsconn.Timeout)
	defer cancel()
	stream, err := l.conn.JetStream.Stream(bounded, name)
	if err != nil {
		return nil, natsconn.Unavailable(ctx, err)
	}
	return stream, nil
}
