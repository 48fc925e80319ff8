package appdata

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/boardlog/boardlog/internal/domain/limits"
)

const (
	// schemaURL is the address under which the library knows a schema. Nothing is ever loaded from an address.
	schemaURL     = "boardlog:///schema"
	cachedSchemas = 128
)

var (
	// schemas holds compiled schemas by their text. New fails only for a size below one.
	schemas, _ = lru.New[string, *jsonschema.Schema](cachedSchemas)
	english    = message.NewPrinter(language.English)
)

// CheckSchema refuses a value that is not a JSON Schema, or that refers to anything outside itself.
func CheckSchema(schema *structpb.Value) error {
	_, err := compile(schema)
	return err
}

func compile(schema *structpb.Value) (*jsonschema.Schema, error) {
	text := Text(schema)
	if compiled, ok := schemas.Get(text); ok {
		return compiled, nil
	}
	document := schema.AsInterface()
	if err := limits.SchemaValues.Check(partsOf(document)); err != nil {
		return nil, err
	}
	var patterns patternSet
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // The default loader reads local files.
	compiler.UseRegexpEngine(patterns.compile)
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(schemaURL)
	if tooLarge := limits.SchemaPatternSize.Check(patterns.size); tooLarge != nil {
		return nil, tooLarge
	}
	if err != nil {
		return nil, invalid("schema: %.400s", whyNoSchema(err))
	}
	if err := checkBounded(compiled); err != nil {
		return nil, err
	}
	schemas.Add(text, compiled)
	return compiled, nil
}

func whyNoSchema(err error) string {
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return outsideReference(load.URL)
	}
	if malformed, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if failed, ok := errors.AsType[*jsonschema.ValidationError](malformed.Err); ok {
			cause := firstCause(failed)
			return fmt.Sprintf("it is not a JSON Schema: %s%s", placeOf(cause), cause.ErrorKind.LocalizedString(english))
		}
	}
	return strings.ReplaceAll(err.Error(), schemaURL, "")
}

func outsideReference(address string) string {
	return fmt.Sprintf("it refers to %.200q, and may refer only to its own parts; copy that schema into $defs",
		strings.TrimPrefix(address, "boardlog:///"))
}

// Validate refuses a value that does not fit a namespace's schema. With no schema, any value fits.
//
// The refusal may name a field, but repeats no string or number of the value. A rule's failure stores the refusal,
// where a redaction of the value would not reach it.
func (b *Budget) Validate(namespace string, schema, value *structpb.Value) error {
	if schema == nil {
		return nil
	}
	compiled, err := b.compile(schema)
	if err != nil {
		return err
	}
	document := value.AsInterface()
	if err := b.charge(compiled, document, 0); err != nil {
		return err
	}
	err = compiled.Validate(document)
	if failed, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		cause := firstCause(failed)
		return invalid("the value does not fit the schema of namespace %q: %s%.300s", namespace, placeOf(cause), reasonOf(cause))
	}
	return err
}

// firstCause returns one specific failure, and the same one each time, though the library finds them in any order.
func firstCause(failed *jsonschema.ValidationError) *jsonschema.ValidationError {
	for len(failed.Causes) > 0 {
		failed = slices.MinFunc(failed.Causes, func(a, b *jsonschema.ValidationError) int {
			return strings.Compare(placeOf(a)+a.SchemaURL, placeOf(b)+b.SchemaURL)
		})
	}
	return failed
}

func placeOf(failed *jsonschema.ValidationError) string {
	if len(failed.InstanceLocation) == 0 {
		return ""
	}
	return fmt.Sprintf("at %.200q, ", "/"+strings.Join(failed.InstanceLocation, "/"))
}

// reasonOf replaces those messages of the library that repeat the value.
func reasonOf(failed *jsonschema.ValidationError) string {
	switch cause := failed.ErrorKind.(type) {
	case *kind.Pattern:
		return fmt.Sprintf("it must match the pattern %q", cause.Want)
	case *kind.Format:
		return fmt.Sprintf("it must have the format %q", cause.Want)
	case *kind.Minimum:
		return "it must be at least " + decimal(cause.Want.Float64())
	case *kind.Maximum:
		return "it must be at most " + decimal(cause.Want.Float64())
	case *kind.ExclusiveMinimum:
		return "it must be above " + decimal(cause.Want.Float64())
	case *kind.ExclusiveMaximum:
		return "it must be below " + decimal(cause.Want.Float64())
	case *kind.MultipleOf:
		return "it must be a multiple of " + decimal(cause.Want.Float64())
	case *kind.AdditionalProperties:
		return fmt.Sprintf("the field %.80q is not allowed", slices.Min(cause.Properties))
	}
	return failed.ErrorKind.LocalizedString(english)
}

func decimal(number float64, _ bool) string { return Text(structpb.NewNumberValue(number)) }
