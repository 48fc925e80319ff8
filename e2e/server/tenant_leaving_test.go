package server

import (
	"fmt"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func testRemovedUsersStayOut(t *testing.T, _ *servertest.Server, ours, _ tenant) {
	visit := func(role boardlogv1.Role) *boardlogv1.User {
		request := &boardlogv1.CreateManagedUserRequest{WorkspaceId: ours.id, Name: "Pat", Key: "42", Role: role}
		return servertest.Must(ours.admin.Tenant.CreateManagedUser(t.Context(), request)).GetUser()
	}
	patID := visit(boardlogv1.Role_ROLE_UNSPECIFIED).GetId()
	pat := tokenOf(t, ours.admin, fmt.Sprintf(`"userId":%q`, patID))
	enter := func() error {
		return errorOf(pat.Workspace.GetWorkspace(t.Context(), &boardlogv1.GetWorkspaceRequest{WorkspaceId: ours.id}))
	}
	servertest.Must(0, enter())
	inWorkspace(t, ours.admin, ours.id, removal(patID))
	if again := visit(boardlogv1.Role_ROLE_UNSPECIFIED); again.GetId() != patID || again.GetName() != "Pat" {
		t.Errorf("the same key gave %v", again)
	}
	servertest.Refused(t, enter(), refusal.NotFound)
	visit(boardlogv1.Role_ROLE_VIEWER)
	servertest.Must(0, enter())
}

func testRejoiningRestoresNoRole(t *testing.T, server *servertest.Server, ours, _ tenant) {
	ctx, personID := t.Context(), ours.editor.UserID
	for boardID, rejoin := range map[string]func(){
		"added-again": func() { inWorkspace(t, server.Operator, ours.id, setRole(personID, "VIEWER")) },
		"invited-again": func() {
			invited := servertest.Must(ours.admin.Invitation.CreateInvitation(ctx, &boardlogv1.CreateInvitationRequest{
				WorkspaceId: ours.id, Email: "editor@rejoin.example", Role: boardlogv1.Role_ROLE_VIEWER,
			}))
			servertest.Must(ours.editor.Invitation.AcceptInvitation(ctx, &boardlogv1.AcceptInvitationRequest{Code: invited.GetCode()}))
		},
	} {
		inWorkspace(t, ours.admin, ours.id, setRole(personID, "EDITOR"))
		ours.newBoard(t, boardID)
		inWorkspace(t, ours.admin, ours.id, setRole(personID, "COMMENTER"))
		ours.editor.Do(t, boardID, addCard) // A change of role is not a return.
		inWorkspace(t, ours.admin, ours.id, removal(personID))
		rejoin()
		servertest.Refused(t, errorOf(ours.editor.Try(t, boardID, addCard)), refusal.BoardNotFound)
		ours.admin.Do(t, boardID, addCard)
	}
}

func testFormerAdminsTokensEnd(t *testing.T, server *servertest.Server, ours, _ tenant) {
	backend := ours.managed(t, "backend", boardlogv1.Role_ROLE_ADMIN)
	forBackend, forEditor := fmt.Sprintf(`"userId":%q`, backend.UserID), fmt.Sprintf(`"userId":%q`, ours.editor.UserID)
	ended := []*servertest.Client{backend, tokenOf(t, ours.admin, forEditor)}
	byOperator := tokenOf(t, server.Operator, forBackend)
	kept := []*servertest.Client{byOperator, tokenOf(t, byOperator, forEditor), ours.editor}

	inWorkspace(t, byOperator, ours.id, removal(ours.admin.UserID)+","+removal(server.Operator.UserID))
	use := func(token *servertest.Client) error { // It calls the node that has revoked them.
		return errorOf(servertest.Dial(t, server.URL, token.Token).User.GetCaller(t.Context(), &boardlogv1.GetCallerRequest{}))
	}
	for _, token := range ended {
		servertest.Refused(t, use(token), refusal.Unauthenticated)
	}
	for _, token := range kept {
		servertest.Must(0, use(token))
	}
	expectActions(t, byOperator, `"actions":["token.revoked"]`, "token.revoked token.revoked")
}

func testTransfers(t *testing.T, server *servertest.Server, ours, other tenant) {
	ours.newBoard(t, "handed")
	bot := ours.managed(t, "bot", boardlogv1.Role_ROLE_EDITOR)
	ours.admin.Do(t, "handed", "%s", setRole(bot.UserID, "ADMIN"))
	const transfer = `{"transferBoard":{"workspaceId":%q}}`
	servertest.Refused(t, errorOf(ours.admin.Try(t, "handed", transfer, bot.UserID)), refusal.Invalid)

	server.Operator.Do(t, "handed", transfer, other.id)
	for direction, side := range map[string]tenant{"out": ours, "in": other} {
		entries := servertest.Must(readAudit(t, side.admin, `"actions":["board.transferred"]`)).GetEntries()
		if len(entries) != 1 || entries[0].GetWorkspaceId() != side.id || entries[0].GetDetails()["direction"] != direction {
			t.Errorf("%s sees %v", side.id, entries)
		}
	}
}
