package limits

import "github.com/boardlog/boardlog/internal/domain/refusal"

// The limits on the size of a report, which docs/reference/limits.md lists.
var (
	ReportBuckets = Limit{"periods times groups in a report", 50_000, refusal.TooLarge}
	FlowPeriods   = Limit{"periods in a flow report", 20_000, refusal.TooLarge}
	FlowPoints    = Limit{"periods times lists in a flow report", 1_000_000, refusal.TooLarge}
)
