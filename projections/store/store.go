// Package store keeps the documents of projections, in MongoDB or in memory, behind one narrow
// interface. Both pass one contract suite.
//
// Each document records the board seq that it was made from: its source seq. A write never replaces a document
// with a higher one, so writes may be repeated and may arrive late.
package store

import "go.mongodb.org/mongo-driver/v2/bson"

// The fields that every document has besides its own. Projectors must not write them.
const (
	// FieldID holds Write.ID.
	FieldID = "_id"
	// FieldOwner holds the board or workspace that a document came from, for purges.
	FieldOwner = "_owner"
	// FieldGuard holds the source seq: the seq of the state that a document was rendered from.
	FieldGuard = "_guard"
	// fieldDeleted marks a tombstone.
	fieldDeleted = "_deleted"
)

// fieldUnlisted is a field that a projector may set to true, to leave a document out of the view for outside readers.
const fieldUnlisted = "_unlisted"

// Write replaces one document whole, unless what is stored comes from a later state.
type Write struct {
	// ID is unique within the projection.
	ID string
	// Document is an Update, or anything that bson.Marshal accepts. Nil leaves a tombstone, which
	// no query finds. Fields whose names start with "_" are left out of the view for outside readers.
	Document any
}

// Index is an ordered list of fields, as dotted paths, all ascending. A query that sorts the
// other way reads it backward. At most one of the fields may pass through an array.
//
// Put "?" after a field that few documents have, as in "due?". MongoDB then leaves the other documents out of the
// index, which saves time and space. A query can use such an index only if it compares that field with a value.
type Index []string

// Op is how a Condition compares.
type Op int

// The comparisons. On a path through an array, each holds if any element satisfies it.
const (
	// Equal compares with one value. Nil matches a missing field.
	Equal Op = iota
	// In compares with each value of a []string.
	In
	// AtLeast, Above, AtMost and Below match only values of the same type.
	AtLeast
	Above
	AtMost
	Below
	// HasPrefix matches strings that start with the given text.
	HasPrefix
	// Contains matches strings that hold the given text.
	Contains
	// AnyElement matches an array with one element that satisfies all of a []Condition.
	AnyElement
)

// Condition tests one field. Its Value is a string, bool, int64, float64 or time.Time, unless
// the Op says otherwise, and is always data, never query syntax.
type Condition struct {
	Field string
	Op    Op
	Value any
}

// Query selects a page of documents.
type Query struct {
	// Where lists conditions that must all hold.
	Where []Condition
	// Sort lists fields that every document has, and that together are unique.
	Sort       []string
	Descending bool
	// After holds a value for each Sort field; only documents past it are returned.
	After []any
	Limit int
	// MaxBytes, unless zero, ends the page with the document that takes it to that size.
	MaxBytes int
	// Omit lists top-level fields to leave out of the results.
	Omit []string
	// Hint names the index to use, if the projection has several that fit.
	Hint Index
}

// Cut returns the documents that fit on one page. If the page is full, more documents may follow.
func (q Query) Cut(documents []Document) (page []Document, full bool) {
	bytes := 0
	for i, document := range documents {
		bytes += len(document)
		if i+1 == q.Limit || q.MaxBytes > 0 && bytes >= q.MaxBytes {
			return documents[:i+1], true
		}
	}
	return documents, false
}

// Document is a stored document. Decode it with bson.Unmarshal.
type Document = bson.Raw
