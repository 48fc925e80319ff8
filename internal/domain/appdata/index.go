package appdata

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// An index key is a hash of a namespace and a path, then a letter for the kind of value, then the value in a form that
// sorts as the values do. So users' field names never reach the database as names, and no key is long. Different
// values can have the same key: the index only narrows a search, and Matches decides.
//
// The keys are stored in the cards' documents, so any change here needs a new version of that projection.

const (
	// indexedRunes is how much of a string the index sorts by.
	indexedRunes = 48
	// afterKinds sorts after every kind's letter, and after every hash.
	afterKinds = "~"
)

// IndexKeys returns the keys under which a record is found. Some may be repeated.
func IndexKeys(namespace, key string, value *structpb.Value) []string {
	root := hashOf(namespace)
	keys := []string{recordKey(namespace, ""), recordKey(namespace, key)}
	sortKey(value, root, func(place, sorted string) { keys = append(keys, place+sorted) })
	return keys
}

// IndexRange returns the lowest and the highest key that a record which matches a filter can be found under. They are
// equal if the filter is no range.
func IndexRange(filter *boardlogv1.DataFilter) (low, high string) {
	place := hashOf(filter.GetNamespace())
	for _, name := range parsePath(filter.GetPath()).names {
		place = placeBelow(place, name)
	}
	bounds := boundsOf(filter)
	switch {
	case filter.GetEquals() != nil:
		key := place + sortKey(filter.GetEquals(), "", nil)
		return key, key
	case len(bounds) == 0 && filter.GetPath() != "":
		return place, place + afterKinds
	case len(bounds) == 0:
		key := recordKey(filter.GetNamespace(), filter.GetKey())
		return key, key
	}
	kind := sortKey(bounds[0].value, "", nil)[0]
	low, high = string(kind), string(kind+1)
	for _, b := range bounds {
		first := sortKey(b.value, "", nil)
		last := first
		if start, long := indexedStart(b.value.GetStringValue()); long {
			first, last = string(kind)+start, string(kind)+start+afterKinds
		}
		if b.side > 0 {
			low = max(low, first)
		} else {
			high = min(high, last)
		}
	}
	return place + low, place + high
}

// recordKey finds the record with a key, or any record of the namespace if the key is empty.
func recordKey(namespace, key string) string { return hashOf(namespace + "/" + key) }

// placeBelow returns the hash for a field of the object at a place. A name with dots gives the same hash as the same
// names nested, since a dotted path finds both.
func placeBelow(place, name string) string {
	for part := range strings.SplitSeq(name, ".") {
		place = hashOf(place + part)
	}
	return place
}

// sortKey returns a value's form in an index key. Unless found is nil, it calls found for the value at place and for
// each part of it. An array's elements have the place of the array.
func sortKey(value *structpb.Value, place string, found func(place, sorted string)) string {
	var sorted string
	switch kind := value.GetKind().(type) {
	case *structpb.Value_BoolValue:
		sorted = fmt.Sprint("b", kind.BoolValue)
	case *structpb.Value_NumberValue:
		bits := math.Float64bits(math.Abs(kind.NumberValue)) | 1<<63
		if kind.NumberValue < 0 {
			bits = ^bits
		}
		sorted = fmt.Sprintf("n%016x", bits)
	case *structpb.Value_StringValue:
		start, long := indexedStart(kind.StringValue)
		sorted = "s" + start
		if long {
			sorted += hashOf(kind.StringValue)
		}
	case *structpb.Value_ListValue:
		var parts []string
		for _, element := range kind.ListValue.GetValues() {
			parts = append(parts, sortKey(element, place, found))
		}
		sorted = "a" + hashOf(strings.Join(parts, ","))
	case *structpb.Value_StructValue:
		var parts []string
		fields := kind.StructValue.GetFields()
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			parts = append(parts, name, sortKey(fields[name], placeBelow(place, name), found))
		}
		sorted = "p" + hashOf(strings.Join(parts, ","))
	default:
		sorted = "z"
	}
	if found != nil {
		found(place, sorted)
	}
	return sorted
}

// indexedStart returns the part of a string that the index sorts by. long is true if another string could have the
// same part.
func indexedStart(text string) (start string, long bool) {
	runes := 0
	for i := range text {
		if runes == indexedRunes {
			return text[:i], true
		}
		runes++
	}
	return text, runes == indexedRunes
}

func hashOf(text string) string {
	digest := sha256.Sum256([]byte(text))
	return hex.EncodeToString(digest[:8])
}
