package store_test

import (
	"errors"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/boardlog/boardlog/projections/store"
)

func TestAPartialIndexServesOnlyQueriesThatNeedItsField(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		partial := store.Index{"board", "tags.id?", store.FieldID}
		things := create(t, s, partial)
		apply(t, things,
			row(t, "plain", "a", 1, bson.M{"board": "a"}),
			row(t, "tagged", "a", 1, bson.M{"board": "a", "tags": bson.A{bson.M{"id": "x"}}}))
		onBoard, tagged := store.Condition{Field: "board", Value: "a"}, store.Condition{Field: "tags.id", Value: "x"}
		query := func(hint store.Index, where ...store.Condition) store.Query {
			return store.Query{Where: where, Sort: all.Sort, Hint: hint}
		}

		plan, err := things.Explain(t.Context(), query(partial, onBoard, tagged))
		check(t, err)
		same(t, plan.Indexes, []store.Index{partial})
		// A collection and a query may come from different builds, of which only one marks the field.
		for _, hint := range []store.Index{partial, {"board", "tags.id", store.FieldID}} {
			same(t, values(t, things, store.FieldID, query(hint, onBoard, tagged)), []string{"tagged"})
			noBoard := store.Condition{Field: "board", Op: store.In, Value: []string{}}
			same(t, values(t, things, store.FieldID, query(hint, noBoard, tagged)), []string{})
			from := store.Condition{Field: "tags.id", Op: store.AtLeast, Value: "y"}
			below := store.Condition{Field: "tags.id", Op: store.Below, Value: "b"}
			same(t, values(t, things, store.FieldID, query(hint, onBoard, from, below)), []string{})
		}
		same(t, values(t, things, store.FieldID, query(nil, onBoard)), []string{"plain", "tagged"})
		for _, where := range [][]store.Condition{{onBoard}, {onBoard, {Field: "tags.id"}}} {
			if _, err := things.Find(t.Context(), query(partial, where...)); !errors.Is(err, store.ErrBadQuery) {
				t.Errorf("%v gave %v", where, err)
			}
		}
	})
}
