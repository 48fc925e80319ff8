package render

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/internal/failure"
	"github.com/boardlog/boardlog/projections/store"
)

const (
	// ToTheEnd is a stream sequence that no log reaches.
	ToTheEnd = math.MaxUint64
	// BatchBytes bounds the commits that are held in memory for one batch. One read of the log may go over it.
	BatchBytes = 8 << 20
	// maxMisfits bounds Replay.Misfits.
	maxMisfits = 100
)

// Replay works out which documents one board should have. It reads the history from the first
// event, and uses no snapshot or cache, since those may be what is wrong.
type Replay struct {
	Key eventlog.Key
	// Models are the projections that take the events.
	Models []*Model
	// OnCommit, if set, is called after each commit has been replayed.
	OnCommit func(context.Context, *eventlog.Commit) error

	// Head is the board's newest commit, as of the last look at the log.
	Head *eventlog.Commit
	// At is the last commit replayed.
	At eventlog.Mark
	// Misfits describes the events that did not fit the state before them. It is complete once UpTo has returned.
	Misfits []error
	// Redacted is true once a redaction has been replayed.
	Redacted bool

	history *eventlog.History
	state   *board.State
	// pending are the events that the models have yet to take. The first applied of them are in state.
	pending               []*boardlogv1.Event
	applied, pendingBytes int
}

// Model holds, in memory, the documents that one board should have in one projection.
type Model struct {
	Key       eventlog.Key
	Documents store.Collection
	// Seq is the last event projected, and Written lists the ids that the last batch wrote.
	Seq     uint64
	Written []string
	// Failed is set once the projector has failed. The documents no longer change after that.
	Failed *failure.Board

	projector projections.Projector
}

// NewReplay returns a Replay that is positioned before a board's first event.
func NewReplay(log *eventlog.Log, key eventlog.Key) *Replay { return NewReplayOf(log.History(key)) }

// NewReplayOf is like NewReplay, but reads the commits from a given History.
func NewReplayOf(history *eventlog.History) *Replay {
	return &Replay{history: history, Key: history.Key, state: board.Empty()}
}

// State returns the board after the last commit replayed. Events are applied only now, because applying many at
// once is much cheaper.
func (r *Replay) State() *board.State {
	if r.applied < len(r.pending) {
		r.state = r.state.ApplyChecked(r.pending[r.applied:], func(misfit error) {
			if len(r.Misfits) < maxMisfits {
				r.Misfits = append(r.Misfits, misfit)
			}
		})
		r.applied = len(r.pending)
	}
	return r.state
}

// AddModel adds a projector. Call it before any commit is replayed.
func (r *Replay) AddModel(ctx context.Context, projector projections.Projector) (*Model, error) {
	added := &Model{projector: projector, Key: r.Key, Documents: store.NewMemory().Collection("model")}
	r.Models = append(r.Models, added)
	return added, added.Documents.Create(ctx, nil)
}

// UpTo replays the commits at or before a stream sequence. It stops short if the board is purged.
func (r *Replay) UpTo(ctx context.Context, streamSeq uint64) (err error) {
	if r.Head, err = r.history.Head(ctx, streamSeq); err != nil {
		return err
	}
	head := cmp.Or(r.Head, &eventlog.Commit{})
	if err := r.history.CheckHead(ctx, head.StreamSeq); err != nil || head.Purged {
		return err
	}
	for commit, err := range r.history.Read(ctx, r.At, head.Seq) {
		if err != nil {
			return err
		}
		if commit.Purged {
			r.Head = commit
		}
		if commit.Purged || commit.StreamSeq > streamSeq {
			break
		}
		if err := r.apply(ctx, commit); err != nil {
			return err
		}
	}
	return r.Flush(ctx)
}

// RefreshHead looks for the board's newest commit again.
func (r *Replay) RefreshHead(ctx context.Context) (err error) {
	r.Head, err = r.history.Head(ctx, ToTheEnd)
	return err
}

// PurgedAfter reports whether Head is a purge that came after a stream sequence.
func (r *Replay) PurgedAfter(streamSeq uint64) bool {
	return r.Head != nil && r.Head.Purged && r.Head.StreamSeq > streamSeq
}

func (r *Replay) apply(ctx context.Context, commit *eventlog.Commit) error {
	r.At, r.Redacted = commit.Mark, r.Redacted || board.Redacts(commit.Events)
	r.pending, r.pendingBytes = append(r.pending, commit.Events...), r.pendingBytes+commit.Size
	if r.OnCommit != nil {
		if err := r.OnCommit(ctx, commit); err != nil {
			return err
		}
	}
	if r.pendingBytes < BatchBytes {
		return nil
	}
	return r.Flush(ctx)
}

// Flush projects the pending events into the models, as one batch.
func (r *Replay) Flush(ctx context.Context) error {
	state, events := r.State(), r.pending
	r.pending, r.applied, r.pendingBytes = nil, 0, 0
	for _, m := range r.Models {
		if len(events) > 0 && m.Failed == nil {
			if err := m.project(ctx, state, events); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *Model) project(ctx context.Context, state *board.State, events []*boardlogv1.Event) error {
	var findErr error
	in := Input{Key: m.Key, State: state, Events: events, Documents: m.Documents}
	in.OnStoreError = func(err error) { findErr = cmp.Or(findErr, err) }
	rows := map[string]store.Row{}
	boardErr := Rows(ctx, m.projector, in, func(id string, row store.Row) bool {
		rows[id] = row
		return true
	})
	rejections, applyErr := m.Documents.Apply(ctx, 0, slices.Collect(maps.Values(rows)))
	if boardErr == nil && len(rejections) > 0 {
		boardErr = rejections[0].Err
	}
	if boardErr != nil {
		m.Failed = &failure.Board{Key: m.Key, First: events[0].GetSeq(), Events: events, Err: boardErr}
	}
	m.Seq, m.Written = state.Seq(), slices.Collect(maps.Keys(rows))
	if err := cmp.Or(findErr, applyErr); err != nil {
		return err
	}
	return ctx.Err()
}
