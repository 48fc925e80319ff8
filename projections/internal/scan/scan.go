// Package scan reads any number of documents in bounded memory. It reads pages in id order, so a
// concurrent write never makes it skip or repeat another document.
package scan

import (
	"context"
	"iter"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/store"
)

// PageSize is the most documents that one read returns.
const PageSize = 500

// Owned yields the documents of one board or workspace that match.
func Owned(
	ctx context.Context, from store.Collection, key eventlog.Key, where ...store.Condition,
) iter.Seq2[store.Document, error] {
	return Matching(ctx, from, append([]store.Condition{{Field: store.FieldOwner, Value: string(key)}}, where...)...)
}

// Matching yields the documents that match. It skips those whose id is not a string, since no projector wrote them.
func Matching(ctx context.Context, from store.Collection, where ...store.Condition) iter.Seq2[store.Document, error] {
	return func(yield func(store.Document, error) bool) {
		query := store.Query{Where: where, Sort: []string{store.FieldID}, After: []any{""}, Limit: PageSize}
		for {
			page, err := from.Find(ctx, query)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, document := range page {
				if !yield(document, nil) {
					return
				}
			}
			if len(page) < PageSize {
				return
			}
			query.After = []any{ID(page[PageSize-1])}
		}
	}
}

// ByID returns the documents with the given ids, in one read. Missing ones are left out.
func ByID(ctx context.Context, from store.Collection, ids []string) (map[string]store.Document, error) {
	found, err := from.Find(ctx, store.Query{Where: []store.Condition{{Field: store.FieldID, Op: store.In, Value: ids}}})
	byID := make(map[string]store.Document, len(found))
	for _, document := range found {
		byID[ID(document)] = document
	}
	return byID, err
}

// ID returns a document's id as text, whatever its type.
func ID(document store.Document) string {
	id := document.Lookup(store.FieldID)
	if text, ok := id.StringValueOK(); ok {
		return text
	}
	return id.String()
}
