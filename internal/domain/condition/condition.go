// Package condition compiles and evaluates conditions: CEL expressions over one variable, event, which is a
// boardlog.v1.Event with the field names of the .proto files.
//
// A condition does no I/O and has no clock, so it gives the same answer whenever it sees the same event. Its size
// and its cost are limited.
package condition

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// Condition is a compiled condition. It is safe for concurrent use. A nil Condition always holds.
type Condition struct {
	field   string
	program cel.Program
	places  *ast.SourceInfo
}

// environment pins the version of each library, so that a saved condition keeps its meaning.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	const stringsVersion, regexInstructions = 5, 1_000
	return cel.NewEnv(
		cel.Types(new(boardlogv1.Event)), cel.Container("boardlog.v1"),
		cel.Variable("event", cel.ObjectType("boardlog.v1.Event")),
		cel.CrossTypeNumericComparisons(true), cel.RegexProgramSizeLimit(regexInstructions),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateRegexLiterals()),
		ext.Strings(ext.StringsVersion(stringsVersion)),
	)
})

// Compile returns the condition in source, or nil if source is blank. A refusal starts with field, which names
// the source in the caller's request, and gives the line and column of the mistake.
func Compile(field, source string) (*Condition, error) {
	if err := limits.ConditionBytes.Check(len(source)); err != nil {
		return nil, err
	}
	if strings.TrimSpace(source) == "" {
		return nil, nil
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, mistake(field, first.Location, first.Message+hintFor(first.Message))
	}
	if gives := checked.OutputType(); !gives.IsExactType(cel.BoolType) {
		return nil, mistake(field, common.NewLocation(1, 0), fmt.Sprintf("it must give true or false, and this gives %s", gives))
	}
	if err := checkGrowth(field, checked.NativeRep()); err != nil {
		return nil, err
	}
	estimate, err := env.EstimateCost(checked, smallEvent{})
	if err != nil {
		return nil, mistake(field, common.NoLocation, err.Error())
	}
	if estimate.Max > uint64(limits.ConditionCost.Max) {
		return nil, limits.ConditionCost.Passed()
	}
	program, err := env.Program(checked, cel.CostLimit(uint64(limits.ConditionCost.Max)), cel.EvalOptions(cel.OptOptimize))
	if err != nil {
		return nil, mistake(field, common.NoLocation, err.Error())
	}
	return &Condition{field: field, program: program, places: checked.NativeRep().SourceInfo()}, nil
}

// Holds reports whether the condition is true of an event. It returns a refusal if the condition has no answer, as
// with an index past the end of a list, or costs too much. The refusal repeats none of the event's text, so it may
// be stored where a redaction would not reach it.
func (c *Condition) Holds(event *boardlogv1.Event) (bool, error) {
	if c == nil {
		return true, nil
	}
	result, _, err := c.program.Eval(map[string]any{"event": event})
	if err == nil {
		return result == types.True, nil
	}
	if cancelled, ok := errors.AsType[interpreter.EvalCancelledError](err); ok && cancelled.Cause == interpreter.CostLimitExceeded {
		return false, limits.ConditionCost.Passed()
	}
	var place common.Location = common.NoLocation
	if failed, ok := errors.AsType[*types.Err](err); ok {
		place = c.places.GetStartLocation(failed.NodeID())
	}
	return false, mistake(c.field, place, causeOf(err))
}

func mistake(field string, at common.Location, message string) error {
	if at == nil || at.Line() < 1 {
		return refusal.New(refusal.Invalid, "%s: %.300s", field, message)
	}
	return refusal.New(refusal.Invalid, "%s: line %d, column %d: %.300s", field, at.Line(), max(at.Column(), 0)+1, message)
}

func hintFor(message string) string {
	if strings.HasPrefix(message, "undefined field") && message != strings.ToLower(message) {
		return "; write field names as in the .proto files, such as list_id"
	}
	return ""
}

// causeOf describes an error of evaluation without the values that CEL puts in its messages.
func causeOf(err error) string {
	for _, known := range []string{
		"index out of bounds", "index out of range", "no such key", "no such overload", "division by zero",
		"modulus by zero", "overflow", "type conversion error", "unknown time zone", "error parsing regexp",
	} {
		if strings.Contains(err.Error(), known) {
			return known
		}
	}
	return "it has no answer for this event"
}

// smallEvent estimates costs as if each text and list of the event had one element. So Compile refuses only a
// condition that is too costly by itself. Holds enforces the limit for each real event.
type smallEvent struct{}

func (smallEvent) EstimateSize(node cost.AstNode) *cost.SizeEstimate {
	if size := node.ComputedSize(); size != nil {
		return size
	}
	return &cost.SizeEstimate{Max: 1}
}

func (smallEvent) EstimateCallCost(_, _ string, _ *cost.AstNode, _ []cost.AstNode) *cost.CallEstimate {
	return nil
}
