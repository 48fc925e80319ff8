package rule_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/rule"
)

// story is a board's history, which starts on Sunday 1 March 2026.
type story struct {
	t        *testing.T
	state    *board.State
	requests [][]*boardlogv1.Event
}

func day(n float64) time.Time {
	return time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration((n - 1) * 24 * float64(time.Hour)))
}

func as(at time.Time) board.Request {
	return board.Request{ID: ids.New(), Target: "b", Caller: board.Caller{ID: "usr_ann"}, Now: at, NewID: ids.New}
}

func newStory(t *testing.T) *story {
	s := &story{t: t, state: board.Empty()}
	return s.on(1, `{"createBoard": {"name": "B", "timeZone": "Europe/Berlin"}}`, `{"createLabel": {"labelId": "late"}}`,
		`{"createList": {"listId": "todo", "name": "To do"}}`, `{"createList": {"listId": "done", "name": "Done"}}`)
}

func (s *story) on(n float64, commands ...string) *story {
	decision, err := board.Decide(s.state, as(day(n)), boardtest.Parse(commands...))
	if err != nil {
		s.t.Fatal(err)
	}
	s.state, s.requests = decision.State, append(s.requests, decision.Events)
	return s
}

func card(id, due string) string {
	return fmt.Sprintf(`{"createCard": {"cardId": %q, "listId": "todo", "title": %[1]q, "due": "2026-%s:00:00Z"}}`, id, due)
}

// backtest returns a line for each run up to a day.
func (s *story) backtest(fields string, end float64) (lines []string) {
	backtest, err := rule.NewBacktest(board.Empty(), rule.Trial{
		Request: as(day(1)), Role: boardlogv1.Role_ROLE_EDITOR, Rule: boardtest.Parse(`{"setRule": {` + fields + `}}`)[0].GetSetRule(),
		Stop:   s.t.Context().Err,
		Report: func(run *boardlogv1.RuleRun) error { lines = append(lines, describe(run)); return nil },
	})
	for i := 0; err == nil && i < len(s.requests); i++ {
		err = backtest.Add(s.requests[i])
	}
	if err == nil {
		err = backtest.Until(day(end))
	}
	if err != nil {
		s.t.Fatal(err)
	}
	return lines
}

