package terminal

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// RuleHeader names the columns of RuleRow.
var RuleHeader = []string{"ID", "NAME", "RUNS", "AS", "STATE"}

// RuleRow describes a rule in the cells of a table.
func (n Names) RuleRow(status *boardlogv1.RuleStatus) []string {
	rule := status.GetRule()
	return []string{rule.GetRuleId(), rule.GetName(), triggerOf(rule), n.Person(status.GetAuthorId()), n.ruleState(status)}
}

func triggerOf(rule *boardlogv1.SetRule) string {
	switch offset := rule.GetDueOffset().AsDuration(); {
	case rule.GetSchedule() != "":
		return "at " + rule.GetSchedule()
	case len(rule.GetOn()) > 0:
		return "on " + strings.Join(rule.GetOn(), ", ")
	case rule.GetDueOffset() == nil:
		return "never"
	case offset < 0:
		return formatLength(-offset) + " before a card is due"
	case offset > 0:
		return formatLength(offset) + " after a card is due"
	}
	return "when a card is due"
}

func (n Names) ruleState(status *boardlogv1.RuleStatus) string {
	switch {
	case status.GetRule().GetPaused():
		return "paused"
	case len(status.GetRule().GetThen()) == 0:
		return "has no commands"
	case status.GetNextTime() != nil:
		return "next " + Time(status.GetNextTime(), n.Zone)
	}
	return "running"
}

// Failure says when and why a rule last failed. It returns "" if the rule has not failed.
func (n Names) Failure(status *boardlogv1.RuleStatus) string {
	if status.GetFailure() == nil {
		return ""
	}
	return Time(status.GetFailure().GetTime(), n.Zone) + ": " + Clean(status.GetFailure().GetMessage())
}

// Rule describes a rule in full. It shortens nothing, because people read it to decide whether to resume the rule.
func (n Names) Rule(status *boardlogv1.RuleStatus) (string, error) {
	var text strings.Builder
	line := func(label, value string) {
		if value != "" {
			fmt.Fprintf(&text, "%-8s%s\n", label, Clean(value))
		}
	}
	rule := status.GetRule()
	line("id", rule.GetRuleId())
	line("name", rule.GetName())
	line("runs", triggerOf(rule))
	line("when", rule.GetWhen())
	for _, command := range rule.GetThen() {
		encoded, err := JSON(command)
		if err != nil {
			return "", err
		}
		line("then", strings.TrimSpace(string(encoded)))
	}
	if rule.GetDueIn() != nil {
		line("due in", formatLength(rule.GetDueIn().AsDuration()))
	}
	line("as", n.Person(status.GetAuthorId()))
	line("state", n.ruleState(status))
	line("failed", n.Failure(status))
	return text.String(), nil
}

// Run describes one run of a backtest: a line for its trigger, and one for each thing that it would have done.
func (n Names) Run(run *boardlogv1.RuleRun) string {
	seq := ""
	if run.GetSeq() != 0 {
		seq = strconv.FormatUint(run.GetSeq(), 10)
	}
	text := fmt.Sprintf("%4s  %s  %s", seq, Time(run.GetTime(), n.Zone), Clean(run.GetType()))
	if card := run.GetCard(); card != nil {
		text += " " + Quote(cmp.Or(card.GetTitle(), card.GetId()))
	}
	if run.GetDepth() > 1 {
		text += ", by the rule itself"
	}
	const indent = "\n        "
	switch {
	case run.GetFailure() != "":
		text += indent + "failed: " + Clean(run.GetFailure())
	case len(run.GetEvents()) == 0:
		text += indent + "had nothing to change"
	}
	for _, event := range run.GetEvents() {
		text += indent + n.telling(event).sentence()
	}
	return text + "\n"
}

// RunTally counts the runs of a backtest.
type RunTally struct{ runs, changed, failed int }

// Add counts a run.
func (t *RunTally) Add(run *boardlogv1.RuleRun) {
	t.runs++
	t.changed += min(len(run.GetEvents()), 1)
	t.failed += min(len(run.GetFailure()), 1)
}

func (t RunTally) String() string {
	if t.runs == 0 {
		return "The rule would never have run."
	}
	return fmt.Sprintf("The rule would have run %s, changed the board in %d, and failed in %d.", Count(t.runs, "time"), t.changed, t.failed)
}

// doer names who or what made an event.
func (n Names) doer(event *boardlogv1.Event) string {
	cause := event.GetCause()
	if cause == nil {
		return n.Person(event.GetActorId())
	}
	rule := `rule "` + n.name(api.RuleKey(cause.GetRuleId())) + `"`
	if cause.GetBoardId() != "" {
		rule = "a rule of board " + Clean(cause.GetBoardId())
	}
	if event.GetActorId() == "" {
		return rule
	}
	return n.Person(event.GetActorId()) + ", by " + rule + ","
}

var (
	daysForm = regexp.MustCompile(`^([+-]?[0-9]{1,4})([dw])$`)
	dayUnits = map[string]time.Duration{"d": 24 * time.Hour, "w": 7 * 24 * time.Hour}
)

// ParseLength parses a length of time that a user typed, such as 90m or -3d. A day is 24 hours.
func ParseLength(text string) (time.Duration, error) {
	if parts := daysForm.FindStringSubmatch(text); parts != nil {
		n, _ := strconv.Atoi(parts[1]) // Cannot fail: daysForm matches at most four digits.
		return time.Duration(n) * dayUnits[parts[2]], nil
	}
	length, err := time.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a length of time: write 0, 90m, 2h, 3d or 1w", text)
	}
	return length, nil
}

func formatLength(length time.Duration) string {
	switch {
	case length%dayUnits["d"] == 0:
		return fmt.Sprintf("%dd", length/dayUnits["d"])
	case length%time.Hour == 0:
		return fmt.Sprintf("%dh", length/time.Hour)
	case length%time.Minute == 0:
		return fmt.Sprintf("%dm", length/time.Minute)
	}
	return length.String()
}
