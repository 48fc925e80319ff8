package schema

import (
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// FirstLevel is the lowest format level. A board at this level uses only features that the first release handles.
const FirstLevel = 1

// levelTable holds the format_level of each field that declares one.
type levelTable struct {
	fields map[protoreflect.FullName]uint32
	// paths holds, for each type of message, the fields that have a level or lead to one. Every commit is checked,
	// so the other fields are not visited.
	paths  map[protoreflect.FullName][]protoreflect.FieldDescriptor
	newest uint32
}

var levels = readLevels(eventDescriptor)

func declaredLevel(field protoreflect.FieldDescriptor) uint32 {
	return option[uint32](field, boardlogv1.E_FormatLevel)
}

func readLevels(event protoreflect.MessageDescriptor) levelTable {
	table := levelTable{
		fields: map[protoreflect.FullName]uint32{}, paths: map[protoreflect.FullName][]protoreflect.FieldDescriptor{},
		newest: FirstLevel,
	}
	hasLevel := func(field protoreflect.FieldDescriptor) bool { return declaredLevel(field) > FirstLevel }
	for field := range FieldsUnder(event) {
		if hasLevel(field) {
			table.fields[field.FullName()] = declaredLevel(field)
			table.newest = max(table.newest, declaredLevel(field))
		}
		if hasLevel(field) || field.Message() != nil && slices.ContainsFunc(slices.Collect(FieldsUnder(field.Message())), hasLevel) {
			owner := field.ContainingMessage().FullName()
			table.paths[owner] = append(table.paths[owner], field)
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
	for _, field := range t.paths[message.Descriptor().FullName()] {
		if !message.Has(field) {
			continue
		}
		level = max(level, t.fields[field.FullName()])
		switch value := message.Get(field); {
		case field.Message() == nil || field.IsMap():
		case field.IsList():
			for i := range value.List().Len() {
				level = max(level, t.neededBy(value.List().Get(i).Message()))
			}
		default:
			level = max(level, t.neededBy(value.Message()))
		}
	}
	return level
}
