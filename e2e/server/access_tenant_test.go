package server

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

var tenantCalls = map[string]callRow{
	"TenantService/CreateManagedUser": {admin, `{"workspaceId":"WORKSPACE","name":"bot"}`},
	"TenantService/GetWorkspaceUsage": {admin, `{"workspaceId":"WORKSPACE"}`},
	"TenantService/ExportWorkspace":   {admin, `{"workspaceId":"WORKSPACE"}`},
	"TenantService/DeleteWorkspace":   {admin, `{"workspaceId":"WORKSPACE-spare"}`},
	"AuditService/ReadAuditLog":       {admin, `{"workspaceId":"WORKSPACE"}`},
}

// auditorsMay lists the calls that need an admin, but only read.
var auditorsMay = map[string]bool{
	"TenantService/GetWorkspaceUsage": true, "TenantService/ExportWorkspace": true, "AuditService/ReadAuditLog": true,
}

// needsIsolation lists the calls that everyone is refused unless workspaces are isolated.
var needsIsolation = map[string]bool{"TenantService/CreateManagedUser": true}

// otherTenantGets is the column of the access table for an admin of another tenant, where it differs from a
// stranger's. Zero is success, with only their own tenant's things.
var otherTenantGets = map[string]connect.Code{
	"UserService/FindUser":  connect.CodeNotFound,
	"UserService/ListUsers": 0,
}

var userIDs = regexp.MustCompile(`usr_[a-z0-9]+`)

// Every refusal must also be word for word the one for things that do not exist.
func TestEveryCallAndRouteAsAnotherTenant(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, isolated, allowLoopbackWebhooks)
	owner := server.Operator.NewUser(t, "Private", boardlogv1.ServerRole_SERVER_ROLE_OPERATOR)
	fill := stage(t, server, owner, owner, stranger)
	name, userID := fill.Replace("WORKSPACE"), fill.Replace("USER")
	inWorkspace(t, owner, name, setRole(userID, "EDITOR"))
	for _, boardID := range []string{fill.Replace("BOARD"), fill.Replace("SPARE")} {
		owner.Do(t, boardID, `{"transferBoard":{"workspaceId":%q}}`, name)
	}
	subscriptions := stageSubscriptions(t, owner, name)
	servertest.Must(server.Operator.User.UpdateUser(t.Context(), &boardlogv1.UpdateUserRequest{
		UserId: owner.UserID, Role: boardlogv1.ServerRole_SERVER_ROLE_USER,
	}))
	caller := newTenant(t, server, "mine").admin
	unknown := func(text string) string {
		return userIDs.ReplaceAllString(strings.ReplaceAll(text, name, "nothing"), "usr_nobody")
	}
	check := func(what, request string, try func(request string) (string, error)) error {
		answer, err := try(request)
		for _, secret := range []string{"Private", owner.UserID, userID, name} {
			if said := fmt.Sprint(answer, err); strings.Contains(said, secret) && !strings.Contains(request, secret) {
				t.Errorf("%s shows %s: %s", what, secret, said)
			}
		}
		if err != nil {
			if _, none := try(unknown(request)); unknown(err.Error()) != unknown(fmt.Sprint(none)) {
				t.Errorf("%s gives %q, but %q if there is no such thing", what, err, none)
			}
		}
		return err
	}

	for _, method := range methods() {
		rpc := fmt.Sprint(method.Parent().Name(), "/", method.Name())
		row := anyRowOf(rpc)
		want, differs := otherTenantGets[rpc]
		if !differs {
			want = stranger.hideSubscription(row.request, stranger.answerTo(row.need))
		}
		err := check(rpc, subscriptions.Replace(fill.Replace(row.request)), func(request string) (string, error) {
			return call(t, caller, method, request)
		})
		if err == nil && want != 0 || err != nil && connect.CodeOf(err) != want {
			t.Errorf("%s: got %v, want %v", rpc, err, want)
		}
	}
	for _, over := range transports {
		err := check(over.name, name, func(boardID string) (string, error) {
			frame, err := over.follow(t, caller, boardID, "0").frame()
			return frame.String(), err
		})
		if err == nil {
			t.Errorf("%s is open to another tenant", over.name)
		}
	}
	fileID := server.Operator.Upload(t, name, "Private", "Private")
	for what, try := range map[string]func(boardID string) (string, error){
		"an upload":  func(boardID string) (string, error) { return "", errorOf(caller.TryUpload(t, boardID, "a", "x")) },
		"a download": func(boardID string) (string, error) { return caller.Download(t, boardID, fileID) },
	} {
		if check(what, name, try) == nil {
			t.Errorf("%s is open to another tenant", what)
		}
	}
	ticket := servertest.Must(caller.User.CreateTicket(t.Context(), &boardlogv1.CreateTicketRequest{BoardId: name})).GetTicket()
	for path, want := range map[string]int{
		"/v1/cursors?board=" + name: http.StatusOK,
		"/v1/session":               http.StatusOK,
		"/metrics":                  http.StatusOK,
		"/metrics/usage":            http.StatusForbidden,
		eventsPath(name, "0") + "&role=ROLE_VIEWER": http.StatusNotFound,
		eventsPath(name, "0") + "&ticket=" + ticket: http.StatusNotFound,
	} {
		_ = check(path, path, func(path string) (string, error) {
			response, body := get(t, caller, path)
			if response.StatusCode != want || strings.Contains(body, `"cursor"`) {
				t.Errorf("%s: %d %s", path, response.StatusCode, body)
			}
			return body, nil
		})
	}
}
