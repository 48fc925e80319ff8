package server

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

func setLimits(fields string) string { return `{"setWorkspaceLimits":{"limits":{` + fields + `}}}` }

func usageOf(t *testing.T, n tenant) *boardlogv1.GetWorkspaceUsageResponse {
	return servertest.Must(n.admin.Tenant.GetWorkspaceUsage(t.Context(), &boardlogv1.GetWorkspaceUsageRequest{WorkspaceId: n.id}))
}

func testWorkspaceLimits(t *testing.T, server *servertest.Server, ours, other tenant) {
	ctx := t.Context()
	inWorkspace(t, server.Operator, ours.id, setLimits(`"boards":3`))
	ours.newBoard(t, "counted")
	var accepted atomic.Int32
	var racing sync.WaitGroup
	for range 6 {
		racing.Go(func() {
			if _, err := ours.editor.Try(t, "", `{"createBoard":{"name":"More","workspaceId":%q}}`, ours.id); err == nil {
				accepted.Add(1)
			}
		})
	}
	if racing.Wait(); accepted.Load() != 2 {
		t.Errorf("%d more boards were accepted, want 2", accepted.Load())
	}
	ours.editor.NewBoard(t, "personal")
	for _, err := range []error{
		errorOf(ours.editor.Try(t, "personal", `{"transferBoard":{"workspaceId":%q}}`, ours.id)),
		errorOf(ours.editor.Board.CopyBoard(ctx, &boardlogv1.CopyBoardRequest{BoardId: "counted"})),
		errorOf(ours.editor.Import.ImportTrello(ctx, &boardlogv1.ImportTrelloRequest{WorkspaceId: ours.id, File: trelloOf("any")})),
	} {
		if limit := servertest.Refused(t, err, refusal.Full).GetLimit(); limit.GetMax() != 3 || limit.GetActual() != 4 {
			t.Errorf("the limit is %v", limit)
		}
	}

	inWorkspace(t, server.Operator, ours.id, setLimits(fmt.Sprintf(`"storageBytes":%d`, usageOf(t, ours).GetStorageBytes()+1000)))
	long := fmt.Sprintf(`{"editDescription":{"cardId":"c","text":%q}}`, strings.Repeat("x", 2000))
	servertest.Refused(t, errorOf(ours.editor.Try(t, "counted", "%s", long)), refusal.Full)
	other.editor.Do(t, "others", "%s", long)
	retried := servertest.Request("counted", addCard)
	retried.RequestId = "fits"
	servertest.Must(ours.editor.Board.Submit(ctx, retried))

	inWorkspace(t, server.Operator, ours.id, setLimits(`"storageBytes":1`))
	servertest.Refused(t, errorOf(ours.editor.Try(t, "counted", addCard)), refusal.Full)
	servertest.Must(ours.editor.Board.Submit(ctx, retried))
	ours.editor.Do(t, "counted", `{"redact":{"key":"cards/c"}}, %s`, setRole(ours.admin.UserID, "ADMIN"))
	servertest.Must(ours.editor.Board.PurgeBoard(ctx, &boardlogv1.PurgeBoardRequest{BoardId: "counted"}))
	if used := usageOf(t, ours); used.GetBoards() != 2 {
		t.Errorf("after a purge, the workspace uses %v", used)
	}
}

func testWorkspaceRate(t *testing.T, server *servertest.Server, ours, other tenant) {
	ours.newBoard(t, "busy")
	inWorkspace(t, server.Operator, ours.id, setLimits(`"requestsPerSecond":1`))
	for _, refused := range []func() bool{
		func() bool {
			return reasonOf(errorOf(ours.editor.Try(t, "busy", `{"updateBoard":{}}`))) == refusal.Busy
		},
		func() bool { return status(t, ours.admin, eventsPath("busy", "0")) == 429 },
	} {
		testenv.Eventually(t, "the workspace is over its rate", refused)
	}
	for range 5 {
		other.editor.Records(t, "others")
		server.Operator.Records(t, "busy")
	}
}

func exportedBoards(t *testing.T, caller *servertest.Client, workspaceID string) (boardIDs []string, err error) {
	stream := servertest.Must(caller.Tenant.ExportWorkspace(t.Context(), &boardlogv1.ExportWorkspaceRequest{WorkspaceId: workspaceID}))
	parts, err := drain(stream)
	for _, part := range parts {
		boardIDs = append(boardIDs, part.GetBoardIds()...)
	}
	return boardIDs, err
}

