// Package stats projects the counters that reports are made from: one document for each 512
// events of a board.
//
// A document knows the last event that it holds, so each event is counted once, however often
// it comes and wherever batches are cut.
package stats

import (
	"context"
	"iter"

	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/internal/readmodel/reports"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/store"
)

// Projector keeps the "stats" collection.
type Projector struct{}

// Spec implements projections.Projector.
func (Projector) Spec() projections.Spec {
	return projections.Spec{Name: documents.Stats, Version: 1, Indexes: []store.Index{documents.StatsByBoard}}
}

// Project implements projections.Projector.
func (Projector) Project(_ context.Context, batch projections.Batch) iter.Seq2[store.Write, error] {
	return func(yield func(store.Write, error) bool) {
		if batch.BoardID == "" {
			return
		}
		for addition := range reports.Additions(batch.BoardID, batch.Events) {
			update := store.Update{Through: addition.Through, Next: func(stored store.Document) (any, error) {
				page, err := reports.ReadPage(stored)
				if err != nil {
					return nil, err
				}
				return addition.To(page)
			}}
			if !yield(store.Write{ID: addition.PageID, Document: update}, nil) {
				return
			}
		}
	}
}
