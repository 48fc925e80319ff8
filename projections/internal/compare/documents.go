// Package compare finds and describes the differences between the documents that a collection
// should hold and those that it does. It never writes.
package compare

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/internal/scan"
	"github.com/boardlog/boardlog/projections/store"
)

// MaxPerReport bounds the differences in one message to a client.
const MaxPerReport = 200

// Pair holds the expected and the actual document for one id. Either may be nil.
type Pair struct {
	ID          string
	Want, Found store.Document
}

// Pairs joins two sequences of documents by id. Both must be in id order.
func Pairs(wanted, found iter.Seq2[store.Document, error]) iter.Seq2[Pair, error] {
	return func(yield func(Pair, error) bool) {
		next, stop := iter.Pull2(wanted)
		defer stop()
		want, err, _ := next()
		for document, foundErr := range found {
			err = cmp.Or(err, foundErr)
			if err != nil {
				break
			}
			both := Pair{ID: scan.ID(document), Found: document}
			for ; want != nil && scan.ID(want) <= both.ID; want, err, _ = next() {
				if scan.ID(want) == both.ID {
					both.Want = want
				} else if !yield(Pair{ID: scan.ID(want), Want: want}, nil) {
					return
				}
			}
			if err != nil {
				break
			}
			if !yield(both, nil) {
				return
			}
		}
		for ; want != nil && err == nil; want, err, _ = next() {
			if !yield(Pair{ID: scan.ID(want), Want: want}, nil) {
				return
			}
		}
		if err != nil {
			yield(Pair{}, err)
		}
	}
}

// SameContent reports whether two documents are equal, apart from store.FieldGuard and the order of their fields.
func SameContent(a, b store.Document) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	for range changedFields("", asValue(a), asValue(b)) {
		return false
	}
	return true
}

// Same reports whether the two documents have the same content.
func (p Pair) Same() bool { return SameContent(p.Want, p.Found) }

// Difference describes a pair whose documents differ.
func (p Pair) Difference(projection string) *boardlogv1.Difference {
	const fieldsNamed = 5
	owner, detail := p.Want, "is missing"
	if p.Want == nil {
		owner, detail = p.Found, "should not be there"
	} else if p.Found != nil {
		fields := slices.Collect(changedFields("", asValue(p.Want), asValue(p.Found)))
		if len(fields) > fieldsNamed {
			fields = append(fields[:fieldsNamed], fmt.Sprintf("and %d more", len(fields)-fieldsNamed))
		}
		detail = strings.Join(fields, "; ")
	}
	key, _ := owner.Lookup(store.FieldOwner).StringValueOK()
	return NewDifference(boardlogv1.DifferenceKind_DIFFERENCE_KIND_DOCUMENT, eventlog.Key(key), projection, p.ID, detail)
}

// NewDifference returns the message for a difference. It accepts text that is not valid UTF-8.
func NewDifference(kind boardlogv1.DifferenceKind, key eventlog.Key, projection, id, detail string) *boardlogv1.Difference {
	valid := func(text string) string { return strings.ToValidUTF8(text, "?") }
	return &boardlogv1.Difference{
		Kind: kind, BoardId: valid(key.BoardID()), WorkspaceId: valid(key.WorkspaceID()),
		Projection: projection, Id: valid(id), Detail: valid(detail),
	}
}

func asValue(document store.Document) bson.RawValue {
	return bson.RawValue{Type: bson.TypeEmbeddedDocument, Value: document}
}

// changedFields yields a phrase for each innermost field that differs.
func changedFields(path string, want, found bson.RawValue) iter.Seq[string] {
	return func(yield func(string) bool) {
		if want.Type == found.Type && bytes.Equal(want.Value, found.Value) || path == store.FieldGuard {
			return
		}
		if want.Type != found.Type || want.Type != bson.TypeEmbeddedDocument && want.Type != bson.TypeArray {
			is, should := Show(found), Show(want)
			if is == should && want.Type != found.Type {
				is, should = is+" ("+found.Type.String()+")", should+" ("+want.Type.String()+")"
			}
			if is == should {
				yield(path + " differs")
			} else {
				yield(fmt.Sprintf("%s is %s, should be %s", path, is, should))
			}
			return
		}
		names, values := fieldsOf(want.Value, found.Value)
		for _, name := range names {
			for phrase := range changedFields(strings.TrimPrefix(path+"."+name, "."), values[name][0], values[name][1]) {
				if !yield(phrase) {
					return
				}
			}
		}
	}
}

// fieldsOf returns the field names of two documents or arrays. For each name, it gives the value in a and in b.
func fieldsOf(a, b bson.Raw) (names []string, values map[string][2]bson.RawValue) {
	values = map[string][2]bson.RawValue{}
	for side, document := range []bson.Raw{a, b} {
		elements, _ := document.Elements() // A store returns only well-formed documents.
		for _, element := range elements {
			both, seen := values[element.Key()]
			if !seen {
				names = append(names, element.Key())
			}
			both[side] = element.Value()
			values[element.Key()] = both
		}
	}
	return names, values
}

// Show formats a value briefly, for people.
func Show(value bson.RawValue) string {
	switch value.Type {
	case 0:
		return "absent"
	case bson.TypeString:
		return fmt.Sprintf("%.60q", value.StringValue())
	case bson.TypeInt32, bson.TypeInt64:
		return strconv.FormatInt(value.AsInt64(), 10)
	case bson.TypeDouble:
		return strconv.FormatFloat(value.Double(), 'g', -1, 64)
	case bson.TypeDateTime:
		return value.Time().UTC().Format(time.RFC3339Nano)
	case bson.TypeBinary:
		_, data := value.Binary()
		return fmt.Sprintf("%d bytes", len(data))
	}
	return fmt.Sprintf("%.60s", value.String())
}
