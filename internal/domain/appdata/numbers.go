package appdata

import (
	"iter"
	"math"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"
)

const (
	// exactBelow is the size up to which a double holds every whole number.
	exactBelow = 1 << 53
	// exactDigits is how many significant digits a double always keeps.
	exactDigits = 15
)

// CheckNumbers refuses a message if decoding it from a JSON text has changed a large number in one of its JSON
// values. Those hold doubles, so 9007199254740993 would come back as 9007199254740992. Rounding the fraction of a
// smaller number is no error.
func CheckNumbers(text []byte, decoded proto.Message) error {
	var changed map[float64]string
	for literal := range longNumbers(text) {
		number, err := strconv.ParseFloat(literal, 64)
		if err != nil || math.Abs(number) < exactBelow || digitsOf(literal) == digitsOf(strconv.FormatFloat(number, 'e', -1, 64)) {
			continue
		}
		if changed == nil {
			changed = map[float64]string{}
		}
		changed[number] = literal
	}
	if changed == nil {
		return nil
	}
	// The number may belong to a 64-bit field of the message, which holds it exactly.
	return protorange.Range(decoded.ProtoReflect(), func(path protopath.Values) error {
		message, ok := path.Index(-1).Value.Interface().(protoreflect.Message)
		if !ok {
			return nil
		}
		value, _ := message.Interface().(*structpb.Value)
		if literal, found := changed[value.GetNumberValue()]; found {
			return invalid("the number %.80s cannot be stored exactly, and would become %s; send it as a string", literal, Text(value))
		}
		return nil
	})
}

// longNumbers yields the numbers in a JSON text that are long enough to lose digits.
func longNumbers(text []byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := 0; i < len(text); i++ {
			switch c := text[i]; {
			case c == '"':
				for i++; i < len(text) && text[i] != '"'; i++ {
					if text[i] == '\\' {
						i++
					}
				}
			case c == '-' || '0' <= c && c <= '9':
				start := i
				for i+1 < len(text) && strings.IndexByte("0123456789.eE+-", text[i+1]) >= 0 {
					i++
				}
				if literal := text[start : i+1]; len(literal) > exactDigits && !yield(string(literal)) {
					return
				}
			}
		}
	}
}

// digitsOf returns the significant digits of a number.
func digitsOf(literal string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(literal), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}
