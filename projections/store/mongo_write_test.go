package store_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/boardlog/boardlog/projections/store"
)

// manyRows returns rows with the ids 0 to count-1, each of which is its own owner.
func manyRows(t *testing.T, count int, sourceSeq uint64, document any) []store.Row {
	rows := make([]store.Row, count)
	for i := range rows {
		rows[i] = row(t, fmt.Sprint(i), fmt.Sprint(i), sourceSeq, document)
	}
	return rows
}

func idsWithText(t *testing.T, collection store.Collection, text string) []string {
	return values(t, collection, store.FieldID, store.Query{Where: []store.Condition{{Field: "text", Value: text}}})
}

// The batches mix new, newer, repeated, late, deleted and large documents. Their ids and texts look like expressions.
func TestBatchesLeaveTheSameBytesInBothStores(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	indexes := []store.Index{{"text"}, {"tags?", store.FieldID}}
	inMemory, inMongo := create(t, store.NewMemory(), indexes...), create(t, openMongo(t), indexes...)
	for round := range 12 {
		var rows []store.Row
		for _, id := range random.Perm(40 + 30*round)[:1+random.IntN(40+30*round)] {
			text, number := bson.E{Key: "text", Value: "$_guard"}, random.IntN(2)
			rows = append(rows, row(t, fmt.Sprint("$", id), "owner", uint64(round+random.IntN(6)), []any{
				nil,
				bson.D{text, {Key: "n", Value: int32(number)}},
				bson.D{text, {Key: "n", Value: float64(number)}},
				bson.D{{Key: "n", Value: nil}, text, {Key: "tags", Value: bson.A{"$$ROOT", number}}},
				bson.D{{Key: "n", Value: bson.D{{Key: "$abs", Value: number}, {Key: "a.b", Value: bson.D{}}}}},
				bson.D{text, {Key: "n", Value: strings.Repeat("x", number*20_000)}},
			}[random.IntN(6)]))
		}
		write := []func(store.Collection) ([]store.Rejection, error){
			func(c store.Collection) ([]store.Rejection, error) { return c.Apply(t.Context(), 1, rows) },
			func(c store.Collection) ([]store.Rejection, error) { return c.Fill(t.Context(), 1, rows) },
		}[round%2]
		var found [2][]string
		for i, collection := range []store.Collection{inMemory, inMongo} {
			rejections, err := write(collection)
			check(t, err)
			same(t, len(rejections), 0)
			for _, query := range []store.Query{
				all, {Where: []store.Condition{{Field: "tags", Value: "$$ROOT"}}, Sort: all.Sort, Hint: indexes[1]},
			} {
				documents, err := collection.Find(t.Context(), query)
				check(t, err)
				for _, document := range documents {
					found[i] = append(found[i], string(document))
				}
			}
		}
		same(t, found[1], found[0])
	}
}

func TestABatchTakesOneStatementForEachHundredDocuments(t *testing.T) {
	t.Parallel()
	opened, database := openMongoDatabase(t)
	things := create(t, opened)
	check(t, database.RunCommand(t.Context(), bson.M{"profile": 2}).Err())

	apply(t, things, manyRows(t, 300, 1, bson.M{"text": "new"})...)
	apply(t, things, manyRows(t, 350, 2, bson.M{"text": "changed"})...)
	updates, err := database.Collection("system.profile").CountDocuments(t.Context(), bson.M{"op": "update"})
	check(t, err)
	same(t, updates, int64(3))
	same(t, len(idsWithText(t, things, "changed")), 350)
}

func TestARejectedReplacementLeavesTheRestOfItsBatch(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		things := create(t, s, store.Index{"x", "y"})
		apply(t, things, manyRows(t, 20, 1, bson.M{"text": "old"})...)
		rows := manyRows(t, 20, 2, bson.M{"text": "new"})
		rows[12] = row(t, "12", "12", 2, bson.M{"x": bson.A{1, 2}, "y": bson.A{1, 2}})
		rejections, err := things.Apply(t.Context(), 1, rows)
		check(t, err)
		if len(rejections) != 1 || rejections[0].Owner != "12" {
			t.Fatalf("rejections: %v", rejections)
		}
		same(t, idsWithText(t, things, "old"), []string{"12"})
	})
}

func TestABatchOfAnEarlierTermIsRefused(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		things := create(t, s)
		check(t, things.Fence(t.Context(), 1))
		apply(t, things, manyRows(t, 20, 1, bson.M{"text": "kept"})...)
		for _, count := range []int{20, 30} {
			_, err := things.Apply(t.Context(), 0, manyRows(t, count, 2, bson.M{"text": "late"}))
			if !errors.Is(err, store.ErrFenced) {
				t.Fatalf("a batch of %d gave %v", count, err)
			}
		}
		same(t, idsWithText(t, things, "late"), []string{})
	})
}
