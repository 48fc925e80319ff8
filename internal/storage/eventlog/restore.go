package eventlog

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

const (
	// restoringMetadata is a metadata key that marks the stream until the last step of the restore.
	restoringMetadata = "boardlog.restoring"
	// fillerKey is the key of the placeholder messages that a restore writes instead of purged commits, so that
	// every other commit keeps its original stream sequence.
	fillerKey    = Key("filler.0")
	restoreBytes = 4 << 20
)

// ErrNotEmpty means that a restore would overwrite something.
var ErrNotEmpty = errors.New("boardlog has already run there, and a restore overwrites nothing")

// checkWhole returns a refusal if a restore into the log is still running, or was interrupted.
func checkWhole(config jetstream.StreamConfig) error {
	if config.Metadata[restoringMetadata] != "" {
		return refusal.New(refusal.Unavailable, "a restore into this log has not finished: wait for it, or run `boardlog restore` again")
	}
	return nil
}

// Restoration fills a new log from a backup. Until Finish, no server can open that log or append to it. Appends
// fail because the stream listens only on subjects that are private to this Restoration.
type Restoration struct {
	log    *Log
	prefix string
	batch  []*nats.Msg
	bytes  int
	// stored is the stream sequence of the last message stored so far.
	stored uint64
}

// DiscardUnfinished removes what an interrupted restore left behind. It calls discardRest first, and then
// deletes the log. It does nothing if there is no log, or if the log is not from an unfinished restore.
func DiscardUnfinished(ctx context.Context, conn *natsconn.Conn, discardRest func() error) error {
	names := namesIn(conn)
	stream, err := conn.JetStream.Stream(ctx, names.log)
	if errors.Is(err, jetstream.ErrStreamNotFound) || err == nil && checkWhole(stream.CachedInfo().Config) == nil {
		return nil
	}
	if err == nil {
		err = discardRest()
	}
	if err != nil {
		return err
	}
	if err := conn.JetStream.DeleteStream(ctx, names.heads); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	return conn.JetStream.DeleteStream(ctx, names.log)
}

// StartRestore creates the log. The log gets a new id, so that documents projected from any other log are rebuilt.
func StartRestore(ctx context.Context, conn *natsconn.Conn) (*Restoration, error) {
	names := namesIn(conn)
	config := names.logConfig()
	id := config.Metadata[idMetadata]
	r := &Restoration{log: &Log{conn: conn, names: names}, prefix: conn.Subject("boardlog.restore." + id + ".")}
	r.log.id.Store(id)
	config.Metadata[restoringMetadata] = "true"
	config.Subjects = []string{r.prefix + ">"}
	config.SubjectTransform = &jetstream.SubjectTransformConfig{Source: r.prefix + ">", Destination: names.logPrefix + ">"}
	stream, err := conn.EnsureStream(ctx, config, logUse)
	if err != nil {
		return nil, err
	}
	if stream.CachedInfo().Config.Metadata[idMetadata] != id {
		return nil, ErrNotEmpty
	}
	_, err = conn.EnsureStream(ctx, names.headsConfig(), headsUse)
	return r, err
}

// Add stores a commit from FromBackup at its original stream sequence. Commits must be added in stream order.
func (r *Restoration) Add(ctx context.Context, commit *Commit) error {
	for r.stored+uint64(len(r.batch))+1 < commit.StreamSeq {
		if err := r.queue(ctx, fillerKey, &nats.Msg{Header: nats.Header{}}); err != nil {
			return err
		}
	}
	r.log.raiseHighWater(commit)
	if err := r.queue(ctx, commit.Key, r.log.names.message(commit)); err != nil || !commit.Purged {
		return err
	}
	// If a board was purged during the backup, the file has some of its earlier commits. Purge them again.
	if err := r.Flush(ctx); err != nil {
		return err
	}
	return r.log.Purge(ctx, commit.Key, commit.Mark)
}

func (r *Restoration) queue(ctx context.Context, key Key, message *nats.Msg) error {
	message.Subject = r.prefix + string(key)
	r.batch, r.bytes = append(r.batch, message), r.bytes+len(message.Data)
	if len(r.batch) < MaxBatch && r.bytes < restoreBytes {
		return nil
	}
	return r.Flush(ctx)
}

// Flush stores the commits that Add has buffered.
func (r *Restoration) Flush(ctx context.Context) error {
	if len(r.batch) == 0 {
		return nil
	}
	r.batch[0].Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(r.stored, 10))
	bounded, cancel := context.WithTimeout(ctx, appendTimeout(len(r.batch), r.bytes))
	defer cancel()
	last, err := r.log.publish(bounded, r.batch)
	if err != nil {
		return fmt.Errorf("store the commits after %d: %w", r.stored, err)
	}
	r.stored, r.batch, r.bytes = last, r.batch[:0], 0
	return nil
}

// Finish completes the restore, so that servers can open the log.
func (r *Restoration) Finish(ctx context.Context) error {
	if err := r.Flush(ctx); err != nil {
		return err
	}
	stream, err := r.log.conn.JetStream.Stream(ctx, r.log.names.log)
	if err != nil {
		return err
	}
	config := stream.CachedInfo().Config
	if config.Metadata[idMetadata] != r.log.ID() {
		return errors.New("another restore has taken over this log")
	}
	if err := r.log.conn.Purge(ctx, r.log.names.log, r.log.names.subject(fillerKey), 0); err != nil {
		return err
	}
	if err := r.log.storeMarks(ctx); err != nil {
		return err
	}
	delete(config.Metadata, restoringMetadata)
	config.Subjects, config.SubjectTransform = []string{r.log.names.logPrefix + ">"}, nil
	_, err = r.log.conn.JetStream.UpdateStream(ctx, config)
	return err
}
