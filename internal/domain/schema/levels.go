package schema

import (
	"google.golang.org/protobuf/reflect/protoreflect"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// FirstLevel is the lowest format level. A board at this level uses only features that the first release handles.
const FirstLevel = 1

// levelTable holds the format_level of each field that declares one.
type levelTable struct {
	fields map[protoreflect.FullName]uint32
	newest uint32
}

var levels = readLevels(eventDescriptor)

func readLevels(event protoreflect.MessageDescriptor) levelTable {
	table := levelTable{fields: map[protoreflect.FullName]uint32{}, newest: FirstLevel}
	for field := range FieldsUnder(event) {
		if level := option[uint32](field, boardlogv1.E_FormatLevel); level > FirstLevel {
			table.fields[field.FullName()] = level
			table.newest = max(table.newest, level)
		}
	}
	return table
}

// NewestLevel returns the highest format level that this build handles.
func NewestLevel() uint32 { return levels.newest }

// LevelAfter returns a board's format level after events are added. The level never decreases.
func LevelAfter(before uint32, events []*boardlogv1.Event) uint32 {
	level := max(before, FirstLevel)
	for _, event := range events {
		if level >= levels.newest {
			break
		}
		level = max(level, levels.neededBy(event.ProtoReflect()))
	}
	return level
}

func (t levelTable) neededBy(message protoreflect.Message) uint32 {
	level := uint32(FirstLevel)
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		level = max(level, t.fields[field.FullName()])
		switch {
		case field.Message() == nil || field.IsMap():
		case field.IsList():
			for i := range value.List().Len() {
				level = max(level, t.neededBy(value.List().Get(i).Message()))
			}
		default:
			level = max(level, t.neededBy(value.Message()))
		}
		return true
	})
	return level
}
