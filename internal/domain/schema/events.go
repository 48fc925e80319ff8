package schema

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

var eventKinds = readEventKinds()

func readEventKinds() map[string]*boardlogv1.EventKind {
	kinds := map[string]*boardlogv1.EventKind{}
	for _, kind := range declaredEvents() {
		if kinds[kind.GetType()].GetSentence() == "" {
			kinds[kind.GetType()] = kind
		}
	}
	return kinds
}

// declaredEvents returns all event declarations. A type appears once for each command that produces it.
func declaredEvents() []*boardlogv1.EventKind {
	declared := emitsOf(eventDescriptor)
	for _, field := range commandFields() {
		declared = append(declared, emitsOf(field.Message())...)
	}
	return declared
}

func emitsOf(message protoreflect.MessageDescriptor) []*boardlogv1.EventKind {
	return slices.Clone(option[[]*boardlogv1.EventKind](message, boardlogv1.E_Emits))
}

// EventTypes returns the types of event that this build writes, sorted.
func EventTypes() []string { return slices.Sorted(maps.Keys(eventKinds)) }

// UndoneBy returns the type of the event that undoes one of the given type.
func UndoneBy(eventType string) string { return cmp.Or(eventKinds[eventType].GetUndoneBy(), eventType) }

// Sentence returns the template with which the command line describes an event type, or "" for an unknown type.
func Sentence(eventType string) string { return eventKinds[eventType].GetSentence() }
