package server

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/archive"
	"github.com/boardlog/boardlog/internal/formats/importfile"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

const (
	cardC    = `{"createCard":{"cardId":"c","listId":"todo","title":"Card"}}`
	moveC    = `{"moveCard":{"cardId":"c","listId":%q}}`
	whenDone = `"on":["card.moved"],"when":"event.card.list_id == 'done'"`
)

// ruleEvents returns the events that a board's rules have made.
func ruleEvents(t testing.TB, user *servertest.Client, boardID string) []*boardlogv1.Event {
	return slices.DeleteFunc(user.History(t, boardID, ""), func(event *boardlogv1.Event) bool {
		return event.GetCause() == nil || event.GetCause().GetRuleId() == "probe"
	})
}

// settleRules returns once the rules have handled every event so far. It relies on their order within a board.
func settleRules(t testing.TB, user *servertest.Client, boardID string) {
	t.Helper()
	sent := user.Do(t, boardID, `{"setRule":{"ruleId":"probe","on":["field.created"],"then":[{"createLabel":{}}]}},
		{"createField":{"name":"Probe","type":"FIELD_TYPE_TEXT"}}`)
	testenv.Eventually(t, "the probe has run", func() bool {
		return slices.ContainsFunc(user.History(t, boardID, sent.GetCursor()), func(event *boardlogv1.Event) bool {
			return event.GetCause().GetSeq() == lastSeq(sent)
		})
	})
}

// awaitRuleEvents waits for the rules to have made events of exactly these types, and returns them.
func awaitRuleEvents(t testing.TB, user *servertest.Client, boardID string, types ...string) []*boardlogv1.Event {
	t.Helper()
	testenv.Eventually(t, "the rules have run", func() bool { return len(ruleEvents(t, user, boardID)) >= len(types) })
	settleRules(t, user, boardID)
	events := ruleEvents(t, user, boardID)
	var got []string
	for _, event := range events {
		got = append(got, event.GetType())
	}
	if !slices.Equal(got, types) {
		t.Fatalf("the rules made %v, want %v", got, types)
	}
	return events
}

func statusOf(t testing.TB, user *servertest.Client, boardID, ruleID string) *boardlogv1.RuleStatus {
	rules := servertest.Must(user.Rule.ListRules(t.Context(), &boardlogv1.ListRulesRequest{BoardId: boardID})).GetRules()
	return rules[slices.IndexFunc(rules, func(status *boardlogv1.RuleStatus) bool { return status.GetRule().GetRuleId() == ruleID })]
}

func TestRules(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	for name, test := range map[string]func(t *testing.T, server *servertest.Server, owner *servertest.Client, boardID string){
		"author": aRuleActsAsItsAuthorIsNow, "loop": twoRulesThatTriggerEachOtherStop, "past": anEventMeetsTheRulesOfItsTime,
		"due": aDueDateTriggersARule, "backtest": aBacktestEqualsTheLiveRule, "import": anImportedRuleActsAsNobody,
		"scope": aLimitedTokenSetsNoRuleBeyondItsBoards,
	} {
		t.Run(name, func(t *testing.T) {
			owner := server.NewUser(t, name)
			owner.NewBoard(t, name)
			owner.Do(t, name, cardC)
			test(t, server, owner, name)
		})
	}
}

