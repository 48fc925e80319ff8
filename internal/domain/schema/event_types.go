package schema

import (
	"slices"
	"strings"
)

// TypeMatches reports whether a pattern names a type of event. A pattern is a type, such as card.moved, or a kind,
// written as card or card.*, which names all the types of that kind.
func TypeMatches(pattern, eventType string) bool {
	kind, _, _ := strings.Cut(eventType, ".")
	return pattern == eventType || strings.TrimSuffix(pattern, ".*") == kind
}

// AnyTypeMatches reports whether one of the patterns names a type of event. No patterns at all name every type.
func AnyTypeMatches(patterns []string, eventType string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool { return TypeMatches(pattern, eventType) })
}

// KnownType reports whether a pattern names a type of event that this build writes.
func KnownType(pattern string) bool {
	for eventType := range eventKinds {
		if TypeMatches(pattern, eventType) {
			return true
		}
	}
	return false
}
