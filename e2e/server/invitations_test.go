package server

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/internal/testenv/smtptest"
	"github.com/boardlog/boardlog/services"
)

// invite invites the address NAME@example.com.
func invite(t testing.TB, admin *servertest.Client, name, fields string) (*boardlogv1.CreateInvitationResponse, error) {
	return admin.Invitation.CreateInvitation(t.Context(),
		servertest.Parse[boardlogv1.CreateInvitationRequest](`{"email":"%s@example.com",%s}`, name, fields))
}

func accept(t testing.TB, user *servertest.Client, code string) error {
	_, err := user.Invitation.AcceptInvitation(t.Context(), &boardlogv1.AcceptInvitationRequest{Code: code})
	return err
}

// joinWith opens an invitation in a new browser. It returns the user that the browser is then signed in as, or nil.
func joinWith(t testing.TB, server *servertest.Server, code string) *boardlogv1.User {
	browser := servertest.Browser(t, new(http.Transport), server.URL)
	send(t, browser, http.MethodPost, "/v1/session", strings.NewReader(fmt.Sprintf(`{"invitation":%q,"name":"Newcomer"}`, code)))
	user, _ := whoIs(t, browser)
	return user
}

func openInvitations(t testing.TB, admin *servertest.Client, boardID string) (addresses []string) {
	listed := servertest.Must(admin.Invitation.ListInvitations(t.Context(), &boardlogv1.ListInvitationsRequest{BoardId: boardID}))
	for _, open := range listed.GetInvitations() {
		addresses = append(addresses, open.GetEmail())
	}
	return addresses
}

func (p people) welcome(t *testing.T) {
	admin := p.NewUser(t, "admin")
	admin.NewBoard(t, "welcome")
	code := servertest.Must(invite(t, admin, "Hired", `"boardId":"welcome","role":"ROLE_COMMENTER"`)).GetCode()
	if joinWith(t, p.Server, code) != nil {
		t.Error("an invitation made an account without the issuer")
	}
	unverified := p.signIn(t, claims{"sub": "unverified", "email": "hired@example.com"})
	equalTo(t, "an unverified address", roleOn(t, p.Server, "welcome", unverified.UserID), boardlogv1.Role_ROLE_UNSPECIFIED)
	hired := p.signIn(t, vouchedFor("hired", "hired"))
	equalTo(t, "the role", roleOn(t, p.Server, "welcome", hired.UserID), boardlogv1.Role_ROLE_COMMENTER)
	equalTo(t, "opening the link afterwards", accept(t, hired, code), nil)
	servertest.Refused(t, accept(t, unverified, code), refusal.NotFound)
}