func describe(run *boardlogv1.RuleRun) string {
	words := []string{run.GetTime().AsTime().Format("01-02T15"), run.GetCard().GetTitle(), run.GetFailure()}
	for _, event := range run.GetEvents() {
		words = append(words, event.GetType())
		if change := event.GetChanges()[0]; change.GetBefore() == nil && change.GetAfter().GetCard().GetDue() != nil {
			words = append(words, "due", change.GetAfter().GetCard().GetDue().AsTime().Format("01-02T15"))
		}
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func same(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestARecurringCardKeepsItsLocalTime(t *testing.T) {
	s := newStory(t).on(5, `{"updateBoard": {"archived": true}}`).on(17, `{"updateBoard": {"archived": false}}`)
	same(t, s.backtest(`"schedule": "0 9 * * mon", "dueIn": "86400s",
		"then": [{"createCard": {"listId": "todo", "title": "Bins"}}, {"addChecklist": {"name": "Steps"}}]`, 31),
		"03-02T08 card.created due 03-03T08 checklist.added",
		"03-23T08 card.created due 03-24T08 checklist.added",
		"03-30T07 card.created due 03-31T07 checklist.added")
}

func TestADueDateTriggersOnceForEachOpenCard(t *testing.T) {
	s := newStory(t).on(2, card("kept", "03-10T12"), card("done", "03-10T12"), card("put-off", "03-10T12"), card("past", "02-01T12")).
		on(3, `{"updateCard": {"cardId": "done", "done": true}}`, `{"updateCard": {"cardId": "put-off", "due": "2026-03-20T12:00:00Z"}}`).
		on(12, `{"updateCard": {"cardId": "done", "done": false}}`, `{"updateCard": {"cardId": "kept", "clearDue": true}}`).
		on(13, `{"updateCard": {"cardId": "kept", "due": "2026-03-10T12:00:00Z"}}`)
	same(t, s.backtest(`"dueOffset": "-86400s", "then": [{"addCardLabel": {"labelId": "late"}}]`, 31),
		"03-02T00 past card.label_added", "03-09T12 kept card.label_added", "03-19T12 put-off card.label_added")
}

func TestAnAllDayCardRecursAtTheEndOfItsDayWhenTheClocksChange(t *testing.T) {
	s := newStory(t).on(2, `{"createCard": {"cardId": "rent", "listId": "todo", "title": "rent", "dueDay": "2026-03-24"}}`)
	same(t, s.backtest(`"dueOffset": "0s", "dueIn": "604800s", "then": [{"copyCard": {}}]`, 26), "03-24T22 rent card.copied due 03-31T21")
}

func TestACardThatRecursFromItsDueDateSkipsThePeriodsThatHavePassed(t *testing.T) {
	same(t, newStory(t).on(2, card("rent", "01-06T12")).backtest(`"dueOffset": "0s", "dueIn": "604800s", "then": [{"copyCard": {}}]`, 12),
		"03-02T00 rent card.copied due 03-03T12", "03-03T12 rent card.copied due 03-10T12", "03-10T12 rent card.copied due 03-17T12")
}

func TestABacktestMeetsTheRulesOwnWork(t *testing.T) {
	move := func(listID string) string { return `{"moveCard": {"cardId": "c", "listId": "` + listID + `"}}` }
	s := newStory(t).on(2, card("c", "04-01T00")).on(3, move("done")).on(4, move("todo")).on(5, move("done"))
	const onDone = `"on": ["card.moved"], "when": "event.card.list_id == 'done'", `
	same(t, s.backtest(onDone+`"then": [{"addCardLabel": {"labelId": "late"}}]`, 9), "03-03T00 c card.label_added", "03-05T00 c")
	same(t, s.backtest(onDone+`"then": [{"deleteCard": {}}]`, 9), "03-03T00 c card.deleted")
}

func TestAChainStopsAtItsDepthAndAtItsWidth(t *testing.T) {
	const create = `{"createCard": {"listId": "todo", "title": "More"}}`
	s := newStory(t).on(2, card("c", "04-01T00"))
	for copies, want := range map[int]struct {
		runs int
		stop string
	}{
		1:  {5, "one after another: 6, and the limit is 5"},
		11: {1 + 11 + 121, "branches in a chain of rules: 1331, and the limit is 1000"},
	} {
		lines := s.backtest(`"on": ["card.created"], "then": [`+strings.Repeat(create+",", copies-1)+create+`]`, 3)
		if last := lines[len(lines)-1]; len(lines) != want.runs+1 || !strings.Contains(last, want.stop) {
			t.Errorf("%d new cards for each give %d runs, ending in %q", copies, len(lines), last)
		}
	}
}

func TestAScheduleRunsOnceAfterDowntime(t *testing.T) {
	const then = `"then": [{"createCard": {"listId": "todo", "title": "New"}}]`
	s := newStory(t).on(1, `{"setRule": {"ruleId": "daily", "schedule": "0 9 * * *", `+then+`}}`,
		`{"setRule": {"ruleId": "fifth", "schedule": "0 9 * * *", "when": "event.time.getDate() == 5", `+then+`}}`)
	rules := rule.SetOf("b", s.state)
	var got []string
	for _, firing := range rules.OnTime(s.state, day(2), day(20)) {
		got = append(got, firing.Cause.GetRuleId()+firing.Cause.GetTime().AsTime().Format(" 01-02T15"))
	}
	same(t, got, "fifth 03-05T08", "daily 03-19T08")
	if first, again := rules.OnTime(s.state, day(19), day(20)), rules.OnTime(s.state, day(18), day(20.1)); first[0].RequestID != again[0].RequestID {
		t.Error("a retry for the same time has another request id")
	}
}

func TestAScheduleThatKeepsFailingSaysSoTwiceADay(t *testing.T) {
	s := newStory(t).on(1, `{"setRule": {"ruleId": "r", "schedule": "@hourly", "then": [{"deleteCard": {"cardId": "gone"}}]}}`)
	var stored []string
	for at := day(2); at.Before(day(3)); at = at.Add(time.Hour) {
		if at.Hour() == 15 {
			s.on(2.6, card("gone", "04-01T00"))
		}
		run := rule.SetOf("b", s.state).OnTime(s.state, at, at)[0]
		decision, err := board.DecideRun(s.state, as(at), run.Run)
		if err != nil {
			t.Fatal(err)
		}
		if !run.Repeats(s.state, decision) {
			s.state, stored = decision.State, append(stored, at.Format("15 ")+decision.Events[0].GetType())
		}
	}
	same(t, stored, "00 rule.failed", "12 rule.failed", "15 card.deleted")
}
