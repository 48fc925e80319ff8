package query_test

import (
	"fmt"
	"slices"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestFindingThings(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		t.Run("any text that a card shows", w.findsShownText)
		t.Run("my cards and items by due date", w.findsMyWork)
		t.Run("natural order and visible counts", w.listsBoardsForPeople)
		t.Run("finished cards in the flow", w.keepsFinishedCards)
		t.Run("a workspace's activity", w.listsWorkspaceActivity)
	})
}

func (w *world) findsShownText(t *testing.T) {
	w.newBoard(t, "text")
	w.do(t, "text", `{"createLabel":{"labelId":"u","name":"Urgent"}},
		{"createField":{"fieldId":"t","name":"Customer","type":"FIELD_TYPE_TEXT"}},
		{"createField":{"fieldId":"n","name":"Cost","type":"FIELD_TYPE_NUMBER"}},
		{"createField":{"fieldId":"k","name":"Blocked","type":"FIELD_TYPE_CHECKBOX"}},
		{"createField":{"fieldId":"o","name":"Size","type":"FIELD_TYPE_CHOICE","options":[{"id":"s","name":"Tiny"}]}},
		{"createCard":{"cardId":"a","listId":"todo","title":"Rechnungsprüfung v1.2.3","labelIds":["u"]}},
		{"createCard":{"cardId":"b","listId":"todo","title":"Room 1 costs 2000"}},
		{"setFieldValue":{"cardId":"a","fieldId":"t","value":{"text":"Globex Corp"}}},
		{"setFieldValue":{"cardId":"a","fieldId":"n","value":{"number":47.5}}},
		{"setFieldValue":{"cardId":"a","fieldId":"o","value":{"optionId":"s"}}},
		{"setFieldValue":{"cardId":"a","fieldId":"k","value":{"checked":true}}},
		{"setFieldValue":{"cardId":"b","fieldId":"k","value":{"checked":false}}},
		{"addChecklist":{"cardId":"a","checklistId":"k","name":"Launch"}},
		{"addAttachment":{"cardId":"a","url":"https://example.org/spec","name":"Drawing"}}`)
	for _, text := range []string{"globex", "urgent", "prüfung", "1.2.3", "47.5", "tiny", "blocked", "launch", "drawing", "org/spec"} {
		w.finds(t, w.ann, "a", `"boardId":"text","text":%q`, text)
	}
	w.finds(t, w.ann, "", `"text":"1,000"`)
	w.do(t, "text", `{"updateLabel":{"labelId":"u","name":"Later"}}, {"deleteField":{"fieldId":"t"}}`)
	w.finds(t, w.ann, "a", `"text":"later"`)
	w.finds(t, w.ann, "", `"text":"urgent"`)
	w.finds(t, w.ann, "", `"text":"globex"`)
}

func (w *world) findsMyWork(t *testing.T) {
	w.newBoard(t, "work")
	w.do(t, "work", `{"createCard":{"cardId":"late","listId":"todo","title":"Job","assigneeIds":[%[1]q],"due":"2020-01-01T00:00:00Z"}},
		{"createCard":{"cardId":"far","listId":"todo","title":"Job","assigneeIds":[%[1]q],"due":"2099-01-01T00:00:00Z"}},
		{"createCard":{"cardId":"n1","listId":"todo","title":"Job","assigneeIds":[%[1]q]}},
		{"createCard":{"cardId":"n2","listId":"todo","title":"Job","assigneeIds":[%[1]q]}},
		{"createCard":{"cardId":"n3","listId":"todo","title":"Job","assigneeIds":[%[1]q]}},
		{"createCard":{"cardId":"part","listId":"todo","title":"Job"}},
		{"addChecklist":{"cardId":"part","checklistId":"k","name":"Steps"}},
		{"addItem":{"cardId":"part","checklistId":"k","itemId":"other","text":"Not mine"}},
		{"addItem":{"cardId":"part","checklistId":"k","itemId":"i","text":"Mine","assigneeId":%[1]q,"due":"2030-01-01T00:00:00Z"}}`,
		w.ann.UserID)
	const byDue = `"order":"CARD_ORDER_DUE"`
	mine := fmt.Sprintf(`"assigneeId":%q`, w.ann.UserID)
	for filters, want := range map[string]string{
		mine:                                "n3 n2 n1 late far",
		mine + "," + byDue:                  "late far n3 n2 n1",
		mine + `,"withItems":true`:          "part n3 n2 n1 late far",
		mine + `,"withItems":true,` + byDue: "late part far n3 n2 n1",
		mine + `,"withItems":true,"boardId":"work","dueFrom":"2019-01-01T00:00:00Z"`: "late far",
		`"boardId":"work",` + byDue: "late far part n3 n2 n1",
		`"text":"job",` + byDue:     "late far part n3 n2 n1",
	} {
		mustList(t, w.search(t, w.ann, "%s", filters), want)
	}
	request := &boardlogv1.SearchCardsRequest{AssigneeId: w.ann.UserID, WithItems: true}
	part := servertest.Must(w.ann.Query.SearchCards(t.Context(), request)).GetCards()[0]
	if items := part.GetAssignedItems(); len(items) != 1 || items[0].GetText() != "Mine" || len(part.GetChecklists()) > 0 {
		t.Errorf("got %v", part)
	}
	w.do(t, "work", `{"updateItem":{"cardId":"part","checklistId":"k","itemId":"i","done":true}}`)
	w.finds(t, w.ann, "far late n1 n2 n3", `%s,"withItems":true`, mine)
	_, err := w.ann.Query.SearchCards(t.Context(), &boardlogv1.SearchCardsRequest{WithItems: true})
	servertest.Refused(t, err, refusal.Invalid)
}