func TestInvitations(t *testing.T) {
	t.Parallel()
	mailbox, url := smtptest.Start(t), testenv.StartNATS(t).URL()
	server := servertest.Start(t, servertest.WithNATS(url), servertest.With(func(c *services.Config) {
		c.PublicURL, c.Mail = "http://boards.example", services.MailConfig{URL: mailbox.URL, From: "boards@example.com"}
	}))
	admin := server.NewUser(t, "Admin\r\nBcc: other@example.com")
	admin.NewBoard(t, "b")
	link := func(name, more string) string {
		return servertest.Must(invite(t, admin, name, `"boardId":"b","withoutEmail":true`+more)).GetCode()
	}

	mailedCode := func(text string) string { return regexp.MustCompile(`#invitation=(\S+)`).FindStringSubmatch(text)[1] }

	t.Run("only the same link resumes an interrupted join", func(t *testing.T) {
		printed := servertest.Must(invite(t, admin, "resumed", `"boardId":"b"`)).GetCode()
		mailed := mailedCode(mailbox.Next(t).Text)
		user := joinWith(t, server, mailed)
		state := servertest.Must(statestore.Open(t.Context(), testenv.Connect(t, natsconn.Config{URL: url})))
		table := statestore.NewTable[*stored.Invitation](state, statestore.Optional, "invitation")
		servertest.Must(table.Update(t.Context(), printed[:strings.LastIndexByte(printed, '.')], func(invitation *stored.Invitation) error {
			invitation.Finished, invitation.Info.Email = false, "resumed@example.com" // Take back the last step.
			return nil
		}))
		equalTo(t, "the printed link", joinWith(t, server, printed), nil)
		equalTo(t, "the mailed link", joinWith(t, server, mailed).GetId(), user.GetId())
	})
	t.Run("an operator's link proves the address, unless their token is limited", func(t *testing.T) {
		for i, limits := range []string{"", `"expiresIn":"3600s"`, `"scope":{"boardIds":["b"]}`} {
			made := servertest.Must(invite(t, tokenOf(t, server.Operator, limits), fmt.Sprint("vouched", i), `"boardId":"b","withoutEmail":true`))
			user := joinWith(t, server, made.GetCode())
			equalTo(t, "the role", roleOn(t, server, "b", user.GetId()), boardlogv1.Role_ROLE_EDITOR)
			equalTo(t, "an address with the limits "+limits, user.GetEmail() != "", limits == "")
		}
	})
	t.Run("the e-mail's link proves the address", func(t *testing.T) {
		made := servertest.Must(invite(t, admin, "mailed", `"boardId":"b"`))
		letter := mailbox.Next(t)
		equalTo(t, "the recipients", letter.Recipients, []string{"mailed@example.com"})
		equalTo(t, "the link", made.GetUrl(), "http://boards.example/#invitation="+made.GetCode())
		user := joinWith(t, server, mailedCode(letter.Text))
		equalTo(t, "the user", user.GetName()+" "+user.GetEmail(), "Newcomer mailed@example.com")
		equalTo(t, "the role", roleOn(t, server, "b", user.GetId()), boardlogv1.Role_ROLE_EDITOR)
		equalTo(t, "the other link", joinWith(t, server, made.GetCode()), nil)

		mailbox.Deferrals.Store(1)
		if made = servertest.Must(invite(t, admin, "unlucky", `"boardId":"b"`)); made.GetEmailed() || made.GetEmailProblem() == "" {
			t.Errorf("a failure to send gave %v", made)
		}
	})
	t.Run("the inviter's link makes one account, with no address", func(t *testing.T) {
		code := link("linked", "")
		var racing sync.WaitGroup
		var joined atomic.Int32
		for range 4 {
			racing.Go(func() {
				if joinWith(t, server, code) != nil {
					joined.Add(1)
				}
			})
		}
		racing.Wait()
		equalTo(t, "the browsers signed in", joined.Load(), 1)
		equalTo(t, "the holder", holderOf(t, server, "linked@example.com"), "")
	})
	t.Run("an account's address must match, and its role never falls", func(t *testing.T) {
		member, stranger := personNamed(t, server, "member"), personNamed(t, server, "stranger")
		admin.Do(t, "b", `{"setMember":{"userId":%q,"role":"ROLE_EDITOR"}}`, member.UserID)
		code := link("member", `,"role":"ROLE_VIEWER"`)
		equalTo(t, "a second account", joinWith(t, server, code), nil)
		servertest.Refused(t, accept(t, stranger, code), refusal.Forbidden)
		servertest.Refused(t, accept(t, server.NewUser(t, "no address"), code), refusal.Forbidden)
		equalTo(t, "accepting", accept(t, member, code), nil)
		equalTo(t, "the role", roleOn(t, server, "b", member.UserID), boardlogv1.Role_ROLE_EDITOR)
		admin.Do(t, "b", `{"removeMember":{"userId":%q}}`, member.UserID)
		equalTo(t, "accepting again", accept(t, member, code), nil)
		equalTo(t, "the role after a removal", roleOn(t, server, "b", member.UserID), boardlogv1.Role_ROLE_UNSPECIFIED)
	})
	t.Run("a link ends", func(t *testing.T) {
		guest, erased, deputy := server.NewUser(t, "guest"), personNamed(t, server, "erased"), server.NewUser(t, "deputy")
		admin.Do(t, "b", `{"setMember":{"userId":%q,"role":"ROLE_ADMIN"}}`, deputy.UserID)
		ofDeputy := servertest.Must(invite(t, deputy, "friend", `"boardId":"b","withoutEmail":true`)).GetCode()
		admin.Do(t, "b", `{"setMember":{"userId":%q,"role":"ROLE_EDITOR"}}`, deputy.UserID)
		ended := []string{ofDeputy, link("late", `,"expiresIn":"0.000001s"`), link("twice", ""), link("erased", ""), link("revoked", "")}
		current := link("twice", "")
		servertest.Must(admin.Invitation.RevokeInvitation(t.Context(), &boardlogv1.RevokeInvitationRequest{BoardId: "b", Email: "Revoked@example.com"}))
		eraseUser(t, server, erased.UserID)
		for _, code := range append(ended, current+"A", "board.b.*.A", ">", "x") {
			servertest.Refused(t, accept(t, guest, code), refusal.NotFound)
		}
		equalTo(t, "the list", openInvitations(t, admin, "b"), []string{"unlucky@example.com", "friend@example.com", "twice@example.com"})
	})
	t.Run("a purge removes them", func(t *testing.T) {
		stateBytes := func() (bytes uint64) {
			for _, store := range servertest.Must(server.Operator.Admin.GetUsage(t.Context(), &boardlogv1.GetUsageRequest{})).GetStores() {
				if store.GetName() == "state" {
					bytes = store.GetBytes()
				}
			}
			return bytes
		}
		before := stateBytes()
		servertest.Must(admin.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: "b"}))
		testenv.Eventually(t, "the invitations are gone", func() bool { return stateBytes() < before })
	})
}

