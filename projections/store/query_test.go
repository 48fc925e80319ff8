package store_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/boardlog/boardlog/projections/store"
)

func is(field string, op store.Op, value any) store.Condition {
	return store.Condition{Field: field, Op: op, Value: value}
}

func TestConditions(t *testing.T) {
	noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	eachStore(t, func(t *testing.T, s store.Store) {
		things := create(t, s, store.Index{"text"}, store.Index{"n"}, store.Index{"tags"}, store.Index{"parts.id", "parts.n"})
		apply(t, things,
			row(t, "a", "o", 1, bson.M{
				"text": "a.c", "n": -1.5, "at": noon, "done": true, "tags": bson.A{"a", "z"},
				"parts": bson.A{bson.M{"id": "x", "n": 1}, bson.M{"id": "y", "n": 2}},
			}),
			row(t, "b", "o", 1, bson.M{
				"text": "abc", "n": 2, "at": noon.Add(time.Hour), "done": false, "tags": bson.A{"m"},
				"parts": bson.A{bson.M{"id": "x", "n": 2}}, "list": bson.M{"id": "l"},
			}),
			row(t, "c", "o", 1, bson.M{"text": "日本\x00語\n", "n": int64(1<<60 + 1), "tags": bson.A{}}),
			row(t, "d", "o", 1, bson.M{"text": "$ne", "n": "2"}),
			row(t, "e", "o", 1, nil),
		)
		for _, test := range []struct {
			want  string
			where []store.Condition
		}{
			{"abcd", nil},
			{"d", []store.Condition{is("text", store.Equal, "$ne")}},
			{"b", []store.Condition{is("n", store.Equal, 2.0)}},
			{"b", []store.Condition{is("done", store.Equal, false)}},
			{"cd", []store.Condition{is("at", store.Equal, nil)}},
			{"d", []store.Condition{is("tags", store.Equal, nil)}},
			{"acd", []store.Condition{is("list.id", store.Equal, nil)}},
			{"ab", []store.Condition{is("tags", store.In, []string{"a", "z", "m"})}},
			{"", []store.Condition{is("tags", store.In, []string(nil))}},
			{"bc", []store.Condition{is("n", store.AtLeast, int64(2))}},
			{"c", []store.Condition{is("n", store.Above, int64(1<<60))}},
			{"a", []store.Condition{is("n", store.Below, int64(0))}},
			{"a", []store.Condition{is("at", store.AtMost, noon)}},
			{"ab", []store.Condition{is("tags", store.Above, "b"), is("tags", store.Below, "y")}},
			{"a", []store.Condition{is("text", store.HasPrefix, "a.")}},
			{"c", []store.Condition{is("text", store.HasPrefix, "日本\x00")}},
			{"c", []store.Condition{is("text", store.Contains, "\x00語\n")}},
			{"", []store.Condition{is("text", store.Contains, ".*")}},
			{"ab", []store.Condition{is("parts.id", store.Equal, "x"), is("parts.n", store.Equal, int64(2))}},
			{
				"b", []store.Condition{
					is("parts", store.AnyElement, []store.Condition{is("id", store.Equal, "x"), is("n", store.Above, 1.5)}),
				},
			},
		} {
			got := ""
			for _, id := range values(t, things, store.FieldID, store.Query{Where: test.where, Sort: all.Sort}) {
				got += id
			}
			if got != test.want {
				t.Errorf("%v finds %q, want %q", test.where, got, test.want)
			}
		}
	})
}

func TestMalformedQueriesAreRefused(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		for _, query := range []store.Query{
			{Where: []store.Condition{is("text", store.Equal, bson.M{"$ne": ""})}},
			{Where: []store.Condition{is("$where", store.Equal, "1")}},
			{Where: []store.Condition{is("text", store.In, "a")}},
			{Where: []store.Condition{is("text", store.Above, nil)}},
			{Where: []store.Condition{is("text", store.AnyElement, []store.Condition{is("a", 99, "")})}},
			{Sort: []string{"a", "b"}, After: []any{"a"}},
			{Sort: []string{"a"}, After: []any{bson.M{}}},
			{Limit: -1},
		} {
			if _, err := s.Collection("things").Find(t.Context(), query); !errors.Is(err, store.ErrBadQuery) {
				t.Errorf("%+v gave %v", query, err)
			}
		}
	})
}

var (
	byRank = store.Index{"board", "list", "rank", store.FieldID}
	byTag  = store.Index{"tags", "board", "rank", store.FieldID}
)