func (w *world) listsBoardsForPeople(t *testing.T) {
	w.doInWorkspace(t, "sprints", `{"createWorkspace":{"name":"Team 10"}}`)
	w.doInWorkspace(t, "nine", `{"createWorkspace":{"name":"Team 9"}}`)
	for _, number := range []string{"2", "10"} {
		w.do(t, "s"+number, `{"createBoard":{"name":"Sprint %s","workspaceId":"sprints","timeZone":"europe/berlin"}},
			{"createList":{"listId":"l","name":"L"}}, {"createCard":{"listId":"l","title":"C"}}`, number)
	}
	w.do(t, "s2", `{"updateList":{"listId":"l","archived":true}}`)
	mustList(t, w.boards(t, w.ann, `"workspaceId":"sprints"`), "s10:ADMIN s2:ADMIN")
	for _, user := range []*servertest.Client{w.ann, w.Operator} {
		mustList(t, w.boards(t, user, `"workspaceId":"sprints","order":"NAME_ORDER_NATURAL"`), "s2:ADMIN s10:ADMIN")
	}
	found := servertest.Must(w.ann.Query.ListBoards(t.Context(), &boardlogv1.ListBoardsRequest{Name: "Sprint 2"})).GetBoards()[0]
	if found.GetCardCount() != 1 || found.GetVisibleCardCount() != 0 || found.GetTimeZone() != "Europe/Berlin" {
		t.Errorf("got %v", found)
	}
	request := &boardlogv1.ListWorkspacesRequest{Order: boardlogv1.NameOrder_NAME_ORDER_NATURAL, MinPosition: w.position}
	if first := servertest.Must(w.ann.Query.ListWorkspaces(t.Context(), request)).GetWorkspaces()[0]; first.GetId() != "nine" {
		t.Errorf("%v comes first", first)
	}
}

func (w *world) keepsFinishedCards(t *testing.T) {
	w.newBoard(t, "flow")
	w.do(t, "flow", `{"createCard":{"cardId":"a","listId":"todo","title":"A"}}, {"createCard":{"cardId":"b","listId":"todo","title":"B"}},
		{"createCard":{"cardId":"c","listId":"done","title":"C"}}, {"createCard":{"cardId":"d","listId":"done","title":"D"}}`)
	w.do(t, "flow", `{"updateCard":{"cardId":"a","done":true,"archived":true}}, {"updateCard":{"cardId":"b","archived":true}},
		{"updateList":{"listId":"done","archived":true}}`)
	for options, want := range map[string]string{
		`"keepFinished":false`: "", `"keepFinished":true`: "todo:1", `"keepFinished":true,"doneListIds":["done"]`: "done:2",
	} {
		request := servertest.Parse[boardlogv1.GetFlowRequest](`{"boardId":"flow","minPosition":%q,%s}`, w.position, options)
		var bands []string
		for _, list := range servertest.Must(w.ann.Query.GetFlow(t.Context(), request)).GetLists() {
			if last := list.GetCards()[len(list.GetCards())-1]; last > 0 {
				bands = append(bands, fmt.Sprint(list.GetListId(), ":", last))
			}
		}
		mustList(t, bands, want)
	}
}

func (w *world) listsWorkspaceActivity(t *testing.T) {
	bob, guest, stranger := w.NewUser(t, "bob"), w.NewUser(t, "guest"), w.NewUser(t, "stranger")
	w.doInWorkspace(t, "crew", `{"createWorkspace":{"name":"Crew"}}`)
	w.do(t, "w1", `{"createBoard":{"name":"Open","workspaceId":"crew","visibility":"VISIBILITY_WORKSPACE"}}`)
	w.do(t, "w2", `{"createBoard":{"name":"Closed","workspaceId":"crew"}}, {"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}`, guest.UserID)
	w.doInWorkspace(t, "crew", `{"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}`, bob.UserID)
	sees := func(user *servertest.Client, filters, want string) {
		t.Helper()
		all := w.activity(t, user, servertest.Parse[boardlogv1.ListActivityRequest](`{"workspaceId":"crew","pageSize":2%s}`, filters))
		var got []string
		for i, entry := range all {
			got = append(got, fmt.Sprint(entry.GetBoardId()+entry.GetWorkspaceId(), "/", entry.GetEvent().GetSeq()))
			if i > 0 && entry.GetEvent().GetTime().AsTime().UnixMilli() > all[i-1].GetEvent().GetTime().AsTime().UnixMilli() {
				t.Errorf("%v is out of order", got)
			}
		}
		mustList(t, slices.Sorted(slices.Values(got)), want)
	}
	sees(w.ann, "", "crew/1 crew/2 w1/1 w2/1 w2/2")
	sees(bob, "", "crew/1 crew/2 w1/1")
	sees(guest, "", "w2/1 w2/2")
	sees(bob, fmt.Sprintf(`,"actorId":%q`, w.ann.UserID), "crew/1 crew/2 w1/1")
	sees(bob, fmt.Sprintf(`,"actorId":%q`, bob.UserID), "")
	sees(w.ann, `,"boardId":"w1"`, "w1/1")
	sees(w.ann, `,"boardId":"flow"`, "")
	_, err := stranger.Query.ListActivity(t.Context(), &boardlogv1.ListActivityRequest{WorkspaceId: "crew"})
	servertest.Refused(t, err, refusal.NotFound)
	for _, entry := range w.activity(t, w.Operator, &boardlogv1.ListActivityRequest{ActorId: w.ann.UserID}) {
		if entry.GetBoardId() == "" {
			t.Errorf("a user's activity has %v", entry)
		}
	}
}
