package limits

import "github.com/boardlog/boardlog/internal/domain/refusal"

// The limits on application data, which docs/reference/limits.md lists.
var (
	// DataBytes is measured on JSON without spaces.
	DataBytes = Limit{"bytes in a data value", 64 << 10, refusal.TooLarge}
	DataDepth = Limit{"levels of nesting in a data value", 32, refusal.TooLarge}

	BoardNamespaces = Limit{"declared namespaces on a board", 100, refusal.Full}
	SchemaValues    = Limit{"values in a schema", 1_000, refusal.TooLarge}
	// SchemaPatternSize counts a repeated part once for each repetition that it allows.
	SchemaPatternSize = Limit{"parts in a schema's patterns", 10_000, refusal.TooLarge}
	// SchemaSteps is about one for each time that a part of a schema meets a part of a value.
	SchemaSteps = Limit{"steps in a request's schema checks", 200_000, refusal.TooLarge}
)
