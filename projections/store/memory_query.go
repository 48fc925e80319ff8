package store

import (
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// maxSeeks limits the index seeks of one query. Several In conditions need one seek for each combination of their
// values.
const maxSeeks = 100_000

// indexPlan is how one index would answer a query. Without indexes, each page would take time in proportion to
// the whole collection: see BenchmarkMemoryPage.
type indexPlan struct {
	index *memoryIndex
	// starts are the key prefixes that the query's Equal and In conditions allow in the index's first fields.
	// next is the range that the query allows in the field after them.
	starts []string
	next   span
	// pinned counts those first fields, and ranged is true if next leaves anything out.
	pinned int
	ranged bool
	// inOrder is true if each start's entries come in the query's order. The first sortPinned
	// fields of the sort then have one value throughout.
	inOrder    bool
	sortPinned int
	// givesOrder is inOrder, for a query that asks for an order.
	givesOrder bool
}

// hit is a document that matches, and its key in the query's order.
type hit struct {
	sortKey  string
	document Document
}

func (t *table) find(query Query) ([]Document, Plan, error) {
	if err := query.check(); err != nil {
		return nil, Plan{}, err
	}
	t.mu.RLock()
	hits, plan, err := t.search(query)
	t.mu.RUnlock()

	slices.SortFunc(hits, func(a, b hit) int { return strings.Compare(a.sortKey, b.sortKey) })
	if query.Descending {
		slices.Reverse(hits)
	}
	if query.Limit > 0 {
		hits = hits[:min(len(hits), query.Limit)]
	}
	var documents []Document
	for _, hit := range hits {
		documents = append(documents, without(hit.document, query.Omit))
	}
	return documents, plan, err
}

// search returns hits that include the query's page, in any order.
func (t *table) search(query Query) ([]hit, Plan, error) {
	best, err := t.bestPlan(query)
	if best == nil {
		return nil, Plan{}, err
	}
	plan := Plan{SortedInMemory: !best.inOrder}
	if best.score() > 0 || len(query.Hint) > 0 {
		plan.Indexes = []Index{best.index.declared}
	}
	matches, wanted := matcherOf(query.Where), pastOf(query.After, query.Descending)
	seen := map[*storedRow]bool{}
	var hits []hit
	for _, start := range best.starts {
		found := 0
		best.index.scan(best.spanFrom(start, query), query.Descending, func(row *storedRow) bool {
			plan.KeysExamined++
			if row.deleted || seen[row] {
				return true
			}
			plan.DocumentsExamined++
			if !matches(row.document) {
				return true
			}
			seen[row] = true
			if sortKey := sortKeyOf(row.document, query.Sort); wanted.holds(sortKey) {
				hits = append(hits, hit{sortKey, row.document})
				found++
			}
			return !best.inOrder || query.Limit == 0 || found < query.Limit
		})
	}
	return hits, plan, nil
}

func (t *table) bestPlan(query Query) (*indexPlan, error) {
	where := flattened("", query.Where)
	var best *indexPlan
	for _, index := range t.indexes {
		otherHinted := len(query.Hint) > 0 && !slices.Equal(query.Hint.paths(), index.fields)
		if otherHinted || !index.declared.covers(query.Where) {
			continue
		}
		if plan := index.plan(where, query.Sort); best == nil || plan.score() > best.score() {
			best = plan
		}
	}
	if best == nil && len(t.rows) > 0 {
		return nil, fmt.Errorf("%w: there is no index on %v", ErrBadQuery, query.Hint)
	}
	return best, nil
}

func (x *memoryIndex) plan(where []Condition, sort []string) *indexPlan {
	r := &indexPlan{index: x, starts: []string{""}, next: span{"", afterAll}}
	single := map[string]bool{}
	for i, field := range x.fields {
		at := slices.IndexFunc(where, func(c Condition) bool { return c.Field == field && (c.Op == Equal || c.Op == In) })
		if at < 0 {
			break
		}
		keys := slices.Compact(slices.Sorted(slices.Values(pointsOf(where[at]))))
		if len(keys)*len(r.starts) > maxSeeks {
			break
		}
		r.starts, r.pinned, single[field] = product(r.starts, keys), i+1, !x.many[i]
	}
	rest := x.fields[r.pinned:]
	for _, condition := range where {
		// On an array, two conditions may be met by different elements, so only one may narrow.
		if allowed, ok := spanOf(condition); ok && len(rest) > 0 && condition.Field == rest[0] &&
			(!r.ranged || !x.many[r.pinned]) {
			r.next, r.ranged = r.next.within(allowed), true
		}
	}
	for r.sortPinned < len(sort) && single[sort[r.sortPinned]] {
		r.sortPinned++
	}
	unpinned := sort[r.sortPinned:]
	r.inOrder = len(unpinned) <= len(rest) && slices.Equal(unpinned, rest[:len(unpinned)])
	r.givesOrder = r.inOrder && len(sort) > 0
	return r
}

// score prefers a lookup by id, then more pinned fields, then a range, then the right order.
func (r *indexPlan) score() int {
	score := 4 * r.pinned
	if slices.Contains(r.index.fields[:r.pinned], FieldID) {
		score += 1000
	}
	if r.ranged {
		score += 2
	}
	if r.givesOrder {
		score++
	}
	return score
}

// spanFrom returns the entries to read under one start, leaving out those of earlier pages.
func (r *indexPlan) spanFrom(start string, query Query) span {
	allowed := span{start + r.next.low, start + r.next.high}
	if !r.inOrder || len(query.After) == 0 {
		return allowed
	}
	// All entries under this key prefix have the same values in the index's first fields. So one entry is enough to
	// tell whether the previous page ended under this prefix.
	endedHere := false
	r.index.scan(allowed, false, func(row *storedRow) bool {
		endedHere = sortKeyOf(row.document, query.Sort[:r.sortPinned]) == keyOfValues(query.After[:r.sortPinned])
		if !endedHere && !pastOf(query.After, query.Descending).holds(sortKeyOf(row.document, query.Sort)) {
			allowed = span{}
		}
		return false
	})
	if endedHere && r.sortPinned < len(query.Sort) {
		past := pastOf(query.After[r.sortPinned:], query.Descending)
		return allowed.within(span{start + past.low, start + past.high})
	}
	return allowed
}

// flattened returns conditions that hold wherever the given ones do, with no AnyElement.
func flattened(prefix string, conditions []Condition) []Condition {
	var flat []Condition
	for _, condition := range conditions {
		condition.Field = prefix + condition.Field
		if inner, ok := condition.Value.([]Condition); ok {
			flat = append(flat, flattened(condition.Field+".", inner)...)
		} else {
			flat = append(flat, condition)
		}
	}
	return flat
}

// pastOf returns the sort keys that come after some values.
func pastOf(after []any, descending bool) span {
	switch {
	case len(after) == 0:
		return span{"", afterAll}
	case descending:
		return span{"", keyOfValues(after)}
	default:
		return span{keyOfValues(after) + afterAll, afterAll}
	}
}

func keyOfValues(values []any) string {
	var run strings.Builder
	for _, value := range values {
		key, _ := keyOfValue(value)
		run.WriteString(key)
	}
	return run.String()
}

func sortKeyOf(document Document, sort []string) string {
	var sortKey strings.Builder
	for _, field := range sort {
		sortKey.WriteString(keysAt(document, field)[0])
	}
	return sortKey.String()
}

// without returns a copy of a document that lacks some top-level fields.
func without(document Document, omit []string) Document {
	if len(omit) == 0 {
		return slices.Clone(document)
	}
	elements, _ := document.Elements() // Stored rows are valid BSON, so this cannot fail.
	var kept [][]byte
	for _, element := range elements {
		if !slices.Contains(omit, element.Key()) {
			kept = append(kept, element)
		}
	}
	return bsoncore.BuildDocument(nil, kept...)
}