func TestMapsAndInvitationsShowATenantNobodyElse(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, isolated)
	admin, colleague, outsider := personNamed(t, server, "admin"), personNamed(t, server, "colleague"), personNamed(t, server, "outsider")
	servertest.Must(server.Operator.Workspace.SubmitWorkspace(t.Context(), servertest.Parse[boardlogv1.SubmitWorkspaceRequest](
		`{"workspaceId":"a","commands":[{"createWorkspace":{"name":"A"}}, {"setMember":{"userId":%q,"role":"ROLE_ADMIN"}},
		{"setMember":{"userId":%q,"role":"ROLE_EDITOR"}}]}`, admin.UserID, colleague.UserID)))

	_, err := importShed(t, colleague, `"workspaceId":"a"`, "first=admin")
	servertest.Refused(t, err, refusal.Forbidden)
	done := servertest.Must(importShed(t, admin, `"workspaceId":"a","boardId":"b"`, "first=colleague", "carpenter=outsider", "neighbour=unknown"))
	equalTo(t, "the colleague's cards", cardsOf(t, colleague, colleague.UserID, done.GetPosition()), []string{"roof"})
	if history := fmt.Sprint(done, admin.History(t, "b", "0")); strings.Contains(history, outsider.UserID) {
		t.Errorf("the import names another tenant's user: %s", history)
	}
	for _, name := range []string{"outsider", "unknown"} {
		found := servertest.Must(admin.User.FindUser(t.Context(), &boardlogv1.FindUserRequest{Email: name + "@example.com"}))
		if found.GetUser().GetId() == outsider.UserID {
			t.Error("the tenant found another's user")
		}
	}

	_, err = invite(t, admin, "guest", `"boardId":"b"`)
	servertest.Refused(t, err, refusal.Forbidden)
	elsewhere := personNamed(t, server, "elsewhere")
	for _, name := range []string{"elsewhere", "nowhere"} {
		user := joinWith(t, server, servertest.Must(invite(t, admin, name, `"workspaceId":"a"`)).GetCode())
		if user.GetWorkspaceId() != "a" || user.GetId() == elsewhere.UserID {
			t.Errorf("the link of %s gave %v", name, user)
		}
	}
	code := servertest.Must(invite(t, admin, "later", `"workspaceId":"a"`)).GetCode()
	later := personNamed(t, server, "later")
	_, err = admin.User.FindUser(t.Context(), &boardlogv1.FindUserRequest{Email: "later@example.com"})
	servertest.Refused(t, err, refusal.NotFound)
	equalTo(t, "accepting", accept(t, later, code), nil)
	servertest.Must(later.Workspace.GetWorkspace(t.Context(), &boardlogv1.GetWorkspaceRequest{WorkspaceId: "a"}))
}
