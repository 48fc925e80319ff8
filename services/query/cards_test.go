package query_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestACardShowsEverythingAndFollowsItsBoard(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		w.newBoard(t, "b")
		made := w.do(t, "b", `{"createLabel":{"labelId":"bug","name":"Bug","color":"red"}},
			{"createField":{"fieldId":"size","name":"Size","type":"FIELD_TYPE_CHOICE","options":[{"id":"s","name":"Small"}]}},
			{"createField":{"fieldId":"cost","name":"Cost","type":"FIELD_TYPE_NUMBER"}},
			{"createCard":{"cardId":"c","listId":"todo","title":"Fix it","description":"Soon","labelIds":["bug"],
				"assigneeIds":[%q],"due":"2030-01-02T03:04:05Z"}},
			{"setFieldValue":{"cardId":"c","fieldId":"cost","value":{"number":0}}},
			{"setFieldValue":{"cardId":"c","fieldId":"size","value":{"optionId":"s"}}},
			{"addChecklist":{"cardId":"c","checklistId":"k","name":"Steps"}},
			{"addItem":{"cardId":"c","checklistId":"k","itemId":"a","text":"Second"}},
			{"addItem":{"cardId":"c","checklistId":"k","itemId":"z","text":"First","done":true,"first":true}},
			{"addAttachment":{"cardId":"c","attachmentId":"u","url":"https://example.com/","name":"Spec"}},
			{"addComment":{"cardId":"c","commentId":"m","text":"On it"}}`, w.ann.UserID).GetEvents()
		last := made[len(made)-1]
		want := servertest.Parse[boardlogv1.CardView](`{"id":"c","title":"Fix it","description":"Soon",
			"boardId":"b","boardName":"b","listId":"todo","listName":"To do","due":"2030-01-02T03:04:05Z",
			"labels":[{"id":"bug","name":"Bug","color":"red"}],"assigneeIds":[%[1]q],"creatorId":%[1]q,
			"fields":[{"id":"size","name":"Size","value":{"optionId":"s"},"optionName":"Small"},{"id":"cost","name":"Cost","value":{"number":0}}],
			"checklists":[{"id":"k","name":"Steps","progress":{"done":1,"total":2},
				"items":[{"id":"z","text":"First","done":true},{"id":"a","text":"Second"}]}],"progress":{"done":1,"total":2},
			"attachments":[{"id":"u","url":"https://example.com/","name":"Spec","creatorId":%[1]q,"createdAt":%[2]q}],"attachmentCount":1,
			"recentComments":[{"id":"m","text":"On it","authorId":%[1]q,"createdAt":%[2]q}],"commentCount":1,
			"createdAt":%[2]q,"updatedAt":%[2]q,"seq":%[3]d}`,
			w.ann.UserID, last.GetTime().AsTime().Format("2006-01-02T15:04:05.000Z"), last.GetSeq())
		records, _ := w.ann.Records(t, "b")
		want.Rank = records["cards/c"].GetCard().GetRank()
		mustEqual(t, servertest.Must(w.getCard(t, "b", "c")), want)

		labels := want.GetLabels()
		var previous *boardlogv1.SubmitResponse
		for _, step := range []struct {
			command string
			effect  func()
		}{
			{`{"updateBoard":{"name":"Launch"}}`, func() { want.BoardName = "Launch" }},
			{`{"renameList":{"listId":"todo","name":"Next"}}`, func() { want.ListName = "Next" }},
			{`{"updateLabel":{"labelId":"bug","color":"pink"}}`, func() { labels[0].Color = "pink" }},
			{`{"deleteLabel":{"labelId":"bug"}}`, func() { want.Labels = nil }},
			{`{"undo":{"requestId":"PREVIOUS"}}`, func() { want.Labels = labels }},
			{`{"moveField":{"fieldId":"cost","first":true}}`, func() { slices.Reverse(want.GetFields()) }},
			{`{"updateField":{"fieldId":"size","options":{"options":[{"id":"l","name":"Large"}]}}}`, func() {
				want.Fields = want.GetFields()[:1]
			}},
			{`{"deleteField":{"fieldId":"cost"}}`, func() { want.Fields = nil }},
			{`{"updateList":{"listId":"todo","archived":true}}`, func() { want.ListArchived = true }},
			{`{"updateBoard":{"archived":true}}`, func() { want.BoardArchived = true }},
		} {
			previous = w.do(t, "b", "%s", strings.Replace(step.command, "PREVIOUS", previous.GetRequestId(), 1))
			step.effect()
			mustEqual(t, servertest.Must(w.getCard(t, "b", "c")), want)
		}
	})
}

