package appdata

import (
	"regexp"
	"regexp/syntax"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/boardlog/boardlog/internal/domain/limits"
)

// pattern is a regular expression of a schema. Matching takes time in proportion to its size and the text's length.
type pattern struct {
	*regexp.Regexp
	size int
}

// patternSet compiles the regular expressions of one schema, each once, until their total size passes the limit.
type patternSet struct {
	bySource map[string]*pattern
	size     int
}

func (p *patternSet) compile(source string) (jsonschema.Regexp, error) {
	if known := p.bySource[source]; known != nil {
		return known, nil
	}
	if err := limits.SchemaPatternSize.Check(p.size); err != nil {
		return nil, err
	}
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	size := expandedSize(parsed)
	p.size += size
	if err := limits.SchemaPatternSize.Check(p.size); err != nil {
		return nil, err
	}
	compiled, err := regexp.Compile(source)
	if err != nil {
		return nil, err
	}
	if p.bySource == nil {
		p.bySource = map[string]*pattern{}
	}
	p.bySource[source] = &pattern{compiled, size}
	return p.bySource[source], nil
}

// expandedSize counts the parts of a regular expression, with each counted repetition written out.
func expandedSize(expression *syntax.Regexp) int {
	size := 1
	if expression.Op == syntax.OpLiteral {
		size = len(expression.Rune)
	}
	for _, inner := range expression.Sub {
		size += expandedSize(inner)
	}
	if expression.Op == syntax.OpRepeat {
		size *= max(expression.Min, expression.Max, 1)
	}
	return size
}

func sizeOf(expression jsonschema.Regexp) int {
	if compiled, ok := expression.(*pattern); ok {
		return compiled.size
	}
	return 0
}

// patternSteps returns the total size of a schema's own patterns.
func patternSteps(s *jsonschema.Schema) int {
	size := sizeOf(s.Pattern)
	for expression := range s.PatternProperties {
		size += sizeOf(expression)
	}
	return size
}