func deleteWorkspace(t *testing.T, caller *servertest.Client, workspaceID string) (*boardlogv1.DeleteWorkspaceResponse, error) {
	return caller.Tenant.DeleteWorkspace(t.Context(), &boardlogv1.DeleteWorkspaceRequest{WorkspaceId: workspaceID})
}

func testExportAndDelete(t *testing.T, server *servertest.Server, ours, other tenant) {
	for _, boardID := range []string{"doomed1", "doomed2", "saved"} {
		ours.newBoard(t, boardID)
	}
	ours.admin.Do(t, "saved", `{"transferBoard":{"workspaceId":%q}}`, ours.admin.UserID)
	backend := ours.managed(t, "backend", boardlogv1.Role_ROLE_ADMIN)
	ours.managed(t, "bot", boardlogv1.Role_ROLE_VIEWER)
	if got := servertest.Must(exportedBoards(t, ours.admin, ours.id)); !slices.Equal(got, []string{"doomed1", "doomed2"}) {
		t.Errorf("the export has %v", got)
	}
	open := transports[0].follow(t, ours.editor, "doomed1", "0")
	open.must()

	done := servertest.Must(deleteWorkspace(t, backend, ours.id))
	if done.GetBoards() != 2 || done.GetUsers() != 2 || open.ending() != refusal.BoardNotFound {
		t.Errorf("the deletion gave %v", done)
	}
	servertest.Refused(t, errorOf(backend.User.GetCaller(t.Context(), &boardlogv1.GetCallerRequest{})), refusal.Unauthenticated)
	servertest.Refused(t, errorOf(deleteWorkspace(t, ours.admin, ours.id)), refusal.NotFound)
	servertest.Must(deleteWorkspace(t, server.Operator, ours.id))
	servertest.Refused(t, tryInWorkspace(t, server.Operator, ours.id, `{"createWorkspace":{"name":"Again"}}`), refusal.IDTaken)
	ours.admin.Records(t, "saved")
	other.editor.Records(t, "others")

	listed := servertest.Must(server.Operator.Query.ListWorkspaces(t.Context(), &boardlogv1.ListWorkspacesRequest{MinPosition: done.GetPosition()}))
	log := servertest.Must(drain(servertest.Must(server.Operator.Replay.ReplayLog(t.Context(), &boardlogv1.ReplayLogRequest{}))))
	if left := fmt.Sprint(listed, log); strings.Contains(left, "delete Inc") {
		t.Error("the workspace's name is still stored")
	}
}

func TestWithoutIsolationAWorkspaceGoesWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	// Both work while MongoDB is down.
	silent := servertest.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	server := servertest.Start(t, servertest.WithNATS(testenv.StartNATS(t).URL()), servertest.With(func(config *services.Config) {
		config.Role, config.MongoURI = services.RoleAPI, "mongodb://"+silent.Addr().String()
	}))
	ours := newTenant(t, server, "plain")
	ours.newBoard(t, "hidden")
	ours.admin.Do(t, "known", `{"createBoard":{"name":"Known","workspaceId":"plain"}}`)
	for _, err := range []error{
		errorOf(exportedBoards(t, ours.admin, ours.id)), errorOf(deleteWorkspace(t, ours.admin, ours.id)),
		errorOf(ours.admin.User.CreateToken(t.Context(), &boardlogv1.CreateTokenRequest{UserId: ours.editor.UserID})),
		errorOf(ours.admin.User.ListUsers(t.Context(), &boardlogv1.ListUsersRequest{WorkspaceId: ours.id})),
	} {
		if servertest.Refused(t, err, refusal.Forbidden); strings.Contains(err.Error(), "hidden") {
			t.Errorf("the refusal names a private board: %v", err)
		}
	}
	ours.admin.Records(t, "known")
	ours.editor.Do(t, "hidden", `{"updateBoard":{"visibility":"VISIBILITY_WORKSPACE"}}`)
	if got := servertest.Must(exportedBoards(t, ours.admin, ours.id)); len(got) != 2 {
		t.Errorf("the export has %v", got)
	}
	if done := servertest.Must(deleteWorkspace(t, ours.admin, ours.id)); done.GetBoards() != 2 {
		t.Errorf("the deletion gave %v", done)
	}
	servertest.Must(deleteWorkspace(t, ours.admin, ours.id))
}