func aRuleActsAsItsAuthorIsNow(t *testing.T, server *servertest.Server, owner *servertest.Client, boardID string) {
	author := server.NewUser(t, "author")
	const setRole = `{"setMember":{"userId":%q,"role":%q}}`
	owner.Do(t, boardID, setRole, author.UserID, "ROLE_EDITOR")
	author.Do(t, boardID, `{"setRule":{"ruleId":"r",`+whenDone+`,"then":[{"moveCard":{"listId":"todo"}}]}}`)
	moved := owner.Do(t, boardID, moveC, "done")
	made := awaitRuleEvents(t, owner, boardID, api.EventCardMoved)[0]
	if cause := made.GetCause(); made.GetActorId() != author.UserID || cause.GetRuleId() != "r" || cause.GetSeq() != lastSeq(moved) {
		t.Errorf("the rule made %v", made)
	}

	owner.Do(t, boardID, setRole+","+moveC, author.UserID, "ROLE_VIEWER", "done")
	awaitRuleEvents(t, owner, boardID, api.EventCardMoved, api.EventRuleFailed)
	if failure := statusOf(t, author, boardID, "r").GetFailure(); !strings.Contains(failure.GetMessage(), "then[0].moveCard: this needs ROLE_EDITOR") {
		t.Errorf("the failure is %v", failure)
	}

	owner.Do(t, boardID, moveC+","+moveC, "todo", "done")
	testenv.Eventually(t, "the author has one notification of both failures", func() bool {
		inbox := servertest.Must(author.Notification.ListNotifications(t.Context(), &boardlogv1.ListNotificationsRequest{})).GetNotifications()
		return len(inbox) == 1 && inbox[0].GetReason() == "rule_failed" && inbox[0].GetCount() == 2 &&
			strings.Contains(inbox[0].GetExcerpt(), "this needs ROLE_EDITOR")
	})

	servertest.Must(server.Operator.User.UpdateUser(t.Context(), &boardlogv1.UpdateUserRequest{UserId: author.UserID, Disabled: new(true)}))
	owner.Do(t, boardID, setRole+","+moveC+","+moveC, author.UserID, "ROLE_EDITOR", "todo", "done")
	awaitRuleEvents(t, owner, boardID, api.EventCardMoved, api.EventRuleFailed, api.EventRuleFailed, api.EventRuleFailed)
	if failure := statusOf(t, owner, boardID, "r").GetFailure(); !strings.Contains(failure.GetMessage(), "can no longer sign in") {
		t.Errorf("the failure is %v", failure)
	}
}

func twoRulesThatTriggerEachOtherStop(t *testing.T, _ *servertest.Server, owner *servertest.Client, boardID string) {
	owner.Do(t, boardID, `{"setRule":{"ruleId":"back",`+whenDone+`,"then":[{"moveCard":{"listId":"todo"}}]}},
		{"setRule":{"ruleId":"forth","on":["card.moved"],"when":"event.card.list_id == 'todo'","then":[{"moveCard":{"listId":"done"}}]}},
		`+moveC, "done")
	awaitRuleEvents(t, owner, boardID, append(slices.Repeat([]string{api.EventCardMoved}, 5), api.EventRuleFailed)...)
	if failure := statusOf(t, owner, boardID, "forth").GetFailure(); !strings.Contains(failure.GetMessage(), "6, and the limit is 5") {
		t.Errorf("the failure is %v", failure)
	}

	// A chain is counted across boards too.
	owner.NewBoard(t, "loop2")
	const sendBack = `{"setRule":{"on":["card.moved_in"],"then":[{"moveCardToBoard":{"toBoardId":%q,"listId":"todo"}}]}}`
	owner.Do(t, "loop2", sendBack, boardID)
	owner.Do(t, boardID, sendBack+`,{"moveCardToBoard":{"cardId":"c","toBoardId":"loop2","listId":"todo"}}`, "loop2")
	testenv.Eventually(t, "the chain has stopped", func() bool {
		events := ruleEvents(t, owner, boardID)
		return len(events) == 6+6 && events[11].GetType() == api.EventRuleFailed
	})
}

func anEventMeetsTheRulesOfItsTime(t *testing.T, _ *servertest.Server, owner *servertest.Client, boardID string) {
	const set = `{"setRule":{"ruleId":"r","on":["card.created"],"then":[{"addComment":{"text":%q}}]}}`
	owner.Do(t, boardID, strings.Join([]string{addCard, set, addCard, addCard, set, addCard}, ","), "first", "second")
	var texts []string
	for _, event := range awaitRuleEvents(t, owner, boardID, slices.Repeat([]string{api.EventCommentAdded}, 3)...) {
		texts = append(texts, event.GetChanges()[0].GetAfter().GetComment().GetText())
	}
	if !slices.Equal(texts, []string{"first", "first", "second"}) {
		t.Errorf("the comments are %q", texts)
	}
}

