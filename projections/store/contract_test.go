package store_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/projections/store"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func openMongo(t *testing.T) store.Store {
	uri, database := testenv.Mongo(t)
	opened, err := store.OpenMongo(t.Context(), uri, database)
	check(t, err)
	t.Cleanup(func() { check(t, opened.Close()) })
	return opened
}

// eachStore runs one part of the contract on both stores.
func eachStore(t *testing.T, test func(*testing.T, store.Store)) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) { test(t, store.NewMemory()) })
	t.Run("mongo", func(t *testing.T) { test(t, openMongo(t)) })
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same(t testing.TB, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

func create(t testing.TB, s store.Store, indexes ...store.Index) store.Collection {
	t.Helper()
	collection := s.Collection("things")
	check(t, collection.Create(t.Context(), indexes))
	return collection
}

func row(t testing.TB, id, owner string, sourceSeq uint64, document any) store.Row {
	t.Helper()
	made, err := store.NewRow(store.Write{ID: id, Document: document}, owner, sourceSeq)
	check(t, err)
	return made
}

func apply(t testing.TB, collection store.Collection, rows ...store.Row) {
	t.Helper()
	rejections, err := collection.Apply(t.Context(), 1, rows)
	check(t, err)
	same(t, len(rejections), 0)
}

// values returns one text field of what a query finds.
func values(t *testing.T, collection store.Collection, field string, query store.Query) []string {
	t.Helper()
	documents, err := collection.Find(t.Context(), query)
	check(t, err)
	found := []string{}
	for _, document := range documents {
		found = append(found, document.Lookup(field).StringValue())
	}
	return found
}

var all = store.Query{Sort: []string{store.FieldID}}

func TestGuardsOrderWrites(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		things := create(t, s, store.Index{"text"})
		for name, write := range map[string]func(rows ...store.Row) ([]store.Rejection, error){
			"apply": func(rows ...store.Row) ([]store.Rejection, error) { return things.Apply(t.Context(), 1, rows) },
			"fill":  func(rows ...store.Row) ([]store.Rejection, error) { return things.Fill(t.Context(), 1, rows) },
		} {
			for _, step := range []struct {
				sourceSeq uint64
				document  any
				want      []string
			}{
				{5, bson.M{"text": "first"}, []string{"first"}},
				{5, bson.M{"text": "first"}, []string{"first"}},
				{4, bson.M{"text": "late"}, []string{"first"}},
				{4, nil, []string{"first"}},
				{6, bson.M{"text": "second"}, []string{"second"}},
				{7, nil, []string{}},
				{6, bson.M{"text": "risen"}, []string{}},
				{8, bson.M{"text": "restored"}, []string{"restored"}},
			} {
				rejections, err := write(row(t, name, name, step.sourceSeq, step.document))
				check(t, err)
				same(t, len(rejections), 0)
				owned := []store.Condition{{Field: store.FieldOwner, Value: name}}
				same(t, values(t, things, "text", store.Query{Where: owned, Hint: store.Index{"text"}}), step.want)
			}
		}
	})
}

func TestDocumentsComeBackWholeLessWhatIsOmitted(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		things := create(t, s)
		apply(t, things, row(t, "a", "board.b", 2, bson.M{"gone": 1}))
		apply(t, things, row(t, "a", "board.b", 3, bson.D{{Key: "text", Value: "$set"}, {Key: "_words", Value: bson.A{"x"}}}))
		found, err := things.Find(t.Context(), store.Query{Omit: []string{"_words"}})
		check(t, err)
		same(t, len(found), 1)
		same(t, found[0].String(), `{"_id": "a","text": "$set","_owner": "board.b","_guard": {"$numberLong":"3"}}`)
	})
}

func TestPurgeAndFence(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		things := create(t, s, store.Index{"text"})
		secret := bson.M{"text": "secret"}
		apply(t, things, row(t, "a1", "a", 1, secret), row(t, "a2", "a", 9, nil), row(t, "ab1", "ab", 1, bson.M{"text": "kept"}))
		check(t, things.Fence(t.Context(), 2))
		check(t, things.Purge(t.Context(), "a"))

		late := []store.Row{row(t, "a1", "a", 1, secret), row(t, "a3", "a", 2, secret)}
		_, applyErr := things.Apply(t.Context(), 1, late)
		_, fillErr := things.Fill(t.Context(), 1, late)
		if !errors.Is(applyErr, store.ErrFenced) || !errors.Is(fillErr, store.ErrFenced) {
			t.Fatalf("writes of an earlier term gave %v and %v", applyErr, fillErr)
		}
		same(t, values(t, things, "text", store.Query{Sort: []string{"text"}}), []string{"kept"})

		_, err := things.Apply(t.Context(), 2, []store.Row{row(t, "a2", "c", 1, secret), row(t, "ab1", "ab", 2, nil)})
		check(t, err)
		same(t, values(t, things, store.FieldID, all), []string{"a2"})
	})
}

func TestAWriteDoesNotMendADroppedCollection(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		intact := func() bool {
			intact, err := s.Collection("things").Intact(t.Context())
			check(t, err)
			return intact
		}
		same(t, intact(), false)
		things := create(t, s)
		same(t, intact(), true)
		check(t, things.Drop(t.Context()))
		check(t, things.Fence(t.Context(), 1))
		apply(t, things, row(t, "a", "a", 1, bson.M{}))
		same(t, intact(), false)
	})
}

