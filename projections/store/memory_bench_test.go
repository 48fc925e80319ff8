package store_test

import (
	"fmt"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/boardlog/boardlog/projections/store"
)

// BenchmarkMemoryPage reads a page from the middle of one board, whose size should hardly matter.
// For comparison, it also reads that page as a store without a query planner would: by a scan and a sort.
func BenchmarkMemoryPage(b *testing.B) {
	for _, cards := range []int{1000, 100_000} {
		things := create(b, store.NewMemory(), byRank)
		for i := range cards {
			apply(b, things, row(b, fmt.Sprint(i), "o", 1, bson.M{"board": "b", "list": fmt.Sprint("l", i%2), "rank": i}))
		}
		query := store.Query{
			Where: []store.Condition{is("board", store.Equal, "b")},
			Sort:  byRank[1:], After: []any{"l1", int64(cards / 2), ""}, Limit: 50,
		}
		scan := query
		scan.Hint = store.Index{store.FieldID}
		for i, query := range []store.Query{query, scan} {
			b.Run(fmt.Sprint(cards, " cards", []string{"", " by scan"}[i]), func(b *testing.B) {
				for b.Loop() {
					if page, err := things.Find(b.Context(), query); len(page) != query.Limit {
						b.Fatal(len(page), err)
					}
				}
			})
		}
	}
}