func aDueDateTriggersARule(t *testing.T, _ *servertest.Server, owner *servertest.Client, boardID string) {
	const setDue = `{"updateCard":{"cardId":"c","due":%q}}`
	owner.Do(t, boardID, `{"setRule":{"ruleId":"r","dueOffset":"-3600s","then":[{"addComment":{"text":"Soon"}}]}},`+setDue, "2999-01-01T01:00:00Z")
	if next := statusOf(t, owner, boardID, "r").GetNextTime().AsTime(); next.Format(time.DateTime) != "2999-01-01 00:00:00" {
		t.Errorf("the next time is %v", next)
	}
	soon := time.Now().Add(200 * time.Millisecond)
	owner.Do(t, boardID, setDue, soon.Add(time.Hour).Format(time.RFC3339Nano))
	made := awaitRuleEvents(t, owner, boardID, api.EventCommentAdded)[0]
	if !made.GetCause().GetTime().AsTime().Equal(soon) || made.GetTime().AsTime().Before(soon.Truncate(time.Microsecond)) {
		t.Errorf("for %v, the rule made %v", soon, made)
	}
}

// effect describes an event without the ids and times that differ between two boards.
func effect(event *boardlogv1.Event) string {
	card := event.GetChanges()[0].GetAfter().GetCard()
	return fmt.Sprintln(event.GetSeq(), event.GetType(), event.GetCause().GetSeq(), event.GetCard(), card.GetRank(), card.GetDone())
}