// fillCards stores 3,000 documents on three boards, with many ties.
func fillCards(t *testing.T, s store.Store) store.Collection {
	things := create(t, s, byRank, byTag)
	random := rand.New(rand.NewPCG(1, 2))
	var rows []store.Row
	for i := range 3000 {
		rows = append(rows, row(t, fmt.Sprint(i), "o", 1, bson.M{
			"board": fmt.Sprint("b", random.IntN(3)), "list": fmt.Sprint("l", random.IntN(2)), "rank": random.IntN(40),
			"tags": bson.A{fmt.Sprint("t", random.IntN(9)), fmt.Sprint("t", random.IntN(9))},
		}))
	}
	_, err := things.Fill(t.Context(), 1, rows)
	check(t, err)
	return things
}

func after(t *testing.T, document store.Document, sort []string) []any {
	var fields bson.M
	check(t, bson.Unmarshal(document, &fields))
	var values []any
	for _, field := range sort {
		if n, ok := fields[field].(int32); ok {
			fields[field] = int64(n)
		}
		values = append(values, fields[field])
	}
	return values
}

func TestPagesOfRandomQueriesAgreeWithMongoDB(t *testing.T) {
	t.Parallel()
	memory, mongo := fillCards(t, store.NewMemory()), fillCards(t, openMongo(t))
	conditions := []store.Condition{
		is("board", store.Equal, "b1"), is("board", store.In, []string{"b2", "b0", "b1"}), is("list", store.Equal, "l0"),
		is("list", store.HasPrefix, "l"), is("tags", store.Equal, "t1"), is("tags", store.In, []string{"t2", "t3"}),
		is("tags", store.AtLeast, "t7"), is("rank", store.Above, int64(30)), is("rank", store.AtMost, int64(35)),
	}
	sorts := [][]string{byRank, byRank[1:], byRank[2:], byRank[3:], byTag[1:]}
	random := rand.New(rand.NewPCG(3, 4))
	for range 24 {
		query := store.Query{
			Sort: sorts[random.IntN(len(sorts))], Descending: random.IntN(2) == 0,
			Hint: []store.Index{nil, byRank, byTag}[random.IntN(3)],
		}
		for _, i := range random.Perm(len(conditions))[:2+random.IntN(3)] {
			query.Where = append(query.Where, conditions[i])
		}
		want := values(t, mongo, store.FieldID, query)
		query.Limit = 1 + len(want)/4
		for name, things := range map[string]store.Collection{"memory": memory, "mongo": mongo} {
			got, page := []string{}, query
			for len(got) <= len(want) {
				documents, err := things.Find(t.Context(), page)
				check(t, err)
				if len(documents) == 0 {
					break
				}
				for _, document := range documents {
					got = append(got, document.Lookup(store.FieldID).StringValue())
				}
				page.After = after(t, documents[len(documents)-1], page.Sort)
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%s: the pages of %+v hold %d documents, not in the order of MongoDB's %d", name, query,
					len(got), len(want))
			}
		}
	}
}

func TestAPageReadsLittleMoreThanItself(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		things := fillCards(t, s)
		board, boards := is("board", store.Equal, "b1"), is("board", store.In, []string{"b0", "b1"})
		for _, query := range []store.Query{
			{Where: []store.Condition{board}, Sort: byRank[1:], Hint: byRank},
			{Where: []store.Condition{board}, Sort: byRank[1:], After: []any{"l0", int64(30), "5"}, Hint: byRank},
			{Where: []store.Condition{board}, Sort: byRank[1:], After: []any{"l1", int64(10), "5"}, Descending: true},
			{Where: []store.Condition{boards}, Sort: byRank, After: []any{"b1", "l0", int64(30), "5"}, Hint: byRank},
			{
				Where: []store.Condition{boards, is("tags", store.Equal, "t1")}, Sort: byTag[2:],
				After: []any{int64(20), "5"}, Hint: byTag,
			},
		} {
			query.Limit = 10
			plan, err := things.Explain(t.Context(), query)
			check(t, err)
			if len(plan.Indexes) == 0 || plan.SortedInMemory || plan.KeysExamined > 30 || plan.DocumentsExamined < 10 {
				t.Errorf("%+v: %+v", query, plan)
			}
		}
		plan, err := things.Explain(t.Context(), store.Query{
			Where: []store.Condition{is("rank", store.Equal, int64(1))}, Sort: []string{"list", "rank"},
		})
		check(t, err)
		if len(plan.Indexes) > 0 || !plan.SortedInMemory || plan.DocumentsExamined < 3000 {
			t.Errorf("a query that no index fits: %+v", plan)
		}
	})
}
