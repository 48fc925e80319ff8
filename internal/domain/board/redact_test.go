package board_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
)

func TestRedactionLeavesNoTextInEventsOrPastStates(t *testing.T) {
	w := newWorld()
	for _, command := range []string{
		`{"createBoard": {"name": "SECRET", "description": "SECRET"}}`,
		`{"createList": {"listId": "a", "name": "SECRET"}}`,
		`{"createList": {"listId": "b", "name": "SECRET"}}`,
		`{"createLabel": {"labelId": "l", "name": "SECRET"}}`,
		`{"createField": {"fieldId": "f", "name": "SECRET", "type": "FIELD_TYPE_CHOICE", "options": [{"name": "SECRET"}]}}`,
		`{"createField": {"fieldId": "t", "name": "Text", "type": "FIELD_TYPE_TEXT"}}`,
		`{"createField": {"fieldId": "n", "name": "Number", "type": "FIELD_TYPE_NUMBER"}}`,
		`{"createCard": {"cardId": "c", "listId": "a", "title": "SECRET", "description": "SECRET"}}`,
		`{"createCard": {"cardId": "c-2", "listId": "a", "title": "KEPT"}}`,
		`{"moveCard": {"cardId": "c", "listId": "b"}}`,
		`{"addComment": {"cardId": "c", "commentId": "m", "text": "SECRET"}}`,
		`{"deleteComment": {"cardId": "c", "commentId": "m"}}`,
		`{"addAttachment": {"cardId": "c", "url": "https://example.com/SECRET", "name": "SECRET"}}`,
		`{"addChecklist": {"cardId": "c", "checklistId": "k", "name": "SECRET"}}`,
		`{"addItem": {"cardId": "c", "checklistId": "k", "text": "SECRET"}}`,
		`{"setFieldValue": {"cardId": "c", "fieldId": "t", "value": {"text": "SECRET"}}}`,
		`{"setFieldValue": {"cardId": "c", "fieldId": "n", "value": {"number": 271828}}}`,
	} {
		w.must(t, ann, "main", command)
	}
	for _, key := range []string{"cards/c", "lists/a", "lists/b", "labels/l", "fields/f", "board"} {
		w.must(t, ann, "main", fmt.Sprintf(`{"redact": {"key": %q}}`, key))
	}
	leaks := func(value any) bool {
		text := fmt.Sprint(value)
		return strings.Contains(text, "SECRET") || strings.Contains(text, "271828")
	}
	log, replayed := w.logs["main"], w.replay("main")
	for i, event := range replayed {
		past := w.state("main").BlankPast(board.Empty().Apply(log[:i+1]...))
		if leaks(event) || leaks(slices.Collect(past.WithPrefix(""))) {
			t.Errorf("text is left at %v", event)
		}
	}
	if !leaks(log) || !strings.Contains(fmt.Sprint(replayed), "KEPT") {
		t.Error("blanking changed the stored events, or reached a card with a longer id")
	}
}

func TestBlankingCostsNothingWithoutRedactions(t *testing.T) {
	w := castWorld(t, boardlogv1.Role_ROLE_ADMIN)
	now, past := w.state("main"), board.Empty().Apply(w.logs["main"][:5]...)
	allocations := testing.AllocsPerRun(10, func() {
		for _, event := range w.logs["main"] {
			if now.Blank(event) != event || now.BlankPast(past) != past {
				t.Fatal("got a copy")
			}
		}
	})
	if allocations > 0 {
		t.Errorf("got %v allocations", allocations)
	}
}
