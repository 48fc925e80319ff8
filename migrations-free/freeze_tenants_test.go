package migrationsfree

import (
	"errors"
	"io"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

// tellTenantsStory stores what isolated workspaces add: limits, a managed user, a token for one workspace, and a
// deleted workspace. It returns what is expected of those users.
func (s site) tellTenantsStory(t *testing.T) (expected []expectation) {
	node := servertest.Start(t, servertest.With(func(config *services.Config) {
		config.NATS, config.IsolateWorkspaces = s.Config.NATS, true
	}))
	defer node.Stop()
	ctx, operator, member := t.Context(), node.Operator, node.NewUser(t, "member")
	for _, id := range []string{"tenant", "deleted"} {
		servertest.Must(operator.Workspace.SubmitWorkspace(ctx, servertest.Parse[boardlogv1.SubmitWorkspaceRequest](
			`{"workspaceId":%q,"commands":[{"createWorkspace":{"name":"Tenant"}}, {"setMember":{"userId":%q,"role":"ROLE_EDITOR"}},
			{"setWorkspaceLimits":{"limits":{"boards":5,"storageBytes":1000000,"requestsPerSecond":100}}}]}`, id, member.UserID)))
	}
	servertest.Must(operator.Tenant.DeleteWorkspace(ctx, &boardlogv1.DeleteWorkspaceRequest{WorkspaceId: "deleted"}))
	managed := servertest.Must(operator.Tenant.CreateManagedUser(ctx, &boardlogv1.CreateManagedUserRequest{
		WorkspaceId: "tenant", Name: "managed", Key: "key",
	}))
	for _, request := range []*boardlogv1.CreateTokenRequest{
		{UserId: managed.GetUser().GetId()},
		{UserId: member.UserID, Scope: &boardlogv1.TokenScope{WorkspaceId: "tenant"}},
	} {
		token := servertest.Must(operator.User.CreateToken(ctx, request)).GetToken()
		caller := servertest.Must(servertest.Dial(t, node.URL, token).User.GetCaller(ctx, &boardlogv1.GetCallerRequest{}))
		outside := servertest.Request("outside", `{"createBoard":{"name":"Refused","workspaceId":%q}}`, caller.GetUser().GetId())
		expected = append(expected, expectation{Token: token, User: asJSON(caller.GetUser())}, expectation{Token: token, Request: asJSON(outside)})
	}
	return expected
}

// auditLog returns every entry, by its seq.
func (s site) auditLog(t *testing.T) map[uint64]*boardlogv1.AuditEntry {
	stream := servertest.Must(s.Operator.Audit.ReadAuditLog(t.Context(), &boardlogv1.ReadAuditLogRequest{}))
	defer stream.Close()
	entries := map[uint64]*boardlogv1.AuditEntry{}
	for {
		page, err := stream.Receive()
		if errors.Is(err, io.EOF) {
			return entries
		}
		must(t, err)
		for _, entry := range page.GetEntries() {
			entries[entry.GetSeq()] = entry
		}
	}
}
