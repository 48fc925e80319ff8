package runner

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
	"github.com/boardlog/boardlog/projections/store"
)

// pair is the document that should be under an id, and the one that is. Either may be nil.
type pair struct {
	id          string
	want, found store.Document
}

// pairs joins two sequences of documents that are in id order.
func pairs(wanted, found iter.Seq2[store.Document, error]) iter.Seq2[pair, error] {
	return func(yield func(pair, error) bool) {
		next, stop := iter.Pull2(wanted)
		defer stop()
		want, err, _ := next()
		for document, foundErr := range found {
			if err = cmp.Or(err, foundErr); err != nil {
				break
			}
			both := pair{id: idOf(document), found: document}
			for ; want != nil && idOf(want) <= both.id; want, err, _ = next() {
				if idOf(want) == both.id {
					both.want = want
				} else if !yield(pair{id: idOf(want), want: want}, nil) {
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
			if !yield(pair{id: idOf(want), want: want}, nil) {
				return
			}
		}
		if err != nil {
			yield(pair{}, err)
		}
	}
}

// sameContent reports whether two documents differ at most in their guards and the order of fields.
func sameContent(a, b store.Document) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	for range changedFields("", asValue(a), asValue(b)) {
		return false
	}
	return true
}

// difference words a pair that is not the same.
func (p pair) difference(projection string) *boardlogv1.Difference {
	const fieldsNamed = 5
	owner, detail := p.want, "is missing"
	if p.want == nil {
		owner, detail = p.found, "should not be there"
	} else if p.found != nil {
		fields := slices.Collect(changedFields("", asValue(p.want), asValue(p.found)))
		if len(fields) > fieldsNamed {
			fields = append(fields[:fieldsNamed], fmt.Sprintf("and %d more", len(fields)-fieldsNamed))
		}
		detail = strings.Join(fields, "; ")
	}
	key, _ := owner.Lookup(store.FieldOwner).StringValueOK()
	return newDifference(boardlogv1.DifferenceKind_DIFFERENCE_KIND_DOCUMENT, eventlog.Key(key), projection, p.id, detail)
}

func newDifference(kind boardlogv1.DifferenceKind, key eventlog.Key, projection, id, detail string) *boardlogv1.Difference {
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
			is, should := show(found), show(want)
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

// fieldsOf returns the names in either of two documents or arrays, and each one's value in both.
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

func show(value bson.RawValue) string {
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
