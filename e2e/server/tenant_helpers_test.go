package server

import (
	"errors"
	"fmt"
	"io"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

var isolated = servertest.With(func(config *services.Config) { config.IsolateWorkspaces = true })

// tenant is a workspace with two people. Its id is in all of its names.
type tenant struct {
	id            string
	admin, editor *servertest.Client
}

func newTenant(t testing.TB, server *servertest.Server, id string) tenant {
	t.Helper()
	person := func(name string) *servertest.Client {
		request := &boardlogv1.CreateUserRequest{Name: id + " " + name, Email: name + "@" + id + ".example"}
		return servertest.Dial(t, server.URL, servertest.Must(server.Operator.User.CreateUser(t.Context(), request)).GetToken())
	}
	made := tenant{id: id, admin: person("admin"), editor: person("editor")}
	inWorkspace(t, server.Operator, id, fmt.Sprintf(`{"createWorkspace":{"name":"%s Inc"}}, %s, %s`,
		id, setRole(made.admin.UserID, "ADMIN"), setRole(made.editor.UserID, "EDITOR")))
	return made
}

// newBoard has the editor make a private board with the list "todo" and the card "c".
func (n tenant) newBoard(t testing.TB, boardID string) *boardlogv1.SubmitResponse {
	t.Helper()
	return n.editor.Do(t, boardID, `{"createBoard":{"name":"%[1]s plans","workspaceId":%[1]q}},
		{"createList":{"listId":"todo","name":"%[1]s list"}}, {"createCard":{"cardId":"c","listId":"todo","title":"%[1]s card"}}`, n.id)
}

// managed adds a managed user, with a token that never ends.
func (n tenant) managed(t testing.TB, name string, role boardlogv1.Role) *servertest.Client {
	t.Helper()
	added := servertest.Must(n.admin.Tenant.CreateManagedUser(t.Context(), &boardlogv1.CreateManagedUserRequest{
		WorkspaceId: n.id, Name: n.id + " " + name, Role: role,
	}))
	return tokenOf(t, n.admin, fmt.Sprintf(`"userId":%q`, added.GetUser().GetId()))
}

func setRole(userID, role string) string {
	return fmt.Sprintf(`{"setMember":{"userId":%q,"role":"ROLE_%s"}}`, userID, role)
}

func removal(userID string) string { return fmt.Sprintf(`{"removeMember":{"userId":%q}}`, userID) }

func tryInWorkspace(t testing.TB, caller *servertest.Client, workspaceID, commands string) error {
	_, err := caller.Workspace.SubmitWorkspace(t.Context(),
		servertest.Parse[boardlogv1.SubmitWorkspaceRequest](`{"workspaceId":%q,"commands":[%s]}`, workspaceID, commands))
	return err
}

func inWorkspace(t testing.TB, caller *servertest.Client, workspaceID, commands string) {
	t.Helper()
	if err := tryInWorkspace(t, caller, workspaceID, commands); err != nil {
		t.Fatalf("%s: %v", commands, err)
	}
}

// errorOf drops a call's answer.
func errorOf[Answer any](_ Answer, err error) error { return err }

// drain returns every message of a stream.
func drain[Message any](stream interface {
	Receive() (*Message, error)
	Close() error
},
) (messages []*Message, err error) {
	defer stream.Close()
	for {
		message, err := stream.Receive()
		if errors.Is(err, io.EOF) {
			return messages, nil
		}
		if err != nil {
			return messages, err
		}
		messages = append(messages, message)
	}
}
