package runner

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
	"github.com/boardlog/boardlog/projections/store"
)

// toTheEnd is a stream sequence that no log reaches.
const toTheEnd = math.MaxUint64

// replay goes through one board's history from its first event, with no snapshot or cache, and
// keeps in memory the documents that the history calls for.
type replay struct {
	log *eventlog.Log
	key eventlog.Key
	// head is the board's newest commit when it was last looked for, and at the last one replayed.
	head  *eventlog.Commit
	at    eventlog.Mark
	state *board.State
	// misfits says what is wrong with the events so far, and redacted whether one is a redaction.
	misfits  []error
	redacted bool
	// each, if set, is called after every commit.
	each func(context.Context, *eventlog.Commit) error

	models []*model
	// pending are the events that the models have yet to take.
	pending      []*boardlogv1.Event
	pendingBytes int
}

// model is the documents of one board in one projection.
type model struct {
	projector projections.Projector
	key       eventlog.Key
	documents store.Collection
	// seq is the last event taken, and written the documents that the last batch wrote.
	seq     uint64
	written []string
	// failed is set once the projector has failed, and the documents have stopped.
	failed *stretch
}

func newReplay(log *eventlog.Log, key eventlog.Key) *replay {
	return &replay{log: log, key: key, state: board.Empty()}
}

// model adds a projector. Call it before any commit is replayed.
func (r *replay) model(ctx context.Context, projector projections.Projector) (*model, error) {
	added := &model{projector: projector, key: r.key, documents: store.NewMemory().Collection("model")}
	r.models = append(r.models, added)
	return added, added.documents.Create(ctx, nil)
}

// upTo replays the commits at or before a stream sequence. It stops short if the board is purged.
func (r *replay) upTo(ctx context.Context, streamSeq uint64) (err error) {
	if r.head, err = r.log.Head(ctx, r.key); err != nil {
		return err
	}
	head := cmp.Or(r.head, &eventlog.Commit{})
	if err := r.log.CheckHead(ctx, r.key, head.StreamSeq); err != nil || head.Purged {
		return err
	}
	for commit, err := range r.log.ReadOriginals(ctx, r.key, r.at, head.Seq) {
		if err != nil {
			return err
		}
		if commit.Purged {
			r.head = commit
		}
		if commit.Purged || commit.StreamSeq > streamSeq {
			break
		}
		if err := r.take(ctx, commit); err != nil {
			return err
		}
	}
	return r.project(ctx)
}

func (r *replay) purgedAfter(streamSeq uint64) bool {
	return r.head != nil && r.head.Purged && r.head.StreamSeq > streamSeq
}

func (r *replay) take(ctx context.Context, commit *eventlog.Commit) error {
	const misfitsNamed = 100
	for _, event := range commit.Events {
		if err := r.state.Misfit(event); err != nil && len(r.misfits) < misfitsNamed {
			r.misfits = append(r.misfits, err)
		}
		r.state = r.state.Apply(event)
	}
	r.at, r.redacted = commit.Mark, r.redacted || board.Redacts(commit.Events)
	r.pending, r.pendingBytes = append(r.pending, commit.Events...), r.pendingBytes+commit.Size
	if r.each != nil {
		if err := r.each(ctx, commit); err != nil {
			return err
		}
	}
	if r.pendingBytes < batchBytes {
		return nil
	}
	return r.project(ctx)
}

// project has the models take the pending events, as one batch.
func (r *replay) project(ctx context.Context) error {
	events := r.pending
	r.pending, r.pendingBytes = nil, 0
	for _, m := range r.models {
		if len(events) > 0 && m.failed == nil {
			if err := m.take(ctx, r.state, events); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *model) take(ctx context.Context, state *board.State, events []*boardlogv1.Event) (failure error) {
	rows := map[string]store.Row{}
	fault := rendering{
		projector: m.projector, key: m.key, state: state, events: events, documents: m.documents, failure: &failure,
	}.run(ctx, func(id string, row store.Row) bool {
		rows[id] = row
		return true
	})
	rejections, err := m.documents.Apply(ctx, 0, slices.Collect(maps.Values(rows)))
	for _, rejection := range rejections {
		fault = cmp.Or(fault, rejection.Err)
	}
	if fault != nil {
		m.failed = &stretch{key: m.key, first: events[0].GetSeq(), events: events, fault: fault}
	}
	m.seq, m.written = state.Seq(), slices.Collect(maps.Keys(rows))
	return cmp.Or(failure, err, ctx.Err())
}
