// Package rule decides which runs of a board's rules an event, a scheduled time or a due date sets off.
// board.DecideRun then decides what each run does.
//
// It does no I/O and has no clock. The server and a backtest call the same functions, so they agree.
package rule

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
	"github.com/boardlog/boardlog/internal/domain/validate"
)

const (
	longestDuration = 3660 * 24 * time.Hour
	// shortestPeriod keeps a rule that makes a new due card for each due card from filling its board.
	shortestPeriod = time.Hour
)

// neverTriggers holds the types of event that set off no rule. Nor does an event that is marked as housekeeping.
var neverTriggers = []string{
	api.EventBoardCreated, api.EventBoardImported, api.EventBoardCopied, api.EventBoardPurged, api.EventRanksRespread,
	api.EventRuleFailed, api.EventRuleSkipped, api.EventWorkspaceCreated, api.EventWorkspaceRenamed, api.EventRecordRewound,
}

// CheckCommands refuses the first setRule command of a request that Check refuses.
func CheckCommands(commands []*boardlogv1.Command) error {
	bytes := 0
	for _, command := range commands {
		// A condition that is too long by itself gets the refusal that names its command.
		bytes += min(len(command.GetSetRule().GetWhen()), limits.ConditionBytes.Max)
	}
	if err := limits.RequestConditionBytes.Check(bytes); err != nil {
		return err
	}
	for i, command := range commands {
		if command.GetSetRule() == nil {
			continue
		}
		err := Check(command.GetSetRule())
		if refused, ok := errors.AsType[*refusal.Error](err); ok {
			return refused.AtCommand(i)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Check refuses a rule that is malformed on any board, and names the place of the mistake. Package board checks the
// rule's commands against the board and the caller.
func Check(rule *boardlogv1.SetRule) error {
	if err := limits.RuleCommands.Check(len(rule.GetThen())); err != nil {
		return err
	}
	if err := checkTrigger(rule); err != nil {
		return err
	}
	if err := checkDurations(rule); err != nil {
		return err
	}
	if _, err := conditionOf(rule.GetWhen()); err != nil {
		return err
	}
	return checkForm(rule.GetThen())
}

func checkTrigger(rule *boardlogv1.SetRule) error {
	given := []bool{len(rule.GetOn()) > 0, rule.GetSchedule() != "", rule.GetDueOffset() != nil}
	if len(slices.DeleteFunc(given, func(is bool) bool { return !is })) != 1 {
		return invalid("a rule needs exactly one of on, schedule and dueOffset")
	}
	if err := limits.RuleTypes.Check(len(rule.GetOn())); err != nil {
		return err
	}
	for i, pattern := range rule.GetOn() {
		if !schema.KnownType(pattern) {
			return invalid("on[%d]: %.80q is not a type of event, such as card.moved", i, pattern)
		}
		triggers := func(known string) bool {
			return schema.TypeMatches(pattern, known) && !slices.Contains(neverTriggers, known)
		}
		if !slices.ContainsFunc(schema.EventTypes(), triggers) {
			return invalid("on[%d]: %s cannot trigger a rule", i, pattern)
		}
	}
	if rule.GetSchedule() == "" {
		return nil
	}
	_, err := parseSchedule(rule.GetSchedule())
	return err
}

func checkDurations(rule *boardlogv1.SetRule) error {
	offset, dueIn := rule.GetDueOffset(), rule.GetDueIn()
	unusable := func(length *durationpb.Duration) bool {
		return length.GetNanos() != 0 || length.AsDuration().Abs() > longestDuration
	}
	switch {
	case unusable(offset):
		return invalid("dueOffset: give whole seconds, and at most ten years")
	case dueIn == nil:
		return nil
	case unusable(dueIn) || dueIn.GetSeconds() <= 0:
		return invalid("dueIn: give whole seconds, above zero and at most ten years")
	case offset != nil && offset.AsDuration()+dueIn.AsDuration() < shortestPeriod:
		return invalid("dueIn: each new card would trigger the rule again within an hour; make dueIn longer")
	}
	return nil
}

// checkForm applies the API's validation to a rule's commands, which the request's own validation leaves out
// because they may lack a cardId.
func checkForm(commands []*boardlogv1.Command) error {
	for i, command := range commands {
		if schema.Body(command) == nil {
			return invalid("then[%d]: the command is empty, or of a kind that this server doesn't know", i)
		}
		err := validate.Request(board.WithCard(command, "card"))
		if refused, ok := errors.AsType[*refusal.Error](err); ok {
			refused.Message = fmt.Sprintf("then[%d].%s", i, refused.Message)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func invalid(format string, args ...any) error { return refusal.New(refusal.Invalid, format, args...) }
