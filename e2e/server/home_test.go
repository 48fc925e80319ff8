package server

import (
	"testing"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestTheHomeChannelSaysWhenBoardsOrAssignedCardsChange(t *testing.T) {
	t.Parallel()
	a, b, _ := twoNodes(t)
	owner, user := a.NewUser(t, "owner"), b.NewUser(t, "user")
	stream := servertest.Must(user.Replay.Watch(patient(t), &boardlogv1.WatchRequest{Home: true}))
	defer stream.Close()
	if first := servertest.Must(stream.Receive()).GetHome(); !first.GetBoards() || !first.GetCards() {
		t.Fatalf("the first frame is %v", first)
	}
	// Each notice must be for the last write, so the writes before it gave none.
	expect := func(what string, boards bool, position string) {
		t.Helper()
		notice := servertest.Must(stream.Receive()).GetHome()
		for !notice.GetBoards() && !notice.GetCards() && notice.GetNotifications() {
			notice = servertest.Must(stream.Receive()).GetHome()
		}
		if notice.GetBoards() != boards || !notice.GetCards() || notice.GetPosition() != position {
			t.Fatalf("%s at %s: %v", what, position, notice)
		}
	}
	do := func(commands string, args ...any) string { return owner.Do(t, "b", commands, args...).GetPosition() }

	// A board's creation may be told late, to whoever is a member by then, but not after a later renaming.
	owner.NewBoard(t, "b")
	owner.NewBoard(t, "earlier")
	owner.Do(t, "earlier", `{"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}`, user.UserID)
	renamed := owner.Do(t, "earlier", `{"updateBoard":{"name":"Renamed"}}`).GetPosition()
	for told := ""; told != renamed; {
		told = servertest.Must(stream.Receive()).GetHome().GetPosition()
	}

	expect("joining", true, do(`{"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}`, user.UserID))
	do(`{"createCard":{"cardId":"mine","listId":"todo","title":"Mine"}}, {"createList":{"name":"More"}}`)
	expect("an assignment", false, do(`{"addAssignee":{"cardId":"mine","userId":%q}}`, user.UserID))
	do(addCard)
	expect("a comment", false, do(`{"addComment":{"cardId":"mine","text":"Hello"}}`))
	expect("a renamed list", false, do(`{"renameList":{"listId":"todo","name":"Next"}}`))
	expect("a renamed board", true, do(`{"updateBoard":{"name":"Renamed"}}`))
	expect("an unassignment", false, do(`{"removeAssignee":{"cardId":"mine","userId":%q}}`, user.UserID))
	expect("leaving", true, do(`{"removeMember":{"userId":%q}}`, user.UserID))

	team := servertest.Must(owner.Workspace.SubmitWorkspace(t.Context(), servertest.Parse[boardlogv1.SubmitWorkspaceRequest](
		`{"workspaceId":"w","commands":[{"createWorkspace":{"name":"Team"}},{"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}]}`, user.UserID)))
	joined := servertest.Must(api.ParseCursor(team.GetPosition()))
	shared := do(`{"transferBoard":{"workspaceId":"w"}}, {"updateBoard":{"visibility":"VISIBILITY_WORKSPACE"}}`)
	for notice := new(boardlogv1.HomeChange); notice.GetPosition() != shared; {
		notice = servertest.Must(stream.Receive()).GetHome()
		if !notice.GetBoards() && !notice.GetCards() && notice.GetNotifications() {
			continue
		}
		if !notice.GetBoards() || servertest.Must(api.ParseCursor(notice.GetPosition())).Seq < joined.Seq {
			t.Fatalf("joining a workspace: %v", notice)
		}
	}
	expect("a board made private", true, do(`{"updateBoard":{"visibility":"VISIBILITY_PRIVATE"}}`))
}

func TestARenamedWorkspaceIsToldOnlyToThoseWhoSeeIt(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, servertest.WithoutProjectors())
	member, outsider := server.NewUser(t, "member"), server.NewUser(t, "outsider")
	onWorkspace := func(command string) string {
		request := servertest.Parse[boardlogv1.SubmitWorkspaceRequest](`{"workspaceId":"w","commands":[%s]}`, command)
		return servertest.Must(member.Workspace.SubmitWorkspace(t.Context(), request)).GetPosition()
	}
	watch := func(user *servertest.Client) (next func() *boardlogv1.HomeChange) {
		stream := servertest.Must(user.Replay.Watch(patient(t), &boardlogv1.WatchRequest{Home: true}))
		t.Cleanup(func() { _ = stream.Close() })
		servertest.Must(stream.Receive())
		return func() *boardlogv1.HomeChange { return servertest.Must(stream.Receive()).GetHome() }
	}
	ofMember, ofOperator, ofOutsider := watch(member), watch(server.Operator), watch(outsider)
	onWorkspace(`{"createWorkspace":{"name":"Team"}}`)
	renamed := onWorkspace(`{"renameWorkspace":{"name":"Crew"}}`)
	for _, next := range []func() *boardlogv1.HomeChange{ofMember, ofOperator} {
		for told := ""; told != renamed; {
			told = next().GetPosition()
		}
	}
	if own, first := outsider.NewBoard(t, "own").GetPosition(), ofOutsider(); first.GetPosition() != own {
		t.Errorf("the outsider's first notice is %v, and their own board is at %s", first, own)
	}
}
