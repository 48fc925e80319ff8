package query

import (
	"errors"
	"fmt"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/appdata"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/projections/store"
)

// dataFilters is a request's filters on application data. The index narrows the search, and keep then decides.
type dataFilters []*boardlogv1.DataFilter

func (f dataFilters) check() error {
	for i, filter := range f {
		err := appdata.CheckFilter(filter)
		if refused, ok := errors.AsType[*refusal.Error](err); ok {
			refused.Message = fmt.Sprintf("data[%d]: %s", i, refused.Message)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// conditions returns what documents.CardsByData must have for a card that matches. With one key, the index gives the
// cards in order. With a range, the store reads the cards in that range, and sorts them.
func (f dataFilters) conditions() []store.Condition {
	where := []store.Condition{equal("_hasData", true)}
	for _, filter := range f {
		low, high := appdata.IndexRange(filter)
		if low == high {
			where = append(where, equal("_dataKeys.k", low))
			continue
		}
		where = append(where, store.Condition{Field: "_dataKeys", Op: store.AnyElement, Value: []store.Condition{
			{Field: "k", Op: store.AtLeast, Value: low}, {Field: "k", Op: store.AtMost, Value: high},
		}})
	}
	return where
}

func (f dataFilters) keep(card *documents.Card) bool {
	for _, filter := range f {
		matches := func(data documents.Data) bool {
			return appdata.Matches(filter, data.Namespace, data.Key, data.Value.Value)
		}
		if !slices.ContainsFunc(card.Data, matches) {
			return false
		}
	}
	return true
}

func dataView(data documents.Data) *boardlogv1.DataView {
	return &boardlogv1.DataView{Namespace: data.Namespace, Key: data.Key, Value: data.Value.Value, AuthorId: data.AuthorID}
}
