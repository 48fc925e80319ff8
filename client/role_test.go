package client_test

import (
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestARoleChangeInAWorkspaceReachesAnOpenBoard(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	owner, member := server.NewUser(t, "owner"), server.NewUser(t, "member")
	onEachTransport(t, func(t *testing.T, transport client.Transport, id string) {
		inWorkspace := func(command string, args ...any) {
			request := servertest.Parse[boardlogv1.SubmitWorkspaceRequest](`{"commands":[`+command+`]}`, args...)
			request.WorkspaceId = id
			servertest.Must(owner.Workspace.SubmitWorkspace(t.Context(), request))
		}
		const setRole = `{"setMember":{"userId":%q,"role":%q}}`
		inWorkspace(`{"createWorkspace":{"name":"Team"}},`+setRole, member.UserID, "ROLE_EDITOR")
		owner.Do(t, id, `{"createBoard":{"name":"Shared","workspaceId":%q,"visibility":"VISIBILITY_WORKSPACE"}}`, id)
		// A long poll that ended only at its timeout would outlast the test's patience.
		c := dial(t, server.URL, member.Token, client.Config{Transport: transport, Timeout: 2 * testenv.Patience})
		replica := follow(t, c, id, client.FollowOptions{})
		becomes := func(role boardlogv1.Role) {
			until(t, replica, "the role is "+role.String(), func() bool { return replica.Role() == role })
		}
		becomes(boardlogv1.Role_ROLE_EDITOR)
		inWorkspace(setRole, member.UserID, "ROLE_VIEWER")
		becomes(boardlogv1.Role_ROLE_VIEWER)
		owner.Do(t, id, setRole, member.UserID, "ROLE_ADMIN")
		becomes(boardlogv1.Role_ROLE_ADMIN)
		owner.Do(t, id, `{"removeMember":{"userId":%q}}`, member.UserID)
		becomes(boardlogv1.Role_ROLE_VIEWER)
		inWorkspace(`{"removeMember":{"userId":%q}}`, member.UserID)
		becomes(boardlogv1.Role_ROLE_UNSPECIFIED)
	})
}
