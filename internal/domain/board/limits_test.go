package board_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/domain/limits"
)

func requireLimit(t *testing.T, err error, want limits.Limit) *boardlogv1.Limit {
	t.Helper()
	got := requireRefusal(t, err, want.Reason).GetLimit()
	if got.GetName() != want.Name || got.GetActual() <= got.GetMax() {
		t.Fatalf("got the limit %v, want %s", got, want.Name)
	}
	return got
}

func TestTextLimitsCountCharacters(t *testing.T) {
	for format, limit := range map[string]limits.Limit{
		`{"updateBoard": {"name": %q}}`:                                                 limits.NameCharacters,
		`{"updateBoard": {"description": %q}}`:                                          limits.TextCharacters,
		`{"createList": {"name": %q}}`:                                                  limits.NameCharacters,
		`{"createLabel": {"color": %q}}`:                                                limits.NameCharacters,
		`{"updateCard": {"cardId": "c1", "title": %q}}`:                                 limits.NameCharacters,
		`{"createCard": {"listId": "todo", "title": "T", "description": %q}}`:           limits.TextCharacters,
		`{"editDescription": {"cardId": "c1", "text": %q}}`:                             limits.TextCharacters,
		`{"addComment": {"cardId": "c1", "text": %q}}`:                                  limits.TextCharacters,
		`{"addChecklist": {"cardId": "c1", "name": %q}}`:                                limits.NameCharacters,
		`{"addItem": {"cardId": "c1", "checklistId": "k1", "text": %q}}`:                limits.NameCharacters,
		`{"updateAttachment": {"cardId": "c1", "attachmentId": "a1", "name": %q}}`:      limits.NameCharacters,
		`{"updateField": {"fieldId": "cost", "name": %q}}`:                              limits.NameCharacters,
		`{"setFieldValue": {"cardId": "c1", "fieldId": "note", "value": {"text": %q}}}`: limits.TextCharacters,
	} {
		w := castWorld(t, boardlogv1.Role_ROLE_ADMIN)
		w.must(t, ann, "main", fmt.Sprintf(format, strings.Repeat("界", limit.Max)))
		_, err := w.submit(ann, "main", "", boardtest.Parse(fmt.Sprintf(format, strings.Repeat("x", limit.Max+1)))...)
		if got := requireLimit(t, err, limit); got.GetActual() != got.GetMax()+1 {
			t.Errorf("%s: got %v", format, got)
		}
	}
}

func TestAMergeCannotPassTheTextLimit(t *testing.T) {
	w, half := started(t), strings.Repeat("x", limits.TextCharacters.Max/2)
	edit := func(text string) string {
		return fmt.Sprintf(`{"editDescription": {"cardId": "c1", "baseText": "A. B. C.", "text": %q}}`, text)
	}
	w.must(t, ann, "main", `{"createCard": {"cardId": "c1", "listId": "todo", "title": "T", "description": "A. B. C."}}`, edit(half+". B. C."))
	_, err := w.submit(ann, "main", "", boardtest.Parse(edit("A. B. "+half))...)
	requireLimit(t, err, limits.TextCharacters)
}

func longComment(cardID string) *boardlogv1.Command {
	comment := &boardlogv1.AddComment{CardId: cardID, Text: strings.Repeat("x", limits.TextCharacters.Max)}
	return &boardlogv1.Command{Kind: &boardlogv1.Command_AddComment{AddComment: comment}}
}

func TestAFullCardCanStillBeMovedDeletedRestoredAndRedacted(t *testing.T) {
	w := started(t)
	w.must(t, ann, "main", createAfter("c1", ""))
	var err error
	for err == nil {
		_, err = w.submit(ann, "main", "", longComment("c1"))
	}
	requireLimit(t, err, limits.CardBytes)
	w.must(t, ann, "main", `{"moveCardToBoard": {"cardId": "c1", "toBoardId": "other", "listId": "todo"}}`)
	deleted := w.must(t, ann, "other", `{"deleteCard": {"cardId": "c1"}}`)
	w.must(t, ann, "other", fmt.Sprintf(`{"undo": {"seq": %d}}`, deleted[0].GetSeq()))
	w.must(t, ann, "other", `{"redact": {"key": "cards/c1"}}`)
	if size := w.state("other").Bytes(); size > 10_000 {
		t.Errorf("the board still has %d bytes", size)
	}
}

func TestARequestIsLimitedByItsEvents(t *testing.T) {
	w := started(t)
	w.must(t, ann, "main", createAfter("c1", ""), createAfter("c2", ""))
	_, err := w.submit(ann, "main", "", slices.Repeat([]*boardlogv1.Command{longComment("c1"), longComment("c2")}, 25)...)
	requireLimit(t, err, limits.RequestEventBytes)
}

// The boards are injected past their limits, as a build with higher ones could leave them.
func TestABoardPastALimitOnlyShrinks(t *testing.T) {
	longLabel := &boardlogv1.Record_Label{Label: &boardlogv1.Label{Name: strings.Repeat("x", 1<<20)}}
	for _, c := range []struct {
		limit        limits.Limit
		count        int
		prefix       string
		record       *boardlogv1.Record
		grow, shrink string
	}{
		{
			limits.BoardCards, limits.BoardCards.Max + 2, "cards/", &boardlogv1.Record{Value: &boardlogv1.Record_Card{Card: &boardlogv1.Card{ListId: "todo", Rank: "V"}}},
			createAfter("more", ""), `{"deleteCard": {"cardId": "0"}}`,
		},
		{
			limits.BoardBytes, limits.BoardBytes.Max>>20 + 2, "labels/", &boardlogv1.Record{Value: longLabel},
			createAfter("more", ""), `{"deleteLabel": {"labelId": "0"}}`,
		},
		{
			limits.BoardFields, limits.BoardFields.Max + 2, "fields/", &boardlogv1.Record{Value: &boardlogv1.Record_Field{Field: &boardlogv1.Field{Rank: "V"}}},
			`{"createField": {"name": "More", "type": "FIELD_TYPE_TEXT"}}`, `{"deleteField": {"fieldId": "0"}}`,
		},
		{
			limits.Members, limits.Members.Max, "members/", &boardlogv1.Record{Value: &boardlogv1.Record_Member{Member: &boardlogv1.Member{Role: boardlogv1.Role_ROLE_VIEWER}}},
			`{"setMember": {"userId": "usr_cy", "role": "ROLE_VIEWER"}}`, `{"removeMember": {"userId": "0"}}`,
		},
	} {
		t.Run(c.limit.Name, func(t *testing.T) {
			w, changes := started(t), make([]*boardlogv1.Change, c.count)
			for i := range changes {
				changes[i] = put(&boardlogv1.Record{Key: c.prefix + strconv.Itoa(i), Value: c.record.GetValue()})
			}
			w.inject("main", changes...)
			_, err := w.submit(ann, "main", "", boardtest.Parse(c.grow)...)
			requireLimit(t, err, c.limit)
			w.must(t, ann, "main", c.shrink)
			w.must(t, ann, "main", `{"redact": {"key": "cards/gone"}}`)
		})
	}
}
