package command

import (
	"fmt"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/testenv"
)

func TestRedactingAKeyThatTheBoardNeverHadIsRefused(t *testing.T) {
	s := node(t, testenv.Log(t))
	s.newBoard(t)
	s.do(t, `{"createCard":{"cardId":"c","listId":"l","title":"Secret"}}`, `{"deleteCard":{"cardId":"c"}}`)

	_, err := s.Submit(asUser(t), &boardlogv1.SubmitRequest{BoardId: "b", Commands: boardtest.Parse(`{"redact":{"key":"cards/typo"}}`)})
	if refusal.ReasonOf(err) != refusal.NotFound {
		t.Errorf("a mistyped key gave %v", err)
	}
	s.do(t, `{"redact":{"key":"cards/c"}}`)
	s.do(t, `{"createCard":{"cardId":"d","listId":"l","title":"Secret"}}`, `{"deleteCard":{"cardId":"d"}}`, `{"redact":{"key":"cards/d"}}`)
}

func TestARedactedItemIsErasedFromTheChecklistsThatItLeft(t *testing.T) {
	env := testenv.Log(t)
	s := node(t, env)
	s.newBoard(t)
	for cardID, key := range map[string]string{"one": "cards/one/checklists/z/items/i", "all": "cards/all/checklists/z"} {
		on := func(command, fields string) string {
			return fmt.Sprintf(`{%q:{"cardId":%q,%s}}`, command, cardID, fields)
		}
		s.do(t, on("createCard", `"listId":"l","title":"Card"`), on("addChecklist", `"checklistId":"x","name":"X"`),
			on("addChecklist", `"checklistId":"y","name":"Y"`), on("addChecklist", `"checklistId":"z","name":"Z"`),
			on("addItem", `"checklistId":"x","itemId":"i","text":"SECRET"`), on("addItem", `"checklistId":"z","itemId":"left","text":"Kept"`))
		s.do(t, on("moveItem", `"checklistId":"x","itemId":"i","toChecklistId":"y"`), on("moveItem", `"checklistId":"z","itemId":"left","toChecklistId":"x"`))
		moved := s.do(t, on("moveItem", `"checklistId":"y","itemId":"i","toChecklistId":"z"`))
		s.do(t, fmt.Sprintf(`{"redact":{"key":%q}}`, key))
		s.do(t, fmt.Sprintf(`{"undo":{"requestId":%q}}`, moved.GetRequestId()))
	}

	now, err := env.Boards.Current(t.Context(), eventlog.Board("b"))
	if err != nil {
		t.Fatal(err)
	}
	if kept := now.State.Get("cards/all/checklists/x/items/left"); kept.GetItem().GetText() != "Kept" {
		t.Errorf("an item that had left the checklist is now %v", kept)
	}
	for commit, err := range env.Log.Read(t.Context(), eventlog.Board("b"), eventlog.Mark{}, now.Head) {
		if err != nil {
			t.Fatal(err)
		}
		if events := fmt.Sprint(now.State.BlankAll(commit.Events)); strings.Contains(events, "SECRET") {
			t.Errorf("the text survives in %s", events)
		}
	}
}
