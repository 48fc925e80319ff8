// Package projections defines the interface of a projection. A Projector receives each board's events, in order, and
// turns them into documents. If its Spec sets FromState, a rebuild starts from the boards' current states instead
// of their history. Use package standalone to run a Projector, and package projectiontest to test one.
package projections

import (
	"context"
	"iter"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/projections/store"
)

// Projector turns events into the documents of one collection.
type Projector interface {
	// Spec describes the collection. It is the same on every call.
	Spec() Spec
	// Project yields the document writes for a batch. The resulting documents must depend only on the log, not on
	// how it is split into batches. A batch may be delivered more than once. An error or a panic parks the board:
	// its documents stop changing, and its events are never skipped. Project may be called concurrently.
	Project(ctx context.Context, batch Batch) iter.Seq2[store.Write, error]
}

// Spec describes a projection.
type Spec struct {
	// Name is also the name of the MongoDB view that outside readers use.
	Name string
	// Version changes whenever the documents or indexes do. Each version has its own collections.
	Version int
	Indexes []store.Index
	// MostlyInserts says that nearly every write is of a new document. Such documents are stored faster, and
	// are compressed more.
	MostlyInserts bool
	// FromState says that the documents depend only on the current records, so a rebuild does not need to replay
	// the events. When a Batch has no events, Project must yield every document for the Batch's State.
	FromState bool
}

// Batch is consecutive events of one board, or of one workspace.
// A purged board gives no batch: the runner removes its documents.
type Batch struct {
	// Exactly one of BoardID and WorkspaceID is set.
	BoardID     string
	WorkspaceID string
	// Events have redacted text blanked. Don't change them: other projections share them.
	// There is at least one, unless the Spec says FromState.
	Events []*boardlogv1.Event
	// State is the board after the last of Events, or later.
	State State
	// Find yields this board's documents that match, as earlier batches left them.
	Find func(ctx context.Context, where ...store.Condition) iter.Seq2[store.Document, error]
}

// State is a read-only view of a board's or a workspace's records. Don't change what it returns.
// Only the runner implements it, so it may gain methods.
type State interface {
	// Seq and Time are those of the last event that the state includes.
	Seq() uint64
	Time() time.Time
	// Get returns the record at key, or nil.
	Get(key string) *boardlogv1.Record
	// WithPrefix yields the records whose keys start with prefix, in key order.
	WithPrefix(prefix string) iter.Seq[*boardlogv1.Record]
	// Cards yields a list's cards in order, and CardCount counts the board's, archived ones too.
	Cards(listID string) iter.Seq[*boardlogv1.Record]
	CardCount() int
	// OpenCards counts the cards in a list that are not archived.
	OpenCards(listID string) int
	// LastChange returns the seq of the last event that changed the record at key. For a card, changes to the
	// records under it count too. It also returns the time of the last such event that was not housekeeping.
	LastChange(key string) (seq uint64, at time.Time)
	// Blank returns an event of this board without the text that has been redacted since.
	Blank(event *boardlogv1.Event) *boardlogv1.Event
}
