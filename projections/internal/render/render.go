// Package render calls a projector and turns its writes into rows. Live running, repairs and
// verification all go through it, so they make the same documents from the same events.
package render

import (
	"context"
	"errors"
	"iter"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/internal/scan"
	"github.com/boardlog/boardlog/projections/store"
)

// Input is what one call of a projector is given.
type Input struct {
	Key eventlog.Key
	// State is the board after the last of Events, or later.
	State  *board.State
	Events []*boardlogv1.Event
	// Documents is the collection that the projector can search.
	Documents store.Collection
	// OnStoreError is called if such a search fails. The store is then at fault, and not the board.
	OnStoreError func(error)
}

// Rows calls a projector, and passes each row to add until add returns false. It returns the
// projector's error or panic.
func Rows(ctx context.Context, projector projections.Projector, in Input, add func(id string, row store.Row) bool) (err error) {
	defer fault.Recover(&err)
	batch := projections.Batch{
		BoardID: in.Key.BoardID(), WorkspaceID: in.Key.WorkspaceID(),
		Events: in.State.BlankAll(in.Events), State: stateView{in.State}, Find: in.find,
	}
	for write, err := range projector.Project(ctx, batch) {
		if err != nil {
			return err
		}
		row, err := store.NewRow(write, string(in.Key), in.State.Seq())
		if err != nil || !add(write.ID, row) {
			return err
		}
	}
	return nil
}

func (in Input) find(ctx context.Context, where ...store.Condition) iter.Seq2[store.Document, error] {
	return func(yield func(store.Document, error) bool) {
		for document, err := range scan.Owned(ctx, in.Documents, in.Key, where...) {
			if err != nil && !errors.Is(err, store.ErrBadQuery) {
				in.OnStoreError(err)
			}
			if !yield(document, err) {
				return
			}
		}
	}
}

// stateView adapts a board's state to projections.State.
type stateView struct{ *board.State }

func (s stateView) LastChange(key string) (seq uint64, at time.Time) {
	entry := s.Entry(key)
	return entry.Seq, time.UnixMicro(entry.UnixMicro).UTC()
}
