package query_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// boards returns "id:role" for each board that a request in JSON finds, read in pages of one.
func (w *world) boards(t *testing.T, user *servertest.Client, filters string) (found []string) {
	t.Helper()
	request := servertest.Parse[boardlogv1.ListBoardsRequest]("{%s}", filters)
	request.MinPosition, request.PageSize = w.position, 1
	for {
		page := servertest.Must(user.Query.ListBoards(t.Context(), request))
		for _, board := range page.GetBoards() {
			found = append(found, board.GetId()+":"+strings.TrimPrefix(board.GetRole().String(), "ROLE_"))
		}
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			return found
		}
	}
}

func TestEachUserFindsWhatTheyMaySee(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		bob, stranger := w.NewUser(t, "bob"), w.NewUser(t, "stranger")
		auditor := w.Operator.NewUser(t, "auditor", boardlogv1.ServerRole_SERVER_ROLE_AUDITOR)
		w.doInWorkspace(t, "team", `{"createWorkspace":{"name":"Team"}},
			{"setMember":{"userId":%q,"role":"ROLE_EDITOR"}}`, bob.UserID)
		for id, settings := range map[string]string{
			"shared":  `"name":"Zebra","workspaceId":"team","visibility":"VISIBILITY_WORKSPACE"`,
			"private": `"name":"Éclair","workspaceId":"team"`,
			"guest":   `"name":"apple"`,
		} {
			w.do(t, id, `{"createBoard":{%s}}, {"createList":{"listId":"l","name":"L"}},
				{"createCard":{"cardId":%q,"listId":"l","title":"Work","assigneeIds":[%q]}}`, settings, id, w.ann.UserID)
		}
		w.do(t, "guest", `{"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}`, bob.UserID)

		sees := func(user *servertest.Client, boards, cards string) {
			t.Helper()
			mustList(t, w.boards(t, user, ``), boards)
			w.finds(t, user, cards, `"text":"work"`)
			w.finds(t, user, cards, `"assigneeId":%q`, w.ann.UserID)
			for _, entry := range w.activity(t, user, &boardlogv1.ListActivityRequest{ActorId: w.ann.UserID}) {
				if !strings.Contains(cards, entry.GetBoardId()) {
					t.Errorf("activity of %s is given out", entry.GetBoardId())
				}
			}
		}
		sees(w.ann, "guest:ADMIN private:ADMIN shared:ADMIN", "guest private shared")
		sees(w.Operator, "guest:ADMIN private:ADMIN shared:ADMIN", "guest private shared")
		sees(auditor, "guest:VIEWER private:VIEWER shared:VIEWER", "guest private shared")
		sees(bob, "guest:VIEWER shared:EDITOR", "guest shared")
		sees(stranger, "", "")

		mustList(t, w.boards(t, bob, `"workspaceId":"team"`), "shared:EDITOR")
		mustList(t, w.boards(t, auditor, `"workspaceId":"team"`), "private:VIEWER shared:VIEWER")
		w.finds(t, auditor, "private shared", `"workspaceId":"team","assigneeId":%q`, w.ann.UserID)
		mustList(t, w.boards(t, w.ann, `"name":"Éclair"`), "private:ADMIN")
		mustList(t, w.boards(t, w.ann, `"name":"eclair"`), "")
		for user, want := range map[*servertest.Client]string{
			bob:      `{"workspaces":[{"id":"team","name":"Team","role":"ROLE_EDITOR","memberCount":2}]}`,
			auditor:  `{"workspaces":[{"id":"team","name":"Team","role":"ROLE_VIEWER","memberCount":2}]}`,
			stranger: `{}`,
		} {
			got := servertest.Must(user.Query.ListWorkspaces(t.Context(),
				&boardlogv1.ListWorkspacesRequest{MinPosition: w.position}))
			mustEqual(t, got, servertest.Parse[boardlogv1.ListWorkspacesResponse]("%s", want))
		}

		w.doInWorkspace(t, "team", `{"removeMember":{"userId":%q}}`, bob.UserID)
		sees(bob, "guest:VIEWER", "guest")
		_, err := bob.Query.SearchCards(t.Context(), &boardlogv1.SearchCardsRequest{BoardId: "shared"})
		servertest.Refused(t, err, refusal.BoardNotFound)

		last := w.do(t, "shared", `{"updateBoard":{"archived":true}}`).GetEvents()[0]
		want := servertest.Parse[boardlogv1.ListBoardsResponse](`{"boards":[{"id":"shared","name":"Zebra","workspaceId":"team","archived":true,
			"role":"ROLE_ADMIN","cardCount":1,"visibleCardCount":1,"visibility":"VISIBILITY_WORKSPACE","timeZone":"UTC","seq":%d}]}`, last.GetSeq())
		want.Boards[0].LastActivityAt = timestamppb.New(last.GetTime().AsTime().Truncate(time.Millisecond))
		mustEqual(t, servertest.Must(w.ann.Query.ListBoards(t.Context(),
			&boardlogv1.ListBoardsRequest{Archived: new(true), MinPosition: w.position})), want)
	})
}