func TestCheckpointsChangeOnlyFromTheirRevision(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		state := func(n int) store.Document {
			document, err := bson.Marshal(bson.M{"n": n})
			check(t, err)
			return document
		}
		conflicts := func(old store.Checkpoint, state store.Document) {
			t.Helper()
			if _, err := s.Swap(t.Context(), old, state); !errors.Is(err, store.ErrConflict) {
				t.Fatalf("got %v, want a conflict", err)
			}
		}
		hasAny := func(want bool) {
			t.Helper()
			got, err := s.HasCheckpoints(t.Context())
			check(t, err)
			same(t, got, want)
		}
		hasAny(false)
		missing, err := s.Checkpoint(t.Context(), "c")
		check(t, err)
		same(t, missing, store.Checkpoint{ID: "c"})
		first, err := s.Swap(t.Context(), missing, state(1))
		check(t, err)
		hasAny(true)
		conflicts(missing, state(9))
		second, err := s.Swap(t.Context(), first, state(2))
		check(t, err)
		conflicts(first, state(9))
		conflicts(first, nil)
		stored, err := s.Checkpoint(t.Context(), "c")
		check(t, err)
		same(t, stored, store.Checkpoint{ID: "c", Revision: second.Revision, State: state(2)})

		_, err = s.Swap(t.Context(), second, nil)
		check(t, err)
		conflicts(second, state(3))
		stored, err = s.Checkpoint(t.Context(), "c")
		check(t, err)
		same(t, stored, missing)
	})
}

func TestParkedNotesAreNotDocuments(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		things := create(t, s)
		apply(t, things, row(t, "a", "a", 1, bson.M{}))
		a, b := store.Parked{Owner: "a", Seq: 3, Cause: "x"}, store.Parked{Owner: "b", Seq: 4, Reason: "r"}
		for _, note := range []store.Parked{b, {Owner: "a"}, a} {
			check(t, things.Park(t.Context(), note))
		}
		parked := func(owners []string, limit int) []store.Parked {
			notes, err := things.Parked(t.Context(), owners, limit)
			check(t, err)
			return notes
		}
		same(t, values(t, things, store.FieldID, all), []string{"a"})
		check(t, things.Purge(t.Context(), "a"))
		same(t, parked(nil, 9), []store.Parked{a, b})
		same(t, parked(nil, 1), []store.Parked{a})
		same(t, parked([]string{"c", "b"}, 9), []store.Parked{b})
		check(t, things.Unpark(t.Context(), "a"))
		same(t, parked(nil, 9), []store.Parked{b})
	})
}

func TestCollectionsAndViewsAreListed(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		for _, name := range []string{"a.2", "a.1", "ab1"} {
			check(t, s.Collection(name).Create(t.Context(), nil))
		}
		for _, collection := range []string{"", "a.1", "a.2"} {
			if collection != "" {
				check(t, s.Publish(t.Context(), "a.view", collection, nil))
			}
			published, err := s.Published(t.Context(), "a.view")
			check(t, err)
			same(t, published, collection)
		}
		names, err := s.Collections(t.Context(), "a.")
		check(t, err)
		same(t, names, []string{"a.1", "a.2"})
	})
}

func TestARejectedRowLeavesTheOthers(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		things := create(t, s, store.Index{"x", "y"})
		rejections, err := things.Fill(t.Context(), 1, []store.Row{
			row(t, "bad", "a", 1, bson.M{"x": bson.A{1, 2}, "y": bson.A{1, 2}}),
			row(t, "good", "b", 1, bson.M{"x": bson.A{1, 2}}),
		})
		check(t, err)
		if len(rejections) != 1 || rejections[0].Owner != "a" || !strings.Contains(rejections[0].Err.Error(), "arrays") {
			t.Fatalf("rejections: %v", rejections)
		}
		same(t, values(t, things, store.FieldID, all), []string{"good"})
	})
}

func TestNewRowRefusesWhatNoStoreCanHold(t *testing.T) {
	for cause, write := range map[string]store.Write{
		"no id":                {Document: bson.M{}},
		"belongs to the store": {ID: "a", Document: bson.M{store.FieldGuard: 1}},
		"cannot be queried":    {ID: "a", Document: bson.M{"$set": 1}},
		"MongoDB holds":        {ID: "a", Document: bson.M{"text": strings.Repeat("x", 16<<20)}},
		"chan":                 {ID: "a", Document: bson.M{"c": make(chan int)}},
	} {
		if _, err := store.NewRow(write, "a", 1); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
	hidden := row(t, "a", "a", 1, bson.M{"_words": 1, "text": 2}).Hidden()
	same(t, hidden, []string{"_words"})
}

func TestOpenMongoNamesABadSetting(t *testing.T) {
	for cause, settings := range map[string][2]string{
		"URI":      {"localhost", "boardlog"},
		"database": {"mongodb://127.0.0.1:1", "board.log"},
	} {
		if _, err := store.OpenMongo(t.Context(), settings[0], settings[1]); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error about the %s", err, cause)
		}
	}
}
