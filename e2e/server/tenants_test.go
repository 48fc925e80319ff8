package server

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestIsolatedWorkspaces(t *testing.T) {
	t.Parallel()
	first, second, _ := twoNodes(t, isolated)
	other := newTenant(t, first, "other")
	other.newBoard(t, "others")
	for name, test := range map[string]func(*testing.T, *servertest.Server, tenant, tenant){
		"people": testPeopleAreHidden, "leaving": testLeaving, "copies": testCopiesStayInside, "managed": testManagedUsers,
		"tokens": testTokensForMembers, "limits": testWorkspaceLimits, "rate": testWorkspaceRate, "delete": testExportAndDelete,
		"background": testBackgroundWork, "wider": testWorkspaceTokensSetUpNothingWider,
		"removed": testRemovedUsersStayOut, "rejoin": testRejoiningRestoresNoRole, "former": testFormerAdminsTokensEnd,
		"transfer": testTransfers,
	} {
		t.Run(name, func(t *testing.T) {
			// The operator uses one node, and the tenant's people the other.
			ours := newTenant(t, first, name)
			ours.admin, ours.editor = second.As(t, ours.admin), second.As(t, ours.editor)
			test(t, first, ours, other)
		})
	}
	reports := servertest.Must(drain(servertest.Must(first.Operator.Admin.Verify(t.Context(), &boardlogv1.VerifyRequest{}))))
	for _, report := range reports {
		if len(report.GetDifferences()) > 0 {
			t.Errorf("verify found %v", report.GetDifferences())
		}
	}
}

func namesSeenBy(t *testing.T, caller *servertest.Client, ids ...string) []string {
	answer := servertest.Must(caller.User.GetUserNames(t.Context(), &boardlogv1.GetUserNamesRequest{UserIds: ids}))
	return slices.Sorted(maps.Values(answer.GetNames()))
}

func testPeopleAreHidden(t *testing.T, _ *servertest.Server, ours, other tenant) {
	find := func(email string) error {
		return errorOf(ours.admin.User.FindUser(t.Context(), &boardlogv1.FindUserRequest{Email: email}))
	}
	servertest.Must(0, find("editor@people.example"))
	servertest.Refused(t, find("editor@other.example"), refusal.NotFound)
	servertest.Refused(t, tryInWorkspace(t, ours.admin, ours.id, setRole(other.editor.UserID, "VIEWER")), refusal.NotFound)
	servertest.Refused(t, tryInWorkspace(t, ours.admin, "new", `{"createWorkspace":{"name":"New"}}`), refusal.Forbidden)

	servertest.Must(ours.editor.Import.ImportTrello(t.Context(), &boardlogv1.ImportTrelloRequest{
		WorkspaceId: ours.id, BoardId: "imported", File: trelloOf(ours.id),
	}))
	ids := []string{ours.editor.UserID, other.editor.UserID}
	records, _ := ours.admin.Records(t, "imported")
	for _, record := range records {
		ids = append(ids, record.GetCard().GetAssigneeIds()...)
	}
	inWorkspace(t, ours.admin, ours.id, removal(ours.editor.UserID))
	servertest.Refused(t, find("editor@people.example"), refusal.NotFound)
	if got := namesSeenBy(t, ours.admin, ids...); !slices.Equal(got, []string{"people editor", "people veteran"}) {
		t.Errorf("the history's names are %q", got)
	}
	if got := namesSeenBy(t, other.admin, ids...); !slices.Equal(got, []string{"other editor"}) {
		t.Errorf("the other tenant sees %q", got)
	}
}