func aBacktestEqualsTheLiveRule(t *testing.T, _ *servertest.Server, owner *servertest.Client, boardID string) {
	const rule = `{"ruleId":"r","on":["card.moved","card.completed"],"when":"event.card.list_id == 'done'",
		"then":[{"updateCard":{"done":true}}, {"addCardLabel":{"labelId":"x"}}, {"moveCard":{"first":true}}]}`
	requests := []string{
		`{"createCard":{"cardId":"d","listId":"todo","title":"Other"}}`,
		fmt.Sprintf(moveC, "done"), `{"updateCard":{"cardId":"c","title":"Renamed"}}`, `{"moveCard":{"cardId":"d","listId":"done"}}`,
		fmt.Sprintf(moveC, "todo"), fmt.Sprintf(moveC, "done"), `{"deleteLabel":{"labelId":"x"}},` + fmt.Sprintf(moveC, "todo"),
		fmt.Sprintf(moveC, "done"), `{"createLabel":{"labelId":"x"}}`,
	}
	// Where the live board sets the rule, this one makes another event, so that their events are numbered alike.
	owner.Do(t, boardID, `{"createLabel":{"labelId":"x"}}, {"createLabel":{}}`)
	var ends []uint64
	for _, commands := range requests {
		ends = append(ends, lastSeq(owner.Do(t, boardID, "%s", commands)))
	}
	var runs []*boardlogv1.RuleRun
	request := servertest.Parse[boardlogv1.BacktestRuleRequest](`{"boardId":%q,"pageSize":4,"rule":%s}`, boardID, rule)
	for more := true; more; more = request.GetPageToken() != "" {
		page := servertest.Must(owner.Rule.BacktestRule(t.Context(), request))
		runs, request.PageToken = append(runs, page.GetRuns()...), page.GetNextPageToken()
	}
	if len(runs) < 8 || len(ruleEvents(t, owner, boardID)) > 0 {
		t.Fatalf("the backtest has %d runs, or stored some", len(runs))
	}

	owner.NewBoard(t, "live")
	owner.Do(t, "live", cardC+`,{"createLabel":{"labelId":"x"}},{"setRule":%s}`, rule)
	var want []string
	for i, commands := range requests {
		owner.Do(t, "live", "%s", commands)
		for ; len(runs) > 0 && runs[0].GetSeq() <= ends[i]; runs = runs[1:] {
			for _, event := range runs[0].GetEvents() {
				want = append(want, effect(event))
			}
			if len(runs[0].GetEvents()) == 0 {
				want = append(want, runs[0].GetFailure())
			}
		}
		testenv.Eventually(t, "the rule has run", func() bool { return len(ruleEvents(t, owner, "live")) >= len(want) })
	}
	settleRules(t, owner, "live")
	var got []string
	for _, event := range ruleEvents(t, owner, "live") {
		switch event.GetType() {
		case api.EventRuleSkipped:
			got = append(got, "")
		case api.EventRuleFailed:
			got = append(got, event.GetChanges()[0].GetAfter().GetRuleFailure().GetMessage())
		default:
			got = append(got, effect(event))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func anImportedRuleActsAsNobody(t *testing.T, server *servertest.Server, owner *servertest.Client, boardID string) {
	owner.Do(t, boardID, `{"setRule":{"ruleId":"r",`+whenDone+`,"then":[{"addComment":{"text":"Done"}}]}},`+moveC, "done")
	awaitRuleEvents(t, owner, boardID, api.EventCommentAdded)
	var export bytes.Buffer
	noNames := func([]string) (map[string]string, error) { return nil, nil }
	if err := archive.WriteJSON(&export, boardID, importfile.HistoryOf(owner.History(t, boardID, "")), noNames); err != nil {
		t.Fatal(err)
	}
	// An operator's import keeps the author, who is still an admin.
	importer := server.Operator
	imported := servertest.Must(importer.Import.ImportBoard(t.Context(), &boardlogv1.ImportBoardRequest{BoardId: "imported", File: export.Bytes()}))
	if !strings.Contains(fmt.Sprint(imported.GetNotes()), "Rules were paused") {
		t.Errorf("the notes are %v", imported.GetNotes())
	}
	importer.Do(t, "imported", moveC+","+moveC+`,{"resumeRule":{"ruleId":"r"}},`+moveC+","+moveC, "todo", "done", "todo", "done")
	if made := awaitRuleEvents(t, importer, "imported", api.EventCommentAdded, api.EventCommentAdded)[1]; made.GetActorId() != importer.UserID {
		t.Errorf("the resumed rule made %v", made)
	}
}

func aLimitedTokenSetsNoRuleBeyondItsBoards(t *testing.T, server *servertest.Server, owner *servertest.Client, boardID string) {
	owner.NewBoard(t, "beyond")
	token := servertest.Must(owner.User.CreateToken(t.Context(), servertest.Parse[boardlogv1.CreateTokenRequest](`{"scope":{"boardIds":[%q]}}`, boardID)))
	limited := servertest.Dial(t, server.URL, token.GetToken())
	const rule = `{"ruleId":"r",` + whenDone + `,"then":[{"moveCardToBoard":{"toBoardId":"beyond","listId":"todo"}}]}`
	_, err := limited.Try(t, boardID, `{"setRule":`+rule+`}`)
	servertest.Refused(t, err, refusal.BoardNotFound)
	_, err = limited.Rule.BacktestRule(t.Context(), servertest.Parse[boardlogv1.BacktestRuleRequest](`{"boardId":%q,"rule":%s}`, boardID, rule))
	servertest.Refused(t, err, refusal.BoardNotFound)

	owner.Do(t, boardID, `{"setRule":`+rule+`}`)
	limited.Do(t, boardID, `{"undo":{"seq":%d}}`, lastSeq(owner.Do(t, boardID, `{"deleteRule":{"ruleId":"r"}}`)))
	_, err = limited.Try(t, boardID, `{"resumeRule":{"ruleId":"r"}}`)
	servertest.Refused(t, err, refusal.BoardNotFound)
}
