package rule_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/domain/rule"
)

func TestAMalformedRuleIsRefusedWithThePlaceOfTheMistake(t *testing.T) {
	const command = `{"updateCard": {"done": true}}`
	for fields, want := range map[string]string{
		`"on": ["card", "comment.*", "rule"]`:                                         "<nil>",
		`"schedule": " */15  9-17 * * MON-fri"`:                                       "<nil>",
		`"dueOffset": "0s", "dueIn": "3600s"`:                                         "<nil>",
		`"name": "No trigger"`:                                                        "a rule needs exactly one of",
		`"on": ["card"], "schedule": "@daily"`:                                        "a rule needs exactly one of",
		`"on": ["card", "card.movd"]`:                                                 `on[1]: "card.movd" is not a type of event`,
		`"on": ["rule.failed"]`:                                                       "on[0]: rule.failed cannot trigger a rule",
		`"on": ["card"], "when": "event.card.list == 1"`:                              "when: line 1, column 11: undefined field 'list'",
		`"schedule": "0 25 * * *"`:                                                    "schedule: field 2 (hour): ",
		`"schedule": "0 9 , * *"`:                                                     "schedule: field 3 (day of month): ",
		`"schedule": "0 9 * * someday"`:                                               "schedule: field 5 (day of week): ",
		`"schedule": "0 9 30 feb *"`:                                                  "names a day that never comes",
		`"schedule": "@every 1s"`:                                                     "is not five fields",
		`"schedule": "@every 1s 1 1 1"`:                                               "schedule: field 1 (minute): ",
		`"schedule": "TZ=UTC"`:                                                        "schedule: leave the time zone out",
		`"dueOffset": "0.5s"`:                                                         "dueOffset: give whole seconds",
		`"dueOffset": "-315576000000s"`:                                               "dueOffset: give whole seconds",
		`"schedule": "@daily", "dueIn": "-1s"`:                                        "dueIn: give whole seconds",
		`"dueOffset": "-86400s", "dueIn": "86401s"`:                                   "dueIn: each new card would trigger the rule again",
		`"on": ["card"], "then": [{}]`:                                                "then[0]: the command is empty",
		`"on": ["card"], "then": [{"addCardLabel": {}}]`:                              "then[0].addCardLabel.labelId: is missing",
		`"on": ["card"], "then": [` + strings.Repeat(command+",", 20) + command + `]`: "too many commands in a rule: 21, and the limit is 20",
	} {
		if !strings.Contains(fields, `"then"`) {
			fields += `, "then": [` + command + `]`
		}
		if got := fmt.Sprint(rule.CheckCommands(boardtest.Parse(`{"setRule": {` + fields + `}}`))); !strings.Contains(got, want) {
			t.Errorf("%.100s gives %q, want %q", fields, got, want)
		}
	}
}

func TestTheConditionsOfARequestAreLimitedTogether(t *testing.T) {
	set := boardtest.Parse(`{"setRule": {"on": ["card"], "when": "true` + strings.Repeat(" ", 4092) + `", "then": [{"deleteCard": {}}]}}`)
	if err := rule.CheckCommands(slices.Repeat(set, 16)); err != nil {
		t.Error(err)
	}
	if err := rule.CheckCommands(slices.Repeat(set, 17)); err == nil || !strings.Contains(err.Error(), "a request's conditions") {
		t.Errorf("got %v", err)
	}
}
