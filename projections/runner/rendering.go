package runner

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/store"
)

const findPage = 500

// rendering is one call of a projector.
type rendering struct {
	projector projections.Projector
	key       eventlog.Key
	state     *board.State
	events    []*boardlogv1.Event
	// documents is what the projector can find, and failure takes an error in reading them, which
	// is not the projector's fault.
	documents store.Collection
	failure   *error
}

// stateView is a board's state as a projector sees it.
type stateView struct{ *board.State }

func (s stateView) LastChange(key string) (seq uint64, at time.Time) {
	entry := s.Entry(key)
	return entry.Seq, time.UnixMicro(entry.UnixMicro).UTC()
}

// run hands rows to add while that returns true, and returns the projector's error or panic.
func (r rendering) run(ctx context.Context, add func(id string, row store.Row) bool) (err error) {
	defer fault.Recover(&err)
	for write, err := range r.projector.Project(ctx, projections.Batch{
		BoardID: r.key.BoardID(), WorkspaceID: r.key.WorkspaceID(),
		Events: r.state.BlankAll(r.events), State: stateView{r.state}, Find: r.find,
	}) {
		if err != nil {
			return err
		}
		row, err := store.NewRow(write, string(r.key), r.state.Seq())
		if err != nil || !add(write.ID, row) {
			return err
		}
	}
	return nil
}

func (r rendering) find(ctx context.Context, where ...store.Condition) iter.Seq2[store.Document, error] {
	return func(yield func(store.Document, error) bool) {
		for document, err := range owned(ctx, r.documents, r.key, where...) {
			if err != nil && !errors.Is(err, store.ErrBadQuery) {
				*r.failure = cmp.Or(*r.failure, err)
			}
			if !yield(document, err) {
				return
			}
		}
	}
}

// owned yields those of a board's documents that match.
func owned(ctx context.Context, documents store.Collection, key eventlog.Key, where ...store.Condition) iter.Seq2[store.Document, error] {
	return matching(ctx, documents, append([]store.Condition{{Field: store.FieldOwner, Value: string(key)}}, where...)...)
}

// matching reads by pages in id order, which writes in between don't disturb. It passes over
// documents whose ids are not strings, which no projector wrote.
func matching(ctx context.Context, documents store.Collection, where ...store.Condition) iter.Seq2[store.Document, error] {
	return func(yield func(store.Document, error) bool) {
		query := store.Query{Where: where, Sort: []string{store.FieldID}, After: []any{""}, Limit: findPage}
		for {
			page, err := documents.Find(ctx, query)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, document := range page {
				if !yield(document, nil) {
					return
				}
			}
			if len(page) < findPage {
				return
			}
			query.After = []any{idOf(page[findPage-1])}
		}
	}
}

// withIDs returns those of some documents that exist, by id.
func withIDs(ctx context.Context, documents store.Collection, ids []string) (map[string]store.Document, error) {
	found, err := documents.Find(ctx, store.Query{Where: []store.Condition{{Field: store.FieldID, Op: store.In, Value: ids}}})
	byID := make(map[string]store.Document, len(found))
	for _, document := range found {
		byID[idOf(document)] = document
	}
	return byID, err
}

func idOf(document store.Document) string {
	id := document.Lookup(store.FieldID)
	if text, ok := id.StringValueOK(); ok {
		return text
	}
	return id.String()
}
