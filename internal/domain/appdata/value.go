// Package appdata checks, merges and searches the JSON values that applications store on a board.
//
// It does no I/O, and never changes a value that it is given. A value that passes Check comes back the same from
// protobuf and from JSON.
package appdata

import (
	"bytes"
	"encoding/json"
	"iter"
	"math"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// CheckName refuses a text that cannot be a namespace or a key. field names it in the refusal.
func CheckName(field, name string) error {
	const form = "use 1 to 64 ASCII letters, digits and _ - . $ : @"
	switch {
	case api.ValidDataName(name):
		return nil
	case name == "":
		return invalid("%s is missing; %s", field, form)
	}
	return invalid("%s: %.80q is not a name; %s", field, name, form)
}

// Check refuses a value that JSON cannot hold, or that exceeds the limits.
func Check(value *structpb.Value) error {
	depth, err := checkParts(value)
	if err != nil {
		return err
	}
	if err := limits.DataDepth.Check(depth); err != nil {
		return err
	}
	return limits.DataBytes.Check(len(Text(value)))
}

// checkParts refuses what binary protobuf can hold and JSON cannot. It returns how deeply objects and arrays nest.
func checkParts(value *structpb.Value) (depth int, err error) {
	var container proto.Message
	switch kind := value.GetKind().(type) {
	case nil:
		return 0, invalid("a data value has a part that is not set; use null for it")
	case *structpb.Value_NullValue:
		if kind.NullValue != structpb.NullValue_NULL_VALUE {
			return 0, invalid("a data value has a null that is not NULL_VALUE")
		}
	case *structpb.Value_NumberValue:
		if math.IsNaN(kind.NumberValue) || math.IsInf(kind.NumberValue, 0) {
			return 0, invalid("a number must be finite")
		}
	case *structpb.Value_StructValue:
		container, depth = kind.StructValue, 1
	case *structpb.Value_ListValue:
		container, depth = kind.ListValue, 1
	}
	if hasUnknown(value) || container != nil && hasUnknown(container) {
		return 0, invalid("a data value has a protobuf field that JSON cannot hold")
	}
	for _, child := range children(value) {
		below, err := checkParts(child)
		if err != nil {
			return 0, err
		}
		depth = max(depth, below+1)
	}
	return depth, nil
}

func hasUnknown(message proto.Message) bool { return len(message.ProtoReflect().GetUnknown()) > 0 }

// children yields an object's fields in any order, or an array's elements with empty names.
func children(value *structpb.Value) iter.Seq2[string, *structpb.Value] {
	return func(yield func(string, *structpb.Value) bool) {
		for name, field := range value.GetStructValue().GetFields() {
			if !yield(name, field) {
				return
			}
		}
		for _, element := range value.GetListValue().GetValues() {
			if !yield("", element) {
				return
			}
		}
	}
}

// Text returns a value as JSON without spaces, with the fields of each object sorted. It returns "" for nil.
func Text(value *structpb.Value) string {
	if value == nil {
		return ""
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value.AsInterface()) // AsInterface gives only what JSON can hold.
	return strings.TrimSuffix(text.String(), "\n")
}

// Parse reads a JSON text. It refuses a large number that would come back as another. It does not check the limits.
func Parse(text []byte) (*structpb.Value, error) {
	value := new(structpb.Value)
	if err := protojson.Unmarshal(text, value); err != nil {
		return nil, invalid("the value is not JSON: %.200s", err.Error())
	}
	if err := CheckNumbers(text, value); err != nil {
		return nil, err
	}
	return value, nil
}

// Overhead returns the bytes that a value counts toward its card and board, beyond its protobuf size. Each part takes
// memory and an index entry, and each character that JSON escapes takes room in the card's document.
func Overhead(value *structpb.Value) int {
	const perPart = 40
	if value == nil {
		return 0
	}
	total := perPart + escapeBytes(value.GetStringValue())
	for name, child := range children(value) {
		total += escapeBytes(name) + Overhead(child)
	}
	return total
}

// escapeBytes returns how much longer the control characters of a text can become in JSON.
func escapeBytes(text string) (total int) {
	for i := range len(text) {
		if text[i] < ' ' {
			total += len(`\u0000`) - 1
		}
	}
	return total
}

func invalid(format string, args ...any) error { return refusal.New(refusal.Invalid, format, args...) }
