package query

import (
	"context"
	"slices"

	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/projections/store"
)

const (
	termField = "_terms"
	// sampleSize is how many cards are read to tell how common a term is.
	sampleSize = 16
)

// unsampledFields are the fields of a card's document that can be large.
var unsampledFields = slices.Concat(searchFields,
	[]string{"title", "description", "checklists", "attachments", "recentComments", "labels", "fields", "data"})

// useRarestTerm makes the queries that read the text index read it at the rarest of a text's terms. Every term gives
// the same results, but a term is only three characters, so some are on most cards. The terms are compared on the
// boards of the first query.
func (c *call) useRarestTerm(ctx context.Context, queries []store.Query, terms []int64) error {
	if len(terms) < 2 || !slices.Equal(queries[0].Hint, documents.CardsByTerm) {
		return nil
	}
	term, err := c.rarestTerm(ctx, queries[0], terms)
	for i := range queries {
		queries[i].Where = slices.Clone(queries[i].Where)
		for at, condition := range queries[i].Where {
			if condition.Field == termField {
				queries[i].Where[at] = equal(termField, term)
			}
		}
	}
	return err
}

// rarestTerm reads the newest few cards that have each term. The further back they reach, the rarer the term is.
func (c *call) rarestTerm(ctx context.Context, query store.Query, terms []int64) (rarest int64, _ error) {
	onBoards := slices.DeleteFunc(slices.Clone(query.Where), func(condition store.Condition) bool { return condition.Field != "boardId" })
	sample := store.Query{
		Where: onBoards, Sort: byCreation, Descending: true, Hint: documents.CardsByTerm, Limit: sampleSize, Omit: unsampledFields,
	}
	var furthest []any
	for _, term := range terms {
		found, err := c.find(ctx, documents.Cards, c.read, with(sample, equal(termField, term)))
		if err != nil || len(found) < sampleSize {
			return term, err
		}
		if reach := keyOf(found[len(found)-1], byCreation); furthest == nil || compareKeys(reach, furthest) < 0 {
			rarest, furthest = term, reach
		}
	}
	return rarest, nil
}
