package limits

import "github.com/boardlog/boardlog/internal/domain/refusal"

// The limits on conditions and rules, which docs/reference/limits.md lists.
var (
	ConditionBytes = Limit{"bytes in a condition", 4 << 10, refusal.TooLarge}
	// ConditionCost is in CEL's units: about one for each operation, or for ten characters that it reads.
	ConditionCost = Limit{"steps in a condition", 100_000, refusal.TooLarge}
	// RequestConditionBytes bounds the time that one request takes to compile.
	RequestConditionBytes = Limit{"bytes in a request's conditions", 64 << 10, refusal.TooLarge}

	BoardRules       = Limit{"rules on a board", 100, refusal.Full}
	RuleTypes        = Limit{"types of event in a rule", 100, refusal.TooLarge}
	RuleCommands     = Limit{"commands in a rule", 20, refusal.TooLarge}
	RuleCommandBytes = Limit{"bytes in a rule's commands", 32 << 10, refusal.TooLarge}
	ScheduleBytes    = Limit{"bytes in a schedule", 256, refusal.TooLarge}

	ChainDepth = Limit{"rules set off by one request, one after another", 5, refusal.Full}
	// ChainFanOut bounds the runs at each depth of a chain. Without it, one rule that creates 20 cards for each new
	// card would make three million of them within the depth limit.
	ChainFanOut = Limit{"branches in a chain of rules", 1_000, refusal.Full}

	// BacktestTriggers counts the runs that events set off, and every scheduled time and due date.
	BacktestTriggers = Limit{"triggers in a backtest", 100_000, refusal.TooLarge}
)
