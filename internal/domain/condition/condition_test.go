package condition_test

import (
	"fmt"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/condition"
)

func TestConditions(t *testing.T) {
	event := &boardlogv1.Event{
		Seq: 7, Type: "card.moved", Card: &boardlogv1.CardContext{Title: "SECRET", ListId: "done", LabelIds: make([]string, 100)},
		Changes: []*boardlogv1.Change{{After: &boardlogv1.Record{Value: &boardlogv1.Record_Card{Card: &boardlogv1.Card{Done: true}}}}},
	}
	const ten, tooCostly = "[0,1,2,3,4,5,6,7,8,9]", "too many steps in a condition"
	for source, want := range map[string]string{
		" ":                            "true",
		`event.card.list_id == "done"`: "true",
		`event.card.list_id == "todo"`: "false",
		`event.seq > 3 && event.changes.exists(c, c.after.card.done && !c.before.card.done)`: "true",
		`event.card.title.lowerAscii().matches("^sec") && !has(event.cause)`:                 "true",
		`event.changes[0].after.member.role == Role.ROLE_UNSPECIFIED`:                        "true",
		`event.card.title.split(" ").exists(w, w.replace("S", "s").contains("sE"))`:          "true",

		"true &&\n event.card.listId == 1": "refused: when: line 2, column 12: undefined field 'listId'; write field names",
		`event.type ==`:                    "refused: when: line 1, column 14: Syntax error",
		`event.type`:                       "refused: when: line 1, column 1: it must give true or false",
		`event.type.matches("(")`:          "refused: when: line 1, column 20: invalid matches argument",
		"true" + strings.Repeat(" ", 4093): "refused: too many bytes in a condition: 4097",
		strings.Repeat("(", 2000):          "refused: when: ",
		strings.Repeat(ten+".all(a, ", 6) + "true" + strings.Repeat(")", 6): "refused: " + tooCostly,

		`event.type.replace("", event.type) == ""`:                  "refused: when: line 1, column 19: the new text for replace must be",
		`event.type.split("").join(event.type) == ""`:               "refused: when: line 1, column 26: a condition cannot use join",
		`[event.changes].all(a, [a + a].all(b, size(b) > 0))`:       "refused: when: line 1, column 1: a condition cannot put a list",
		`event.changes.map(c, dyn(event.changes)).size() > 0`:       "refused: when: ",
		`{"a": event.changes}.a.size() > 0`:                         "refused: when: line 1, column 1: a condition cannot put a list",
		`[Card{label_ids: event.card.label_ids}].all(c, c.done)`:    "refused: when: line 1, column 6: a condition cannot make a message",
		`event.changes.filter(c, has(c.after)).map(c, c.key) != []`: "true",
		`event.card.list_id in ["todo", "done", event.card.title]`:  "true",

		"event.type" + strings.Repeat(`.replace("", "0123456789")`, 9) + ` == ""`: "refused: " + tooCostly,

		`event.changes[3].key == ""`:                                  "failed: when: line 1, column 17: index out of bounds",
		`{"a": true}[event.card.title]`:                               "failed: when: line 1, column 12: no such key",
		`timestamp(event.card.title) > event.time`:                    "failed: when: line 1, column 10: ",
		strings.Repeat("event.card.label_ids.all(a, ", 3) + "true)))": "failed: " + tooCostly,
	} {
		if got := outcome(source, event); !strings.HasPrefix(got, want) || strings.Contains(got, "SECRET") {
			t.Errorf("%.80q gives %q, want %q", source, got, want)
		}
	}
}

func outcome(source string, event *boardlogv1.Event) string {
	compiled, err := condition.Compile("when", source)
	if err != nil {
		return "refused: " + err.Error()
	}
	holds, err := compiled.Holds(event)
	if err != nil {
		return "failed: " + err.Error()
	}
	return fmt.Sprint(holds)
}
