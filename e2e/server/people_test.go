package server

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

func createUser(t testing.TB, server *servertest.Server, fields string, args ...any) (*boardlogv1.CreateUserResponse, error) {
	return server.Operator.User.CreateUser(t.Context(), servertest.Parse[boardlogv1.CreateUserRequest]("{"+fields+"}", args...))
}

// personNamed adds a user with the address NAME@example.com.
func personNamed(t testing.TB, server *servertest.Server, name string) *servertest.Client {
	made := servertest.Must(createUser(t, server, `"name":%q,"email":"%s@example.com"`, name, name))
	return servertest.Dial(t, server.URL, made.GetToken())
}

func updateUser(t testing.TB, server *servertest.Server, userID, fields string) error {
	_, err := server.Operator.User.UpdateUser(t.Context(), servertest.Parse[boardlogv1.UpdateUserRequest](`{"userId":%q,%s}`, userID, fields))
	return err
}

func eraseUser(t testing.TB, server *servertest.Server, userID string) {
	servertest.Must(server.Operator.User.EraseUser(t.Context(), &boardlogv1.EraseUserRequest{UserId: userID}))
}

func holderOf(t testing.TB, server *servertest.Server, email string) string {
	found, _ := server.Operator.User.FindUser(t.Context(), &boardlogv1.FindUserRequest{Email: email})
	return found.GetUser().GetId()
}

func duplicatesOf(t testing.TB, server *servertest.Server, email string) (userIDs []string) {
	listed := servertest.Must(server.Operator.User.ListDuplicateUsers(t.Context(), &boardlogv1.ListDuplicateUsersRequest{}))
	for _, shared := range listed.GetDuplicates() {
		for _, user := range shared.GetUsers() {
			if shared.GetEmail() == email {
				userIDs = append(userIDs, user.GetId())
			}
		}
	}
	return userIDs
}

// vouchedFor returns the claims of a person whose address is NAME@example.com.
func vouchedFor(subject, name string) claims {
	return claims{"sub": subject, "email": name + "@example.com", "email_verified": true}
}

