package store

import (
	"encoding/binary"
	"math"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// A key is an encoded value. Keys sort bytewise in the order that MongoDB sorts the values, also when several
// are concatenated. The first byte of a key is its kind.
const (
	kindNull   = "\x01"
	kindNumber = "\x02"
	kindString = "\x03"
	kindOther  = "\x04"
	kindBool   = "\x05"
	kindTime   = "\x06"
	// A prefix followed by afterAll sorts after every key that starts with that prefix.
	afterAll = "\xff"
)

// keyOfValue encodes a value of a Condition, and reports whether its type is allowed.
func keyOfValue(value any) (string, bool) {
	switch value := value.(type) {
	case nil:
		return kindNull, true
	case string:
		return stringKey(value), true
	case bool:
		return boolKey(value), true
	case int:
		return integerKey(int64(value)), true
	case int64:
		return integerKey(value), true
	case float64:
		return numberKey(value, 0), true
	case time.Time:
		return timeKey(value.UnixMilli()), true
	}
	return "", false
}

func keyOfStored(value bson.RawValue) string {
	switch value.Type {
	case 0, bson.TypeNull:
		return kindNull
	case bson.TypeString:
		return stringKey(value.StringValue())
	case bson.TypeBoolean:
		return boolKey(value.Boolean())
	case bson.TypeInt32, bson.TypeInt64:
		return integerKey(value.AsInt64())
	case bson.TypeDouble:
		return numberKey(value.Double(), 0)
	case bson.TypeDateTime:
		return timeKey(value.DateTime())
	default:
		return kindOther
	}
}

func stringKey(text string) string { return prefixKey(text) + "\x00\x00" }

// prefixKey returns the prefix that is shared by the keys of all strings that start with text.
func prefixKey(text string) string { return kindString + strings.ReplaceAll(text, "\x00", "\x00\x01") }

func boolKey(value bool) string {
	if value {
		return kindBool + "1"
	}
	return kindBool + "0"
}

func timeKey(unixMilli int64) string {
	return kindTime + string(binary.BigEndian.AppendUint64(nil, uint64(unixMilli)^1<<63))
}

// integerKey also encodes the bits that a float64 would round away, so that large integers get different keys.
func integerKey(value int64) string {
	const step = 1 << 11
	if rest := value & (step - 1); value >= 1<<53 || value <= -(1<<53) {
		return numberKey(float64(value-rest), uint16(rest))
	}
	return numberKey(float64(value), 0)
}

func numberKey(value float64, rest uint16) string {
	bits := math.Float64bits(math.Abs(value)) | 1<<63
	if value < 0 {
		bits = ^bits
	}
	return kindNumber + string(binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint64(nil, bits), rest))
}

// anyAt reports whether test holds for a value at a dotted path. It looks into the arrays on the
// way but not into one at the end. A missing value is the zero RawValue.
func anyAt(document Document, path string, test func(bson.RawValue) bool) bool {
	field, rest, nested := strings.Cut(path, ".")
	value := document.Lookup(field)
	if !nested {
		return test(value)
	}
	return anyElement(value, func(element bson.RawValue) bool {
		if inner, ok := element.DocumentOK(); ok {
			return anyAt(inner, rest, test)
		}
		return test(bson.RawValue{})
	})
}

// anyElement tests each element of an array, or a value that is not one.
func anyElement(value bson.RawValue, test func(bson.RawValue) bool) bool {
	array, ok := value.ArrayOK()
	if !ok {
		return test(value)
	}
	elements, _ := array.Values() // Stored rows are valid BSON, so this cannot fail.
	for _, element := range elements {
		if test(element) {
			return true
		}
	}
	return false
}

// keysAt returns the keys of the values at a path. There is at least one.
func keysAt(document Document, path string) []string {
	var keys []string
	anyAt(document, path, func(value bson.RawValue) bool {
		return anyElement(value, func(element bson.RawValue) bool {
			keys = append(keys, keyOfStored(element))
			return false
		})
	})
	if keys == nil {
		return []string{kindNull}
	}
	return keys
}

// matcher reports whether a document meets some conditions.
type matcher func(Document) bool

func matcherOf(conditions []Condition) matcher {
	tests := make([]func(bson.RawValue) bool, len(conditions))
	for i, condition := range conditions {
		tests[i] = testOf(condition)
	}
	return func(document Document) bool {
		for i, test := range tests {
			if !anyAt(document, conditions[i].Field, test) {
				return false
			}
		}
		return true
	}
}

func testOf(condition Condition) func(bson.RawValue) bool {
	var test func(bson.RawValue) bool
	switch condition.Op {
	case AnyElement:
		inner, _ := condition.Value.([]Condition)
		matches := matcherOf(inner)
		return func(value bson.RawValue) bool {
			return value.Type == bson.TypeArray && anyElement(value, func(element bson.RawValue) bool {
				document, ok := element.DocumentOK()
				return ok && matches(document)
			})
		}
	case Contains:
		part, _ := condition.Value.(string)
		test = func(value bson.RawValue) bool {
			text, ok := value.StringValueOK()
			return ok && strings.Contains(text, part)
		}
	case Equal, In:
		wanted := map[string]bool{}
		for _, key := range pointsOf(condition) {
			wanted[key] = true
		}
		test = func(value bson.RawValue) bool { return wanted[keyOfStored(value)] }
	case AtLeast, Above, AtMost, Below, HasPrefix:
		within, _ := spanOf(condition)
		test = func(value bson.RawValue) bool { return within.holds(keyOfStored(value)) }
	}
	return func(value bson.RawValue) bool { return anyElement(value, test) }
}

// pointsOf returns the keys that an Equal or an In condition accepts.
func pointsOf(condition Condition) []string {
	if values, ok := condition.Value.([]string); ok {
		keys := make([]string, len(values))
		for i, value := range values {
			keys[i] = stringKey(value)
		}
		return keys
	}
	key, _ := keyOfValue(condition.Value)
	return []string{key}
}

// span is the keys from low up to, but not including, high.
type span struct{ low, high string }

func (s span) holds(key string) bool { return s.low <= key && key < s.high }

func (s span) within(other span) span { return span{max(s.low, other.low), min(s.high, other.high)} }

// spanOf returns the keys that a condition accepts, if they form a range.
func spanOf(condition Condition) (span, bool) {
	key, ok := keyOfValue(condition.Value)
	if !ok {
		return span{}, false
	}
	kind, nextKind := key[:1], string([]byte{key[0] + 1})
	switch condition.Op {
	case AtLeast:
		return span{key, nextKind}, true
	case Above:
		return span{key + afterAll, nextKind}, true
	case AtMost:
		return span{kind, key + afterAll}, true
	case Below:
		return span{kind, key}, true
	case HasPrefix:
		text, _ := condition.Value.(string)
		return span{prefixKey(text), prefixKey(text) + afterAll}, true
	default:
		return span{}, false
	}
}