func testLeaving(t *testing.T, _ *servertest.Server, ours, _ tenant) {
	made := ours.newBoard(t, "left")
	listed := func(caller *servertest.Client, workspaceID string) int {
		request := &boardlogv1.ListBoardsRequest{WorkspaceId: workspaceID, MinPosition: made.GetPosition()}
		return len(servertest.Must(caller.Query.ListBoards(t.Context(), request)).GetBoards())
	}
	if listed(ours.editor, "") != 1 || listed(ours.admin, ours.id) != 1 {
		t.Error("the private board is not listed for its member, or for the workspace's admin")
	}
	var open []*follower
	for _, over := range transports {
		open = append(open, over.follow(t, ours.editor, "left", "0"))
		open[len(open)-1].upTo(made.GetCursor())
	}
	inWorkspace(t, ours.admin, ours.id, removal(ours.editor.UserID))
	for i, stream := range open {
		if reason := stream.ending(); reason != refusal.BoardNotFound {
			t.Errorf("%s ended with %v", transports[i].name, reason)
		}
	}
	servertest.Refused(t, errorOf(ours.editor.Try(t, "left", `{"transferBoard":{"workspaceId":%q}}`, ours.editor.UserID)), refusal.BoardNotFound)
	if listed(ours.editor, "") != 0 {
		t.Error("the board is still listed")
	}
	ours.admin.Do(t, "left", "%s, %s", setRole(ours.admin.UserID, "ADMIN"), removal(ours.editor.UserID))
}

func testCopiesStayInside(t *testing.T, _ *servertest.Server, ours, _ tenant) {
	ours.newBoard(t, "original")
	copyTo := func(caller *servertest.Client, workspaceID string) (*boardlogv1.CopyBoardResponse, error) {
		return caller.Board.CopyBoard(t.Context(), &boardlogv1.CopyBoardRequest{BoardId: "original", WorkspaceId: workspaceID})
	}
	servertest.Refused(t, errorOf(copyTo(ours.editor, ours.editor.UserID)), refusal.Forbidden)
	servertest.Must(copyTo(ours.admin, ours.admin.UserID))
	records, _ := ours.editor.Records(t, servertest.Must(copyTo(ours.editor, "")).GetBoardId())
	if got := records["board"].GetBoard().GetWorkspaceId(); got != ours.id {
		t.Errorf("the copy is in %q", got)
	}
}

func testManagedUsers(t *testing.T, server *servertest.Server, ours, other tenant) {
	ctx, backend := t.Context(), ours.managed(t, "backend", boardlogv1.Role_ROLE_ADMIN)
	request := &boardlogv1.CreateManagedUserRequest{WorkspaceId: ours.id, Name: "Pat", Key: "42"}
	patID := servertest.Must(backend.Tenant.CreateManagedUser(ctx, request)).GetUser().GetId()
	if again := servertest.Must(backend.Tenant.CreateManagedUser(ctx, request)).GetUser().GetId(); again != patID {
		t.Errorf("the same key gave %s and %s", patID, again)
	}
	pat := tokenOf(t, backend, fmt.Sprintf(`"userId":%q,"expiresIn":"300s"`, patID))
	pat.NewBoard(t, "pats")
	ours.admin.Records(t, "pats") // It went into the workspace.
	servertest.Refused(t, errorOf(pat.Try(t, "", `{"createBoard":{"name":"Mine","workspaceId":%q}}`, patID)), refusal.NotFound)
	servertest.Refused(t, tryInWorkspace(t, server.Operator, other.id, setRole(patID, "VIEWER")), refusal.Invalid)
	servertest.Must(ours.admin.User.CreateLoginLink(ctx, &boardlogv1.CreateLoginLinkRequest{UserId: patID}))

	update := func(caller *servertest.Client, userID, fields string) error {
		return errorOf(caller.User.UpdateUser(ctx, servertest.Parse[boardlogv1.UpdateUserRequest](`{"userId":%q,%s}`, userID, fields)))
	}
	servertest.Refused(t, update(backend, patID, `"role":"SERVER_ROLE_OPERATOR"`), refusal.Forbidden)
	servertest.Refused(t, update(server.Operator, patID, `"role":"SERVER_ROLE_AUDITOR"`), refusal.Invalid)
	servertest.Refused(t, update(backend, ours.editor.UserID, `"disabled":true`), refusal.Forbidden)
	servertest.Refused(t, update(other.admin, patID, `"disabled":true`), refusal.Forbidden)
	servertest.Refused(t, update(ours.editor, patID, `"disabled":true`), refusal.Forbidden)
	servertest.Must(0, update(backend, patID, `"disabled":true`))
	servertest.Refused(t, errorOf(pat.Try(t, "pats", addCard)), refusal.Unauthenticated)
	servertest.Must(backend.User.EraseUser(ctx, &boardlogv1.EraseUserRequest{UserId: patID}))
	servertest.Refused(t, errorOf(backend.Tenant.CreateManagedUser(ctx, request)), refusal.IDTaken)
}

