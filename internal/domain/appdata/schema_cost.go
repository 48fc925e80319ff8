package appdata

import (
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/boardlog/boardlog/internal/domain/limits"
)

const (
	// compileSteps is the cost of compiling one value of a schema.
	compileSteps = 20
	// bytesPerStep is how much text one step reads. A pattern reads its text once for each of its parts.
	bytesPerStep = 200
	// longestChain is the most subschemas that may apply to the same value, one inside the other.
	longestChain = 64
)

// Budget bounds one request's work on schemas. The library cannot be interrupted, and a small schema can take
// exponential time. So the work is counted first, without a clock, and every node refuses the same requests. The zero
// Budget is ready to use.
type Budget struct {
	steps    int
	compiled map[*structpb.Value]*jsonschema.Schema
}

// CheckSchema is like the package's CheckSchema, and counts the work.
func (b *Budget) CheckSchema(schema *structpb.Value) error {
	_, err := b.compile(schema)
	return err
}

// compile charges for each schema once, whether or not the node has it cached.
func (b *Budget) compile(schema *structpb.Value) (*jsonschema.Schema, error) {
	if known := b.compiled[schema]; known != nil {
		return known, nil
	}
	compiled, err := compile(schema)
	if err != nil {
		return nil, err
	}
	if b.compiled == nil {
		b.compiled = map[*structpb.Value]*jsonschema.Schema{}
	}
	b.compiled[schema] = compiled
	steps := compileSteps * partsOf(schema.AsInterface())
	for _, s := range reachable(compiled) {
		steps += patternSteps(s)
	}
	return compiled, b.spend(steps)
}

func (b *Budget) spend(steps int) error {
	b.steps += steps
	if b.steps > limits.SchemaSteps.Max {
		return limits.SchemaSteps.Passed()
	}
	return nil
}

// charge spends at least the steps that validating a value takes. It assumes that every branch is tried. chain counts
// the subschemas above s that apply to the same value.
func (b *Budget) charge(s *jsonschema.Schema, value any, chain int) error {
	if chain > longestChain {
		return errEndlessChain()
	}
	if err := b.spend(ownSteps(s, value)); err != nil {
		return err
	}
	for _, inner := range inPlace(s) {
		if err := b.charge(inner, value, chain+1); err != nil {
			return err
		}
	}
	object, _ := value.(map[string]any)
	for name, field := range object {
		if err := b.chargeEach(name, present(s.PropertyNames)); err != nil {
			return err
		}
		if err := b.chargeEach(field, ofField(s, name)); err != nil {
			return err
		}
	}
	array, _ := value.([]any)
	for i, element := range array {
		if err := b.chargeEach(element, ofElement(s, i)); err != nil {
			return err
		}
	}
	return nil
}

func (b *Budget) chargeEach(value any, subschemas []*jsonschema.Schema) error {
	for _, s := range subschemas {
		if err := b.charge(s, value, 0); err != nil {
			return err
		}
	}
	return nil
}

// ownSteps returns the cost of a schema's keywords for one value, without that of its subschemas.
func ownSteps(s *jsonschema.Schema, value any) int {
	steps := 1
	if s.Enum != nil {
		steps += partsOf(s.Enum.Values)
	}
	if s.Const != nil {
		steps += partsOf(*s.Const)
	}
	switch value := value.(type) {
	case string:
		steps += len(value) * (1 + sizeOf(s.Pattern)) / bytesPerStep
	case map[string]any:
		steps += len(value) + requiredNames(s)
		perByte := 1 + patternSteps(s)
		for name := range value {
			steps += len(name) * perByte / bytesPerStep
		}
	case []any:
		steps += len(value)
		if s.UniqueItems {
			// Arrays and objects can be chosen to have the same hash, and then each is compared with all the others.
			steps += len(value) + (partsOf(value)-1-len(value))*len(value)/2 + textBytes(value)/bytesPerStep
		}
	}
	return steps
}

func requiredNames(s *jsonschema.Schema) int {
	count := len(s.Required)
	for _, names := range s.DependentRequired {
		count += 1 + len(names)
	}
	for _, dependency := range s.Dependencies {
		names, _ := dependency.([]string)
		count += 1 + len(names)
	}
	return count
}

// inPlace returns the subschemas that apply to the same value as s.
func inPlace(s *jsonschema.Schema) []*jsonschema.Schema {
	inner := slices.Concat(present(s.Ref, s.Not, s.If, s.Then, s.Else), s.AllOf, s.AnyOf, s.OneOf)
	for _, dependency := range s.Dependencies {
		inner = append(inner, present(dependency)...)
	}
	return slices.AppendSeq(inner, maps.Values(s.DependentSchemas))
}

