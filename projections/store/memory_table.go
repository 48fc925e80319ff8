package store

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/btree"
)

// table is a collection in memory.
type table struct {
	mu     sync.RWMutex
	rows   map[string]*storedRow
	parked map[string]Parked
	fence  int64
	// indexes starts with the one on FieldID, and then ownerIndex.
	indexes []*memoryIndex
}

// storedRow is a document in a table. Indexes point to it, so a new version changes only the index entries
// that differ.
type storedRow struct {
	Row
}

// memoryIndex maps the keys of a document's fields, and then of its id, to the document.
type memoryIndex struct {
	// declared may mark fields as required, but the index holds every document anyway.
	declared Index
	fields   []string
	entries  btree.Map[string, *storedRow]
	// many marks the fields in which some document has had several values.
	many []bool
}

func newTable(indexes []Index) *table {
	t := &table{rows: map[string]*storedRow{}, parked: map[string]Parked{}}
	for _, index := range append([]Index{{FieldID}}, withOwnerIndex(indexes)...) {
		many := make([]bool, len(index))
		t.indexes = append(t.indexes, &memoryIndex{declared: index, fields: index.paths(), many: many})
	}
	return t
}

func (t *table) put(row Row) error {
	current := t.rows[row.id]
	if current == nil {
		current = &storedRow{}
	} else if current.sourceSeq > row.sourceSeq || bytes.Equal(current.document, row.document) {
		return nil
	}
	entries := make([][]string, len(t.indexes))
	for i, index := range t.indexes {
		var ok bool
		entries[i], ok = index.entriesOf(row)
		if !ok {
			return fmt.Errorf("document %q has arrays in two fields of one index", row.id)
		}
	}
	for i, index := range t.indexes {
		index.move(current, entries[i])
	}
	row.hidden = nil
	current.Row, t.rows[row.id] = row, current
	return nil
}

func (t *table) purge(owner string) {
	var owned []*storedRow
	start := stringKey(owner)
	t.indexes[1].scan(span{start, start + afterAll}, false, func(row *storedRow) bool {
		owned = append(owned, row)
		return true
	})
	for _, row := range owned {
		for _, index := range t.indexes {
			index.move(row, nil)
		}
		delete(t.rows, row.id)
	}
}

// entriesOf returns a row's index entries in order. Like MongoDB, it refuses a row in which two of the indexed
// fields are arrays.
func (x *memoryIndex) entriesOf(row Row) ([]string, bool) {
	if row.document == nil {
		return nil, true
	}
	entries, array := []string{""}, ""
	for i, field := range x.fields {
		keys := keysAt(row.document, field)
		if len(keys) > 1 {
			root, _, _ := strings.Cut(field, ".")
			if array != "" && array != root {
				return nil, false
			}
			array, x.many[i] = root, true
		}
		entries = product(entries, keys)
	}
	if x.fields[len(x.fields)-1] != FieldID {
		entries = product(entries, []string{stringKey(row.id)})
	}
	slices.Sort(entries)
	return slices.Compact(entries), true
}

// move replaces a row's present index entries with new ones.
func (x *memoryIndex) move(row *storedRow, entries []string) {
	old, _ := x.entriesOf(row.Row)
	for _, entry := range old {
		if _, kept := slices.BinarySearch(entries, entry); !kept {
			x.entries.Delete(entry)
		}
	}
	for _, entry := range entries {
		if _, there := slices.BinarySearch(old, entry); !there {
			x.entries.Set(entry, row)
		}
	}
}

// scan visits the entries in a span until visit returns false.
func (x *memoryIndex) scan(within span, backward bool, visit func(*storedRow) bool) {
	if backward {
		x.entries.Descend(within.high, func(entry string, row *storedRow) bool {
			return entry == within.high || entry >= within.low && visit(row)
		})
		return
	}
	x.entries.Ascend(within.low, func(entry string, row *storedRow) bool { return entry < within.high && visit(row) })
}

// product returns each of starts followed by each of keys.
func product(starts, keys []string) []string {
	joined := make([]string, 0, len(starts)*len(keys))
	for _, start := range starts {
		for _, key := range keys {
			joined = append(joined, start+key)
		}
	}
	return joined
}
