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

// A bucket that loses its last records serves older ones in their place. So the stream of heads also
// notes the revision of each entry that must not go back, at boardlog.head.{kind}.{id}. The first
// word of revisionForm is no log's id, so builds that know only boards' heads ignore these.
const (
	revisionForm = "revision %s %d %s"
	stateKept    = "kept"
	stateErased  = "erased"
)

// Revision is how far an entry of a bucket is known to have got. The zero Revision proves nothing.
type Revision struct {
	Number uint64
	// Erased says that the entry's personal data had been erased by then.
	Erased bool
}

// Revisions holds the noted revisions of one kind of entry. A nil *Revisions notes nothing.
type Revisions struct {
	log    *Log
	prefix string
}

// Revisions returns the notes for a kind of entry, such as "user".
func (l *Log) Revisions(kind string) *Revisions {
	if l == nil {
		return nil
	}
	return &Revisions{log: l, prefix: l.names.headPrefix + kind + "."}
}

// Get returns the revision that was noted for an entry.
func (r *Revisions) Get(ctx context.Context, id string) (Revision, error) {
	if r == nil {
		return Revision{}, nil
	}
	noted, _, err := r.read(ctx, id)
	if natsconn.IsDamaged(err) || errors.Is(err, jetstream.ErrStreamNotFound) {
		return Revision{}, nil
	}
	return noted, err
}

func (r *Revisions) read(ctx context.Context, id string) (noted Revision, streamSeq uint64, err error) {
	message, err := r.log.conn.Last(ctx, r.log.names.heads, r.prefix+id)
	if message == nil {
		return Revision{}, 0, err
	}
	var logID, state string
	if _, err := fmt.Sscanf(string(message.Data), revisionForm, &logID, &noted.Number, &state); err != nil || logID != r.log.ID() {
		return Revision{}, message.Sequence, nil //nolint:nilerr // A note that is malformed, or of another log, proves nothing.
	}
	noted.Erased = state == stateErased
	return noted, message.Sequence, nil
}

// Raise notes a revision that has been stored, unless a later one is noted.
func (r *Revisions) Raise(ctx context.Context, id string, to Revision) error {
	const attempts = 50
	if r == nil {
		return nil
	}
	for range attempts {
		noted, streamSeq, err := r.read(ctx, id)
		if natsconn.IsDamaged(err) {
			return r.Set(ctx, id, to)
		}
		if err != nil || noted.Number >= to.Number {
			return err
		}
		message := r.message(id, to)
		message.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(streamSeq, 10))
		if err := r.log.store(ctx, message); !natsconn.LostGuard(err) {
			return err
		}
	}
	return refusal.New(refusal.Busy, "too many changes to one entry at once; try again")
}

// Set notes a revision whatever was noted before, once a loss has been repaired.
func (r *Revisions) Set(ctx context.Context, id string, to Revision) error {
	if r == nil {
		return nil
	}
	if _, _, err := r.read(ctx, id); natsconn.IsDamaged(err) {
		if err := r.log.dropDamagedNotes(ctx); err != nil {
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
	return &nats.Msg{Subject: r.prefix + id, Header: nats.Header{}, Data: fmt.Appendf(nil, revisionForm, r.log.ID(), revision.Number, state)}
}

// IDs returns every entry that has a note.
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

// ReportLoss tells the operator that an entry is damaged or has gone back, as for a break in the log.
func (r *Revisions) ReportLoss(ctx context.Context, err error) {
	if r != nil {
		r.log.metrics.breaks.Inc()
		r.log.logger.ErrorContext(ctx, "found damage beside the log", "error", err)
	}
}
