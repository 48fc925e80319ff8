// Package projections turns the log into documents. A Runner feeds each Projector every event,
// in order, and keeps its checkpoint beside its documents. Live running and rebuilding are the
// same code, so they cannot drift.
package projections

import (
	"context"
	"iter"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/board"
	"github.com/boardlog/boardlog/projections/store"
)

// Projector turns events into the documents of one collection.
type Projector interface {
	// Spec describes the collection. It is the same on every call.
	Spec() Spec
	// Project yields the writes that a batch calls for. The documents that result must depend
	// only on the log, not on where batches are cut. A batch may come more than once.
	// An error or a panic parks the board; its events are never skipped. Calls may overlap.
	Project(ctx context.Context, batch Batch) iter.Seq2[store.Write, error]
}

// Spec describes a projection.
type Spec struct {
	// Name is also the name of the MongoDB view that outside readers use.
	Name string
	// Version changes whenever the documents or indexes do. Each version has its own collections.
	Version int
	Indexes []store.Index
	// MostlyInserts says that nearly every write is of a new document, which is faster to store.
	MostlyInserts bool
}

// Batch is consecutive events of one board, or of one workspace.
// A purged board gives no batch: the runner removes its documents.
type Batch struct {
	// Exactly one of BoardID and WorkspaceID is set.
	BoardID     string
	WorkspaceID string
	// Events have redacted text blanked.
	Events []*boardlogv1.Event
	// State is the board after the last of Events, or later.
	State State
	// Backfill is true while nobody reads the collection yet. A projector may then skip a
	// document that a later event will have it render again.
	Backfill bool
	// Find yields this board's documents that match, as earlier batches left them.
	Find func(ctx context.Context, where ...store.Condition) iter.Seq2[store.Document, error]
}

// State is a read-only view of a board's or a workspace's records. Don't change what it returns.
type State struct {
	state *board.State
}

// Seq returns the number of the last event that the state includes.
func (s State) Seq() uint64 { return s.state.Seq() }

// Get returns the record at key, or nil.
func (s State) Get(key string) *boardlogv1.Record { return s.state.Get(key) }

// WithPrefix yields the records whose keys start with prefix, in key order.
func (s State) WithPrefix(prefix string) iter.Seq[*boardlogv1.Record] {
	return s.state.WithPrefix(prefix)
}

// Cards yields a list's cards in order, archived ones too.
func (s State) Cards(listID string) iter.Seq[*boardlogv1.Record] { return s.state.Cards(listID) }

// CardCount returns the number of cards on the board, archived ones too.
func (s State) CardCount() int { return s.state.CardCount() }

// Time returns the time of the last event that the state includes.
func (s State) Time() time.Time { return s.state.Time() }

// LastChange returns the last event that changed the record at key, or anything under it if it
// is a card, and the time of the last such event that was not housekeeping.
func (s State) LastChange(key string) (seq uint64, at time.Time) {
	entry := s.state.Entry(key)
	return entry.Seq, time.UnixMicro(entry.UnixMicro).UTC()
}

// Blank returns an event of this board without the text that has been redacted since.
func (s State) Blank(event *boardlogv1.Event) *boardlogv1.Event { return s.state.Blank(event) }
