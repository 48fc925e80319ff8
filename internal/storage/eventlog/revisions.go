package eventlog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

// A bucket that loses its newest records returns older values instead. To detect that, the heads stream keeps a
// high-water mark for each entry: its newest known revision, at boardlog.head.{kind}.{id}. Older builds ignore
// these marks, because the first word of revisionForm is not a log's id.
const (
	revisionForm = "revision %s %d %s"
	stateKept    = "kept"
	stateErased  = "erased"
)

// Revision is the high-water mark of a bucket entry. The zero Revision means that there is no usable mark.
type Revision struct {
	Number uint64
	// Erased is true if the entry's personal data had been erased at this revision.
	Erased bool
}

// Revisions holds the high-water marks of one kind of entry. A nil *Revisions stores nothing.
type Revisions struct {
	log    *Log
	prefix string
}

// Revisions returns the high-water marks for a kind of entry, such as "user".
func (l *Log) Revisions(kind string) *Revisions {
	if l == nil {
		return nil
	}
	return &Revisions{log: l, prefix: l.names.headPrefix + kind + "."}
}

// Get returns an entry's high-water mark.
func (r *Revisions) Get(ctx context.Context, id string) (Revision, error) {
	if r == nil {
		return Revision{}, nil
	}
	mark, _, err := r.read(ctx, id)
	if natsconn.IsDamaged(err) || errors.Is(err, jetstream.ErrStreamNotFound) {
		return Revision{}, nil
	}
	return mark, err
}

func (r *Revisions) read(ctx context.Context, id string) (mark Revision, streamSeq uint64, err error) {
	message, err := r.log.conn.Last(ctx, r.log.names.heads, r.prefix+id)
	if message == nil {
		return Revision{}, 0, err
	}
	var logID, state string
	if _, err := fmt.Sscanf(string(message.Data), revisionForm, &logID, &mark.Number, &state); err != nil || logID != r.log.ID() {
		return Revision{}, message.Sequence, nil //nolint:nilerr // Ignore a mark that is malformed or from another log.
	}
	mark.Erased = state == stateErased
	return mark, message.Sequence, nil
}

// Raise moves an entry's high-water mark up to a revision that has been stored. It never lowers it.
func (r *Revisions) Raise(ctx context.Context, id string, to Revision) error {
	const attempts = 50
	if r == nil {
		return nil
	}
	for range attempts {
		mark, streamSeq, err := r.read(ctx, id)
		if natsconn.IsDamaged(err) {
			return r.Set(ctx, id, to)
		}
		if err != nil || mark.Number >= to.Number {
			return err
		}
		message := r.message(id, to)
		message.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(streamSeq, 10))
		if err := r.log.store(ctx, message); !natsconn.IsSequenceConflict(err) {
			return err
		}
	}
	return refusal.New(refusal.Busy, "too many changes to one entry at once; try again")
}

// Set overwrites an entry's high-water mark, even with a lower revision. Call it after repairing a loss.
func (r *Revisions) Set(ctx context.Context, id string, to Revision) error {
	if r == nil {
		return nil
	}
	if _, _, err := r.read(ctx, id); natsconn.IsDamaged(err) {
		if err := r.log.dropDamagedMarks(ctx); err != nil {
			return err
		}
	}
	return r.log.store(ctx, r.message(id, to))
}

func (r *Revisions) message(id string, revision Revision) *nats.Msg {
	state := stateKept
	if revision.Erased {
		state = stateErased
	}
	return &nats.Msg{
		Subject: r.prefix + id,
		Header:  nats.Header{},
		Data:    fmt.Appendf(nil, revisionForm, r.log.ID(), revision.Number, state),
	}
}

// IDs returns the id of every entry that has a high-water mark.
func (r *Revisions) IDs(ctx context.Context) ([]string, error) {
	if r == nil {
		return nil, nil
	}
	info, err := r.log.conn.Info(ctx, r.log.names.heads, r.prefix+"*")
	if err != nil {
		return nil, err
	}
	ids := slices.Collect(maps.Keys(info.State.Subjects))
	for i, subject := range ids {
		ids[i] = strings.TrimPrefix(subject, r.prefix)
	}
	return ids, nil
}

// ReportLoss logs that an entry is damaged or has reverted to an older revision, and counts that as a break in the log.
func (r *Revisions) ReportLoss(ctx context.Context, err error) {
	if r != nil {
		r.log.metrics.breaks.Inc()
		r.log.logger.ErrorContext(ctx, "found damage beside the log", "error", err)
	}
}
