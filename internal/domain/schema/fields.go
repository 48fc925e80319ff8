package schema

import (
	"iter"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// ContentOf returns the kind of content that the schema declares for a field.
func ContentOf(field protoreflect.FieldDescriptor) boardlogv1.Content {
	return option[boardlogv1.Content](field, boardlogv1.E_Holds)
}

// IsErasable reports whether redaction erases this kind of content, because users can enter it freely.
func IsErasable(content boardlogv1.Content) bool {
	switch content {
	case boardlogv1.Content_CONTENT_NAME, boardlogv1.Content_CONTENT_TEXT, boardlogv1.Content_CONTENT_URL,
		boardlogv1.Content_CONTENT_COLOR, boardlogv1.Content_CONTENT_FILE, boardlogv1.Content_CONTENT_NUMBER,
		boardlogv1.Content_CONTENT_JSON:
		return true
	default:
		return false
	}
}

// Value is one value in a message: a field, or an element of a repeated field.
type Value struct {
	protoreflect.Value
	Content boardlogv1.Content
	// InList is true for an element of a repeated field.
	InList bool

	message protoreflect.Message
	field   protoreflect.FieldDescriptor
	index   int
}

// SetString replaces the value in its message.
func (v Value) SetString(text string) {
	if v.InList {
		v.message.Mutable(v.field).List().Set(v.index, protoreflect.ValueOfString(text))
	} else {
		v.message.Set(v.field, protoreflect.ValueOfString(text))
	}
}

// Clear clears the value's field. For an element of a list, that is the whole list.
func (v Value) Clear() { v.message.Clear(v.field) }

// Time returns the value if it is a timestamp, or else nil.
func (v Value) Time() *timestamppb.Timestamp {
	if v.field.Message() == nil {
		return nil
	}
	at, _ := v.Message().Interface().(*timestamppb.Timestamp)
	return at
}

// Values yields every timestamp in a message, and every value whose field declares its content, at
// any depth. The message must be an event or a type that events contain. Values includes empty
// strings, but not the members of a oneof that are not set.
func Values(message proto.Message) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if reflected := message.ProtoReflect(); reflected.IsValid() {
			walk(reflected, yield)
		}
	}
}

// step is a field that Values either yields or descends into.
type step struct {
	field   protoreflect.FieldDescriptor
	content boardlogv1.Content
	enter   bool
}

var (
	eventDescriptor = new(boardlogv1.Event).ProtoReflect().Descriptor()
	timestampName   = new(timestamppb.Timestamp).ProtoReflect().Descriptor().FullName()
	// steps caches the fields to visit in each message type, so that the options are not read for every event.
	steps = readSteps()
)

func readSteps() map[protoreflect.MessageDescriptor][]step {
	steps := map[protoreflect.MessageDescriptor][]step{}
	for field := range FieldsUnder(eventDescriptor) {
		next := step{field: field, content: ContentOf(field)}
		if next.content == boardlogv1.Content_CONTENT_UNSPECIFIED {
			if field.Message() == nil {
				continue
			}
			next.enter = field.Message().FullName() != timestampName
		}
		steps[field.ContainingMessage()] = append(steps[field.ContainingMessage()], next)
	}
	return steps
}

func walk(message protoreflect.Message, yield func(Value) bool) bool {
	for _, next := range steps[message.Descriptor()] {
		field := next.field
		if (field.HasPresence() || field.IsList()) && !message.Has(field) {
			continue
		}
		value := Value{Value: message.Get(field), Content: next.content, message: message, field: field}
		if !field.IsList() {
			if !next.visit(value, yield) {
				return false
			}
			continue
		}
		list := value.List()
		for i := 0; i < list.Len(); i++ { //nolint:intrange // The caller may clear the list.
			value.Value, value.InList, value.index = list.Get(i), true, i
			if !next.visit(value, yield) {
				return false
			}
		}
	}
	return true
}

func (s step) visit(value Value, yield func(Value) bool) bool {
	if s.enter {
		return walk(value.Message(), yield)
	}
	return yield(value)
}

// FieldsUnder yields each field of a message, and of the messages nested in it at any depth, once.
// It does not descend into a field that declares its content.
func FieldsUnder(root protoreflect.MessageDescriptor) iter.Seq[protoreflect.FieldDescriptor] {
	return func(yield func(protoreflect.FieldDescriptor) bool) {
		seen := map[protoreflect.FullName]bool{root.FullName(): true}
		for queue := []protoreflect.MessageDescriptor{root}; len(queue) > 0; queue = queue[1:] {
			for field := range each(queue[0].Fields()) {
				if !yield(field) {
					return
				}
				inner := field.Message()
				if inner != nil && !seen[inner.FullName()] && ContentOf(field) == boardlogv1.Content_CONTENT_UNSPECIFIED {
					seen[inner.FullName()] = true
					queue = append(queue, inner)
				}
			}
		}
	}
}

func each(fields protoreflect.FieldDescriptors) iter.Seq[protoreflect.FieldDescriptor] {
	return func(yield func(protoreflect.FieldDescriptor) bool) {
		for i := range fields.Len() {
			if !yield(fields.Get(i)) {
				return
			}
		}
	}
}