// ofField returns the subschemas that may apply to a field of an object.
func ofField(s *jsonschema.Schema, name string) []*jsonschema.Schema {
	inner := present(s.Properties[name])
	if inner == nil {
		inner = present(s.AdditionalProperties, s.UnevaluatedProperties)
	}
	return slices.AppendSeq(inner, maps.Values(s.PatternProperties))
}

// ofElement returns the subschemas that may apply to an element of an array.
func ofElement(s *jsonschema.Schema, index int) []*jsonschema.Schema {
	if tuple := tupleOf(s); index < len(tuple) {
		return present(tuple[index], s.Contains)
	}
	return present(s.Items, s.Items2020, s.AdditionalItems, s.UnevaluatedItems, s.Contains)
}

func tupleOf(s *jsonschema.Schema) []*jsonschema.Schema {
	if tuple, ok := s.Items.([]*jsonschema.Schema); ok {
		return tuple
	}
	return s.PrefixItems
}

// present returns those of some keywords' values that are subschemas.
func present(keywords ...any) (subschemas []*jsonschema.Schema) {
	for _, keyword := range keywords {
		if s, _ := keyword.(*jsonschema.Schema); s != nil {
			subschemas = append(subschemas, s)
		}
	}
	return subschemas
}

// reachable returns a schema and every subschema that it can apply, each once.
func reachable(root *jsonschema.Schema) []*jsonschema.Schema {
	found, seen := []*jsonschema.Schema{root}, map[*jsonschema.Schema]bool{root: true}
	for next := 0; next < len(found); next++ {
		s := found[next]
		for _, inner := range slices.Concat(
			inPlace(s), tupleOf(s), ofElement(s, len(tupleOf(s))),
			present(s.PropertyNames, s.AdditionalProperties, s.UnevaluatedProperties),
			slices.Collect(maps.Values(s.Properties)), slices.Collect(maps.Values(s.PatternProperties)),
		) {
			if !seen[inner] {
				found, seen[inner] = append(found, inner), true
			}
		}
	}
	return found
}

// checkBounded refuses a schema whose cost Budget cannot count, or that is too costly for any value.
func checkBounded(root *jsonschema.Schema) error {
	var budget Budget
	known := map[*jsonschema.Schema]leastCost{}
	for _, s := range reachable(root) {
		switch {
		case !strings.HasPrefix(s.Location, schemaURL+"#"):
			return invalid("schema: %s", outsideReference(s.Location))
		case s.DynamicRef != nil || s.RecursiveRef != nil:
			return invalid("schema: $dynamicRef and $recursiveRef are not supported; use $ref")
		case s.Format != nil && s.Format.Name == "regex":
			return invalid(`schema: the format "regex" is not supported`)
		}
		least, err := leastCostOf(s, 0, known)
		if err != nil {
			return err
		}
		if err := budget.spend(least.steps); err != nil {
			return err
		}
	}
	return nil
}

// leastCost is what a subschema costs for a value with no parts, and the length of the longest chain below it.
type leastCost struct{ steps, chain int }

// leastCostOf counts as charge does for null. It visits each subschema once, so the count itself is always cheap.
func leastCostOf(s *jsonschema.Schema, chain int, known map[*jsonschema.Schema]leastCost) (leastCost, error) {
	least, counted := known[s]
	if chain+least.chain > longestChain {
		return least, errEndlessChain()
	}
	if counted {
		return least, nil
	}
	least.steps = ownSteps(s, nil)
	for _, inner := range inPlace(s) {
		below, err := leastCostOf(inner, chain+1, known)
		if err != nil {
			return least, err
		}
		least.steps = min(least.steps+below.steps, limits.SchemaSteps.Max+1) // The cap prevents an overflow.
		least.chain = max(least.chain, below.chain+1)
	}
	known[s] = least
	return least, nil
}

func errEndlessChain() error {
	return invalid("schema: a $ref leads back to itself, or through more than %d subschemas, without entering the value", longestChain)
}

// partsOf counts the values in a decoded JSON value, including itself.
func partsOf(value any) int { return sumOver(value, func(any) int { return 1 }) }

func textBytes(value any) int {
	return sumOver(value, func(part any) int {
		text, _ := part.(string)
		return len(text)
	})
}

func sumOver(value any, measure func(part any) int) int {
	total := measure(value)
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			total += sumOver(field, measure)
		}
	case []any:
		for _, element := range value {
			total += sumOver(element, measure)
		}
	}
	return total
}
