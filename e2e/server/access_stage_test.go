package server

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/formats/archive"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// stage makes the things that the rows of calls name, with the caller in the given standing.
func stage(t *testing.T, server *servertest.Server, owner, caller *servertest.Client, s standing) *strings.Replacer {
	name := standings[s]
	membership := ""
	if role := s.boardRole(); role != boardlogv1.Role_ROLE_UNSPECIFIED {
		membership = `,{"setMember":{"userId":"` + caller.UserID + `","role":"` + role.String() + `"}}`
	}
	var made *boardlogv1.SubmitResponse
	for _, id := range []string{name + "-spare", name} {
		inWorkspace(t, owner, id, `{"createWorkspace":{"name":"Private"}}`+membership)
		made = owner.Do(t, id, `{"createBoard":{"name":"Private"}}, {"createList":{"listId":"todo","name":"Private"}},
			{"createCard":{"cardId":"c","listId":"todo","title":"Private"}}%s`, membership)
	}

	var export bytes.Buffer
	events := func(yield func(*boardlogv1.Event, error) bool) {
		for _, event := range made.GetEvents() {
			if !yield(event, nil) {
				return
			}
		}
	}
	if err := archive.WriteJSON(&export, name, events, func([]string) (map[string]string, error) { return nil, nil }); err != nil {
		t.Fatal(err)
	}
	user := servertest.Must(server.Operator.User.CreateUser(t.Context(), &boardlogv1.CreateUserRequest{
		Name: "user", Email: name + "@example.com",
	})).GetUser()
	tokens := servertest.Must(server.Operator.User.ListTokens(t.Context(), &boardlogv1.ListTokensRequest{UserId: user.GetId()}))
	host, open := server.Operator.NewUser(t, "host", boardlogv1.ServerRole_SERVER_ROLE_OPERATOR), fmt.Sprint("open-", int(s))
	inWorkspace(t, host, open, `{"createWorkspace":{"name":"Open"}}`)
	// Of all callers, only the admin of another tenant has an address.
	invited := servertest.Must(host.Invitation.CreateInvitation(t.Context(),
		&boardlogv1.CreateInvitationRequest{WorkspaceId: open, Email: "admin@mine.example"}))
	return strings.NewReplacer(
		"INVITATION", invited.GetCode(), "MERGEABLE", server.NewUser(t, "mergeable").UserID,
		"BOARD", name, "SPARE", name+"-spare", "WORKSPACE", name, "POSITION", made.GetPosition(),
		"USER@", name+"@", "USER", user.GetId(), "TOKEN", tokens.GetTokens()[0].GetId(), "ERASABLE", server.NewUser(t, "erasable").UserID,
		"UPLOAD", owner.Upload(t, name, "a.txt", "a file"),
		"EXPORT", base64.StdEncoding.EncodeToString(export.Bytes()),
		"TRELLO", base64.StdEncoding.EncodeToString([]byte(`{"id":"5f0000000000000000000001","name":"Imported","lists":[],"cards":[],"actions":[]}`)),
	)
}
