package validate

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// valueBytes is the approximate memory that one decoded value uses, not counting its text.
const valueBytes = 128

// Weigh estimates the memory that an encoded request will use, without decoding it. It refuses a
// request that nests too deeply or has too many values, because two encoded bytes can decode to a
// hundred. It leaves other errors for the decoder to report.
func Weigh(encoded []byte, binary bool, schema protoreflect.MessageDescriptor) (bytes int, err error) {
	var measured shape
	if binary {
		err = measured.binary(encoded, schema, 1)
	} else {
		err = measured.json(encoded)
	}
	return len(encoded) + measured.values*valueBytes, err
}

type shape struct{ values int }

func (s *shape) count(depth int) error {
	s.values++
	if s.values > limits.RequestValues.Max {
		return limits.RequestValues.Passed()
	}
	if depth > limits.RequestDepth.Max {
		return limits.RequestDepth.Passed()
	}
	return nil
}

func (s *shape) binary(encoded []byte, schema protoreflect.MessageDescriptor, depth int) error {
	for len(encoded) > 0 {
		number, kind, tagSize := protowire.ConsumeTag(encoded)
		if tagSize < 0 {
			return nil
		}
		if kind == protowire.StartGroupType { // The API uses no groups, and they could nest without limit.
			return refusal.New(refusal.Invalid, "the request cannot be read: field %d of %s is a group", number, schema.Name())
		}
		value := encoded[tagSize:]
		size := protowire.ConsumeFieldValue(number, kind, value)
		if size < 0 {
			return nil
		}
		if err := s.count(depth); err != nil {
			return err
		}
		if field := schema.Fields().ByNumber(number); kind == protowire.BytesType && field != nil && field.Message() != nil {
			inner, _ := protowire.ConsumeBytes(value)
			if err := s.binary(inner, field.Message(), depth+levelsOf(field)); err != nil {
				return err
			}
		}
		encoded = value[size:]
	}
	return nil
}

// levelsOf returns the nesting that a message field adds. The wrappers around a part of a JSON value add none, so a
// value is as deep in binary as it is in JSON.
func levelsOf(field protoreflect.FieldDescriptor) int {
	if field.IsMap() || field.Message().FullName() == "google.protobuf.Value" {
		return 0
	}
	return 1
}

func (s *shape) json(encoded []byte) error {
	depth := 0
	for i := 0; i < len(encoded); i++ {
		switch encoded[i] {
		case '"':
			for i++; i < len(encoded) && encoded[i] != '"'; i++ {
				if encoded[i] == '\\' {
					i++
				}
			}
		case '}', ']':
			depth--
		case '{', '[':
			depth++
			fallthrough
		case ',':
			if err := s.count(depth); err != nil {
				return err
			}
		}
	}
	return nil
}
