package schema

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// pattern is a parsed pattern of keys, such as cards/{card_id}/description.
type pattern []patternPart

// patternPart is the text between two slashes: a literal or a placeholder.
type patternPart struct {
	literal, placeholder string
	// takesRest is true for a placeholder that matches all the rest of a key.
	takesRest bool
}

func parsePattern(text string) pattern {
	var parts pattern
	for part := range strings.SplitSeq(text, "/") {
		if strings.HasPrefix(part, "{") {
			name, takesRest := strings.CutSuffix(strings.Trim(part, "{}"), "...")
			parts = append(parts, patternPart{placeholder: name, takesRest: takesRest})
		} else {
			parts = append(parts, patternPart{literal: part})
		}
	}
	return parts
}

func (p pattern) matches(key string) bool {
	for i, want := range p {
		if want.takesRest {
			return true
		}
		part, rest, more := strings.Cut(key, "/")
		if want.placeholder == "" && part != want.literal || more != (i < len(p)-1) {
			return false
		}
		key = rest
	}
	return true
}

// fill builds a key by replacing each placeholder with the value of the message's field of the same name.
func (p pattern) fill(message protoreflect.Message) string {
	parts := make([]string, len(p))
	for i, part := range p {
		parts[i] = part.literal
		if part.placeholder != "" {
			parts[i] = message.Get(message.Descriptor().Fields().ByName(protoreflect.Name(part.placeholder))).String()
		}
	}
	return strings.Join(parts, "/")
}