func equalTo[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// people is two nodes that trust an issuer.
type people struct {
	*servertest.Server
	other  *servertest.Server
	issuer *issuer
}

func (p people) signIn(t testing.TB, said claims) *servertest.Client {
	t.Helper()
	client := servertest.Dial(t, p.URL, p.issuer.jwt(said))
	client.UserID = servertest.Must(whoIs(t, client)).GetId()
	return client
}

func TestPeople(t *testing.T) {
	t.Parallel()
	p := people{issuer: startIssuer(t)}
	p.Server, p.other, _ = twoNodes(t, p.issuer.trusted())
	t.Run("addresses are unique in any letter case", p.uniqueAddresses)
	t.Run("one of many racing users gets an address", p.racingAddresses)
	t.Run("adding a user is safe to retry", p.retriedCreation)
	t.Run("a sign-in takes over no account unless the operator allows it", p.contestedAddress)
	t.Run("a token of another client is refused", p.anotherClient)
	t.Run("someone who can sign in stays admin", p.lastAdmin)
	t.Run("a copy leaves out an assignee who has left", p.departedAssignee)
	t.Run("a map gives people their cards and roles", p.importWithMap)
	t.Run("only an operator gives history to others", p.importEntitlement)
	t.Run("an operator's limited token gives history to nobody", p.limitedImport)
	t.Run("a mapped account that was put to use is never linked", p.settledAccount)
	t.Run("an erasure covers a contested address", p.erasedContestant)
	t.Run("everything follows a merge", p.mergeImported)
	t.Run("a merge keeps the higher role", p.mergeMembers)
	t.Run("a first sign-in accepts invitations", p.welcome)
}

func (p people) uniqueAddresses(t *testing.T) {
	first := servertest.Must(createUser(t, p.Server, `"name":"Pat","email":"Pat@Example.com"`)).GetUser().GetId()
	_, err := createUser(t, p.other, `"name":"Again","email":"pat@example.com"`)
	servertest.Refused(t, err, refusal.IDTaken)
	if !strings.Contains(err.Error(), first) {
		t.Errorf("the refusal does not name the first user: %v", err)
	}
	second := personNamed(t, p.Server, "not-pat").UserID
	servertest.Refused(t, updateUser(t, p.Server, second, `"email":"PAT@example.com"`), refusal.IDTaken)
	servertest.Refused(t, updateUser(t, p.Server, second, `"email":"pat"`), refusal.Invalid)
	for _, step := range [][2]string{{first, "pat@example.com"}, {first, "moved@example.com"}, {second, "pat@example.com"}, {first, ""}} {
		equalTo(t, "changing an address", updateUser(t, p.Server, step[0], fmt.Sprintf(`"email":%q`, step[1])), nil)
	}
	equalTo(t, "the holders", holderOf(t, p.other, "pat@example.com")+holderOf(t, p.other, "moved@example.com"), second)
	eraseUser(t, p.Server, second)
	personNamed(t, p.Server, "pat")
}

func (p people) racingAddresses(t *testing.T) {
	var racing sync.WaitGroup
	errs := make([]error, 6)
	for i := range errs {
		racing.Go(func() {
			_, errs[i] = createUser(t, []*servertest.Server{p.Server, p.other}[i%2], `"name":"Racer","email":"racer@example.com"`)
		})
	}
	racing.Wait()
	if refused := slices.DeleteFunc(errs, func(err error) bool { return reasonOf(err) != refusal.IDTaken }); len(refused) != 5 {
		t.Errorf("%d of 6 were refused", len(refused))
	}
}

func (p people) retriedCreation(t *testing.T) {
	for i, fields := range []string{`"userId":"usr_chosen","subject":"0"`, fmt.Sprintf(`"issuer":%q,"subject":"1"`, p.issuer.URL)} {
		fields += fmt.Sprintf(`,"name":"Set up","email":"set-up%d@example.com"`, i)
		made, again := servertest.Must(createUser(t, p.Server, "%s", fields)), servertest.Must(createUser(t, p.other, "%s", fields))
		if made.GetAlreadyCreated() || !again.GetAlreadyCreated() || again.GetUser().GetId() != made.GetUser().GetId() {
			t.Errorf("made %v, and then %v", made, again)
		}
		servertest.Must(bearerOf(t, p.Server, made.GetToken()))
		equalTo(t, "the account signed in to", p.signIn(t, claims{"sub": fmt.Sprint(i)}).UserID, made.GetUser().GetId())
	}
	for fields, want := range map[string]boardlogv1.Reason{
		`"userId":"usr_chosen"`:              refusal.IDTaken,
		`"userId":"usr_other","subject":"0"`: refusal.IDTaken,
		`"userId":"chosen"`:                  refusal.Invalid,
		`"issuer":"https://id.example"`:      refusal.Invalid,
	} {
		_, err := createUser(t, p.Server, `"name":"Another",%s`, fields)
		servertest.Refused(t, err, want)
	}
}

func (p people) contestedAddress(t *testing.T) {
	earlier := personNamed(t, p.Server, "earlier")
	second := p.signIn(t, vouchedFor("contested", "Earlier"))
	equalTo(t, "the holder", holderOf(t, p.Server, "earlier@example.com"), earlier.UserID)
	equalTo(t, "the duplicates", duplicatesOf(t, p.other, "earlier@example.com"), []string{earlier.UserID, second.UserID})

	servertest.Must(mergeUsers(t, p.Server, second.UserID, earlier.UserID))
	equalTo(t, "the user of the same JWT", servertest.Must(whoIs(t, second)).GetId(), earlier.UserID)
	equalTo(t, "the duplicates", duplicatesOf(t, p.other, "earlier@example.com"), nil)
	eraseUser(t, p.Server, earlier.UserID)
	_, err := bearerOf(t, p.other, p.issuer.jwt(vouchedFor("contested", "earlier")))
	servertest.Refused(t, err, refusal.Unauthenticated)
}

func (p people) erasedContestant(t *testing.T) {
	holder := personNamed(t, p.Server, "shared")
	first, second := p.signIn(t, vouchedFor("contestant 1", "shared")), p.signIn(t, vouchedFor("contestant 2", "shared"))
	p.Operator.NewBoard(t, "contested")
	servertest.Must(invite(t, p.Operator, "shared", `"boardId":"contested"`))
	eraseUser(t, p.Server, first.UserID)
	equalTo(t, "the invitations of the holder", openInvitations(t, p.Operator, "contested"), []string{"shared@example.com"})
	equalTo(t, "giving up the address", updateUser(t, p.Server, holder.UserID, `"email":""`), nil)
	eraseUser(t, p.Server, second.UserID)
	equalTo(t, "the invitations", openInvitations(t, p.Operator, "contested"), nil)
}

func (p people) anotherClient(t *testing.T) {
	p.signIn(t, claims{"azp": clientID, "aud": []string{"account", clientID}})
	for _, name := range []string{"azp", "client_id", "appid", "cid"} {
		_, err := servertest.Dial(t, p.URL, p.issuer.jwt(claims{name: "another"})).Try(t, "", `{"createBoard":{"name":"No"}}`)
		servertest.Refused(t, err, refusal.Unauthenticated)
	}
}

func (p people) lastAdmin(t *testing.T) {
	owner := p.NewUser(t, "owner")
	leave := fmt.Sprintf(`{"removeMember":{"userId":%q}}`, owner.UserID)
	for id, lockOut := range map[string]func(userID string){
		"erased":   func(userID string) { eraseUser(t, p.other, userID) },
		"disabled": func(userID string) { equalTo(t, "disabling", updateUser(t, p.other, userID, `"disabled":true`), nil) },
		"auditor": func(userID string) {
			equalTo(t, "demoting", updateUser(t, p.other, userID, `"role":"SERVER_ROLE_AUDITOR"`), nil)
		},
	} {
		second := p.NewUser(t, id).UserID
		add := fmt.Sprintf(`{"setMember":{"userId":%q,"role":"ROLE_ADMIN"}}`, second)
		owner.Do(t, id, `{"createBoard":{"name":"B"}},%s`, add)
		inWorkspace(t, owner, id, `{"createWorkspace":{"name":"W"}},`+add)
		lockOut(second)
		for _, command := range []string{leave, fmt.Sprintf(`{"setMember":{"userId":%q,"role":"ROLE_EDITOR"}}`, owner.UserID)} {
			_, err := owner.Try(t, id, "%s", command)
			servertest.Refused(t, err, refusal.LastAdmin)
			_, err = owner.Workspace.SubmitWorkspace(t.Context(),
				servertest.Parse[boardlogv1.SubmitWorkspaceRequest](`{"workspaceId":%q,"commands":[%s]}`, id, command))
			servertest.Refused(t, err, refusal.LastAdmin)
		}
		owner.Do(t, id, `{"setMember":{"userId":%q,"role":"ROLE_ADMIN"}},%s`, p.Operator.UserID, leave)
	}
}

func (p people) departedAssignee(t *testing.T) {
	owner, pat := p.NewUser(t, "owner"), p.NewUser(t, "Pat")
	owner.NewBoard(t, "left")
	position := owner.Do(t, "left", `{"setMember":{"userId":%[1]q,"role":"ROLE_EDITOR"}},
		{"createCard":{"cardId":"c","listId":"todo","title":"C","assigneeIds":[%[1]q,%[2]q]}},
		{"addChecklist":{"cardId":"c","checklistId":"k","name":"K"}},
		{"addItem":{"cardId":"c","checklistId":"k","itemId":"i","text":"I","assigneeId":%[1]q}},
		{"removeMember":{"userId":%[1]q}}, {"copyCard":{"cardId":"c","newCardId":"copy"}}`, pat.UserID, owner.UserID).GetPosition()
	servertest.Must(owner.Board.CopyBoard(t.Context(), &boardlogv1.CopyBoardRequest{BoardId: "left", NewBoardId: "left-copy"}))
	for boardID, card := range map[string]string{"left": "cards/copy", "left-copy": "cards/c"} {
		records, _ := owner.Records(t, boardID)
		equalTo(t, "the copy's assignees", records[card].GetCard().GetAssigneeIds(), []string{owner.UserID})
		equalTo(t, "the copied item", records[card+"/checklists/k/items/i"].GetItem().GetAssigneeId(), "")
	}
	original := servertest.Must(owner.Query.GetCard(t.Context(), &boardlogv1.GetCardRequest{BoardId: "left", CardId: "c", MinPosition: position}))
	equalTo(t, "the original's assignees", original.GetCard().GetAssigneeIds(), []string{pat.UserID, owner.UserID})
	equalTo(t, "its mark", original.GetCard().GetDepartedAssigneeIds(), []string{pat.UserID})
	listed := servertest.Must(owner.Query.ListDepartedAssignees(t.Context(), &boardlogv1.ListDepartedAssigneesRequest{BoardId: "left"}))
	equalTo(t, "the board's list", listed.GetUserIds(), []string{pat.UserID})
}

func TestAnOperatorMayLinkSignInsByAddressAndRequireClaims(t *testing.T) {
	t.Parallel()
	provider := startIssuer(t)
	server := servertest.Start(t, provider.trusted(), servertest.With(func(c *services.Config) {
		c.OIDC.LinkByEmail, c.OIDC.Audience, c.RequiredClaims = true, "api", []string{"hd=example.com"}
	}))
	as := func(said claims) string {
		said["aud"], said["azp"], said["hd"] = "api", "another client", "example.com"
		return servertest.Must(bearerOf(t, server, provider.jwt(said))).GetId()
	}
	kim := personNamed(t, server, "kim").UserID
	for who, said := range map[string]claims{
		"an unverified address": {"sub": "unverified", "email": "kim@example.com"},
		"a look-alike":          vouchedFor("look-alike", "\u212aim"),
	} {
		if as(said) == kim {
			t.Errorf("%s was linked", who)
		}
	}
	equalTo(t, "an Entra ID user", as(claims{"sub": "kim", "email": "KIM@example.com", "xms_edov": true}), kim)
	if as(vouchedFor("the next owner of the address", "kim")) == kim {
		t.Error("a second login was linked")
	}
	_, err := bearerOf(t, server, provider.jwt(claims{"aud": "api", "sub": "kim", "hd": "elsewhere.example"}))
	servertest.Refused(t, err, refusal.Unauthenticated)
	equalTo(t, "the audit log", auditedUsers(t, server, "user.linked"), []string{kim})
}

// auditedUsers returns the user of each entry of the audit log with an action.
func auditedUsers(t testing.TB, server *servertest.Server, action string) (userIDs []string) {
	stream := servertest.Must(server.Operator.Audit.ReadAuditLog(patient(t), &boardlogv1.ReadAuditLogRequest{Actions: []string{action}}))
	defer stream.Close()
	for page, err := stream.Receive(); err == nil; page, err = stream.Receive() {
		for _, entry := range page.GetEntries() {
			userIDs = append(userIDs, entry.GetUserId())
		}
	}
	return userIDs
}