func TestACardThatHasGone(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		w.newBoard(t, "b")
		w.newBoard(t, "other")
		w.do(t, "b", `{"createCard":{"cardId":"c","listId":"todo","title":"C"}},
			{"createCard":{"cardId":"d","listId":"todo","title":"D"}}`)
		w.position = ""
		if card := servertest.Must(w.getCard(t, "b", "c")); card.GetTitle() != "C" {
			t.Fatalf("a new card, read with no position, is %v", card)
		}
		deletion := w.do(t, "b", `{"deleteCard":{"cardId":"d"}}`)
		w.do(t, "b", `{"moveCardToBoard":{"cardId":"c","toBoardId":"other","listId":"done"}}`)

		_, err := w.getCard(t, "b", "d")
		servertest.Refused(t, err, refusal.NotFound)
		_, err = w.getCard(t, "b", "c")
		if detail := servertest.Refused(t, err, refusal.CardMoved); detail.GetMovedToBoardId() != "other" {
			t.Fatal(detail)
		}
		w.finds(t, w.ann, "", `"boardId":"b"`)
		w.finds(t, w.ann, "c", `"boardId":"other","listId":"done"`)

		w.do(t, "b", `{"undo":{"requestId":%q}}`, deletion.GetRequestId())
		w.finds(t, w.ann, "c d", ``)
		w.position = servertest.Must(w.ann.Board.PurgeBoard(t.Context(),
			&boardlogv1.PurgeBoardRequest{BoardId: "b"})).GetPosition()
		w.finds(t, w.Operator, "c", ``)
	})
}

func TestCommentsArePagedAndAllSearched(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		w.newBoard(t, "b")
		commands := []string{`{"createCard":{"cardId":"c","listId":"todo","title":"C"}}`}
		var want []string
		for i := range 25 {
			commands = append(commands, fmt.Sprintf(`{"addComment":{"cardId":"c","commentId":"m%02d","text":"remark%02[1]d %s"}}`,
				i, strings.Repeat("x", 60_000)))
			want = slices.Insert(want, 0, fmt.Sprintf("m%02d", i))
		}
		w.do(t, "b", "%s", strings.Join(commands, ","))
		if card := servertest.Must(w.getCard(t, "b", "c")); len(card.GetRecentComments()) != 10 || card.GetCommentCount() != 25 {
			t.Fatalf("the card shows %d of %d comments", len(card.GetRecentComments()), card.GetCommentCount())
		}
		w.finds(t, w.ann, "c", `"text":"remark00"`)

		var got []string
		request := &boardlogv1.ListCommentsRequest{BoardId: "b", CardId: "c", MinPosition: w.position}
		for pages := 1; ; pages++ {
			page := servertest.Must(w.ann.Query.ListComments(t.Context(), request))
			for _, comment := range page.GetComments() {
				got = append(got, comment.GetId())
			}
			request.PageToken = page.GetNextPageToken()
			if request.GetPageToken() == "" {
				if pages != 2 {
					t.Fatalf("1.5 MB of comments came in %d pages", pages)
				}
				break
			}
			w.do(t, "b", `{"addComment":{"cardId":"c","text":"New"}},
				{"deleteComment":{"cardId":"c","commentId":%q}}`, got[len(got)-1])
		}
		mustList(t, got, strings.Join(want, " "))
	})
}
