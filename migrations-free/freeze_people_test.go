package migrationsfree

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// withLogin is the request that made a user with an outside login, who was then merged into another.
const withLogin = `{"name":"merged","issuer":"https://id.example","subject":"frozen"}`

const vouchedAddress = "vouched@example.com"

// tellPeopleStory stores a merge, an outside login and two invitations. It returns what is expected of those users.
func (s site) tellPeopleStory(t *testing.T) []expectation {
	ctx := t.Context()
	made := servertest.Must(s.Operator.User.CreateUser(ctx, servertest.Parse[boardlogv1.CreateUserRequest](withLogin)))
	merged, guest := servertest.Dial(t, s.URL, made.GetToken()), s.NewUser(t, "guest")
	kept := servertest.Must(s.Operator.User.CreateUser(ctx, &boardlogv1.CreateUserRequest{
		UserId: "usr_kept", Name: "kept", Email: "Kept@example.com",
	}))
	merged.NewBoard(t, "people")
	merged.Do(t, "people", `{"createCard":{"cardId":"c","listId":"todo","title":"C","assigneeIds":[%q]}},
		{"addComment":{"cardId":"c","commentId":"m","text":"Before the merge"}}`, merged.UserID)
	invited := servertest.Must(merged.Invitation.CreateInvitation(ctx, &boardlogv1.CreateInvitationRequest{
		BoardId: "people", Email: "guest@example.com",
	}))
	joined := servertest.Must(s.Operator.User.MergeUsers(ctx, &boardlogv1.MergeUsersRequest{FromUserId: merged.UserID, IntoUserId: "usr_kept"}))

	vouched := servertest.Must(s.Operator.Invitation.CreateInvitation(ctx, &boardlogv1.CreateInvitationRequest{
		WorkspaceId: "team", Email: vouchedAddress,
	}))
	return []expectation{
		{Token: merged.Token},
		{Token: kept.GetToken(), User: asJSON(joined.GetUser())},
		{Token: guest.Token, Invitation: s.prolong(t, invited.GetCode())},
		{OperatorInvitation: s.prolong(t, vouched.GetCode())},
	}
}

// prolong keeps an invitation open for as long as the set must work. The API gives one 30 days at most.
func (s site) prolong(t *testing.T, code string) string {
	ctx := t.Context()
	table := statestore.NewTable[*stored.Invitation](servertest.Must(statestore.Open(ctx, s.Conn)), statestore.Optional, "invitation")
	servertest.Must(table.Update(ctx, code[:strings.LastIndexByte(code, '.')], func(invitation *stored.Invitation) error {
		invitation.Info.ExpiresAt = timestamppb.New(time.Now().AddDate(100, 0, 0))
		return nil
	}))
	return code
}

// checkOperatorInvitation checks that a newcomer gets the invited address, which only an operator's link may give.
func (s site) checkOperatorInvitation(t *testing.T, code string) {
	browser := servertest.Browser(t, new(http.Transport), s.URL)
	body := strings.NewReader(fmt.Sprintf(`{"invitation":%q}`, code))
	request := servertest.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+"/v1/session", body))
	request.Header.Set("Content-Type", "application/json")
	must(t, servertest.Must(browser.HTTP.Do(request)).Body.Close())
	caller := servertest.Must(browser.User.GetCaller(t.Context(), &boardlogv1.GetCallerRequest{}))
	if caller.GetUser().GetEmail() != vouchedAddress {
		t.Errorf("the operator's invitation made %v", caller.GetUser())
	}
}

// checkPeople checks what tellPeopleStory stored, in a set that has its invitation.
func (s site) checkPeople(t *testing.T, line expectation) {
	ctx, guest := t.Context(), servertest.Dial(t, s.URL, line.Token)
	listed := servertest.Must(s.Operator.Invitation.ListInvitations(ctx, &boardlogv1.ListInvitationsRequest{BoardId: "people"}))
	if len(listed.GetInvitations()) != 1 {
		t.Errorf("the invitations are %v", listed)
	}
	// A new address finds its invitations by their keys, and the link finds its own by the code.
	servertest.Must(s.Operator.User.UpdateUser(ctx, &boardlogv1.UpdateUserRequest{UserId: guest.UserID, Email: new("Guest@example.com")}))
	guest.Do(t, "people", `{"createList":{"name":"By the guest"}}`)
	servertest.Must(guest.Invitation.AcceptInvitation(ctx, &boardlogv1.AcceptInvitationRequest{Code: line.Invitation}))

	_, err := s.Operator.User.CreateUser(ctx, servertest.Parse[boardlogv1.CreateUserRequest](withLogin))
	if servertest.Refused(t, err, refusal.IDTaken); !strings.Contains(err.Error(), "usr_kept") {
		t.Errorf("the outside login gives %v", err)
	}
}