func testTokensForMembers(t *testing.T, server *servertest.Server, ours, other tenant) {
	ctx, personID := t.Context(), other.editor.UserID
	inWorkspace(t, server.Operator, ours.id, setRole(personID, "EDITOR"))
	defer inWorkspace(t, server.Operator, ours.id, removal(personID))
	mint := func(caller *servertest.Client, userID, fields string) (*boardlogv1.CreateTokenResponse, error) {
		return caller.User.CreateToken(ctx, servertest.Parse[boardlogv1.CreateTokenRequest](`{"userId":%q%s}`, userID, fields))
	}
	servertest.Refused(t, errorOf(mint(ours.admin, server.Operator.UserID, "")), refusal.Forbidden)
	servertest.Refused(t, errorOf(mint(ours.admin, other.admin.UserID, "")), refusal.Forbidden)
	servertest.Refused(t, errorOf(mint(ours.editor, personID, "")), refusal.Forbidden)
	servertest.Refused(t, errorOf(mint(ours.admin, personID, `,"expiresIn":"90000s"`)), refusal.Forbidden)
	servertest.Refused(t, errorOf(mint(ours.admin, personID, `,"scope":{"workspaceId":"other"}`)), refusal.Forbidden)
	servertest.Refused(t, errorOf(ours.admin.User.CreateLoginLink(ctx, &boardlogv1.CreateLoginLinkRequest{UserId: personID})), refusal.Forbidden)

	made := servertest.Must(mint(ours.admin, personID, ""))
	if left := time.Until(made.GetInfo().GetExpiresAt().AsTime()); left <= 0 || left > time.Hour {
		t.Errorf("the token lasts %v", left)
	}
	minted := servertest.Dial(t, server.URL, made.GetToken())
	minted.NewBoard(t, "minted")
	ours.admin.Records(t, "minted")
	servertest.Refused(t, errorOf(minted.Try(t, "others", addCard)), refusal.BoardNotFound)
	servertest.Refused(t, errorOf(mint(minted, "", "")), refusal.Forbidden)

	all := servertest.Must(other.editor.User.ListTokens(ctx, &boardlogv1.ListTokensRequest{})).GetTokens()
	seen := servertest.Must(ours.admin.User.ListTokens(ctx, &boardlogv1.ListTokensRequest{UserId: personID})).GetTokens()
	if len(all) != 2 || len(seen) != 1 || seen[0].GetCreatedBy() != ours.admin.UserID {
		t.Fatalf("of %v, the admin sees %v", all, seen)
	}
	revoke := func(token *boardlogv1.TokenInfo) error {
		return errorOf(ours.admin.User.RevokeToken(ctx, &boardlogv1.RevokeTokenRequest{UserId: personID, TokenId: token.GetId()}))
	}
	servertest.Refused(t, revoke(all[0]), refusal.NotFound)
	servertest.Must(0, revoke(seen[0]))

	// A token for one workspace must not gain the rights of a server role.
	narrow := tokenOf(t, ours.editor, `"scope":{"workspaceId":"tokens"}`)
	servertest.Must(server.As(t, server.Operator).User.UpdateUser(ctx, &boardlogv1.UpdateUserRequest{
		UserId: ours.editor.UserID, Role: boardlogv1.ServerRole_SERVER_ROLE_OPERATOR,
	}))
	servertest.Refused(t, errorOf(server.As(t, narrow).Try(t, "others", addCard)), refusal.Unauthenticated)
}
