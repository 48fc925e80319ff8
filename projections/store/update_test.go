package store_test

import (
	"errors"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/boardlog/boardlog/projections/store"
)

func appending(t *testing.T, id string, through uint64, text string) store.Row {
	return row(t, id, id, 99, store.Update{Through: through, Next: func(stored store.Document) (any, error) {
		before, _ := stored.Lookup("text").StringValueOK()
		return bson.M{"text": before + text}, nil
	}})
}

func TestAnUpdateBuildsOnWhatIsStored(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		collection, all := create(t, s), store.Query{Sort: []string{store.FieldID}}
		_, err := collection.Fill(t.Context(), 1, []store.Row{
			appending(t, "a", 2, "1"), row(t, "b", "b", 1, bson.M{"text": "plain"}),
		})
		check(t, err)
		apply(t, collection, appending(t, "a", 5, "2"), appending(t, "c", 1, "3"))
		apply(t, collection, row(t, "a", "a", 4, bson.M{"text": "late"}))
		same(t, values(t, collection, "text", all), []string{"12", "plain", "3"})
		apply(t, collection, row(t, "a", "a", 5, bson.M{"text": "the source seq is Through"}))
		same(t, values(t, collection, "text", all)[0], "the source seq is Through")
	})
}

func TestAFailedUpdateIsItsOwnersFaultUnlessTheCollectionWasDropped(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		collection := create(t, s)
		rows := []store.Row{
			row(t, "a", "fails", 1, store.Update{Next: func(store.Document) (any, error) { return nil, errors.New("no") }}),
			row(t, "b", "panics", 1, store.Update{Next: func(store.Document) (any, error) { panic("no") }}),
			row(t, "c", "hides", 1, store.Update{Next: func(store.Document) (any, error) { return bson.M{"_x": 1}, nil }}),
			appending(t, "d", 1, "fine"),
		}
		rejections, err := collection.Apply(t.Context(), 1, rows)
		check(t, err)
		var owners []string
		for _, rejection := range rejections {
			owners = append(owners, rejection.Owner)
		}
		same(t, owners, []string{"fails", "panics", "hides"})
		same(t, values(t, collection, "text", store.Query{Sort: []string{store.FieldID}}), []string{"fine"})
		check(t, collection.Drop(t.Context()))
		apply(t, collection, rows...)
	})
}
