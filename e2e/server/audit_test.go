package server

import (
	"bytes"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
	"github.com/boardlog/boardlog/services/backup"
)

// readAudit merges the answer to a request whose fields are given in JSON.
func readAudit(t *testing.T, caller *servertest.Client, fields string, args ...any) (*boardlogv1.ReadAuditLogResponse, error) {
	request := servertest.Parse[boardlogv1.ReadAuditLogRequest]("{"+fields+"}", args...)
	pages, err := drain(servertest.Must(caller.Audit.ReadAuditLog(patient(t), request)))
	whole := new(boardlogv1.ReadAuditLogResponse)
	for _, page := range pages {
		whole.Entries, whole.Seq, whole.Lost = append(whole.Entries, page.GetEntries()...), page.GetSeq(), whole.GetLost()+page.GetLost()
	}
	return whole, err
}

func expectActions(t *testing.T, caller *servertest.Client, fields, want string) {
	t.Helper()
	var got []string
	for _, entry := range servertest.Must(readAudit(t, caller, "%s", fields)).GetEntries() {
		got = append(got, entry.GetAction())
	}
	if !slices.Equal(got, strings.Fields(want)) {
		t.Errorf("{%s} gives %v, want %s", fields, got, want)
	}
}

func signInByLink(t *testing.T, server *servertest.Server, userID string) {
	link := servertest.Must(server.Operator.User.CreateLoginLink(t.Context(), &boardlogv1.CreateLoginLinkRequest{UserId: userID}))
	body := strings.NewReader(fmt.Sprintf(`{"code":%q}`, link.GetCode()))
	if response, text := send(t, servertest.Dial(t, server.URL, ""), http.MethodPost, "/v1/session", body); response.StatusCode != http.StatusOK {
		t.Fatal(text)
	}
}

func restoredCopy(t *testing.T, server *servertest.Server) *servertest.Server {
	var file bytes.Buffer
	stream := servertest.Must(boardlogv1connect.NewBackupServiceClient(server.Operator.RPC).Backup(t.Context(), &boardlogv1.BackupRequest{}))
	for _, piece := range servertest.Must(drain(stream)) {
		file.Write(piece.GetData())
	}
	dir := t.TempDir()
	servertest.Must(backup.Restore(t.Context(), bytes.NewReader(file.Bytes()), natsconn.Config{Dir: filepath.Join(dir, "nats"), Logger: testenv.Logger(t)}))
	return servertest.Start(t, servertest.With(func(config *services.Config) { config.DataDir = dir }))
}

func TestAuditLog(t *testing.T) {
	t.Parallel()
	server, second, nats := twoNodes(t, isolated)
	ctx, operator := t.Context(), server.Operator
	ours, other := newTenant(t, server, "ours"), newTenant(t, server, "other")
	start := fmt.Sprintf(`"afterSeq":%d`, servertest.Must(readAudit(t, operator, "")).GetSeq())
	following := servertest.Must(second.As(t, ours.admin).Audit.ReadAuditLog(patient(t),
		servertest.Parse[boardlogv1.ReadAuditLogRequest](`{%s,"follow":true}`, start)))
	defer following.Close()

	token := servertest.Must(operator.User.CreateToken(ctx, &boardlogv1.CreateTokenRequest{UserId: ours.editor.UserID, Name: "Secret"}))
	servertest.Must(operator.User.RevokeToken(ctx, &boardlogv1.RevokeTokenRequest{UserId: ours.editor.UserID, TokenId: token.GetInfo().GetId()}))
	signInByLink(t, server, ours.editor.UserID)
	ours.newBoard(t, "b")
	ours.admin.Do(t, "b", "%s", setRole(ours.admin.UserID, "ADMIN"))
	servertest.Refused(t, errorOf(other.admin.Board.PurgeBoard(ctx, &boardlogv1.PurgeBoardRequest{BoardId: "b"})), refusal.BoardNotFound)
	servertest.Must(ours.admin.Board.PurgeBoard(ctx, &boardlogv1.PurgeBoardRequest{BoardId: "b"}))
	inWorkspace(t, ours.admin, ours.id, removal(ours.editor.UserID))
	servertest.Must(operator.User.UpdateUser(ctx, servertest.Parse[boardlogv1.UpdateUserRequest](
		`{"userId":%q,"role":"SERVER_ROLE_AUDITOR","name":"Secret"}`, ours.editor.UserID)))
	servertest.Must(operator.User.EraseUser(ctx, &boardlogv1.EraseUserRequest{UserId: other.editor.UserID}))
	servertest.Must(drain(servertest.Must(operator.Admin.Rebuild(ctx, &boardlogv1.RebuildRequest{Projection: "workspaces"}))))

	const theirs = "token.created token.revoked login_link.created user.signed_in member.added board.purged member.removed"
	expectActions(t, ours.editor, start, theirs+" user.role_changed user.updated user.erased rebuild.started")
	expectActions(t, ours.admin, start, theirs)
	expectActions(t, operator, start+`,"workspaceId":"ours"`, theirs)
	expectActions(t, other.admin, start, "user.erased")
	expectActions(t, operator, start+`,"actions":["token.*","user.erased","use"]`, "token.created token.revoked user.erased")
	expectActions(t, operator, fmt.Sprintf(`%s,"actorId":%q,"boardId":"b"`, start, ours.admin.UserID), "member.added board.purged")
	expectActions(t, operator, fmt.Sprintf(`%s,"userId":%q`, start, other.editor.UserID), "user.erased")
	expectActions(t, operator, `"until":"2001-01-01T00:00:00Z"`, "")
	expectActions(t, operator, `"since":"2999-01-01T00:00:00Z"`, "")
	servertest.Refused(t, errorOf(readAudit(t, server.NewUser(t, "plain"), "")), refusal.Forbidden)
	servertest.Refused(t, errorOf(readAudit(t, operator, `"afterSeq":9999`)), refusal.CursorAhead)

	for left := len(strings.Fields(theirs)); left > 0; {
		left -= len(servertest.Must(following.Receive()).GetEntries())
	}
	inWorkspace(t, operator, ours.id, setRole(ours.admin.UserID, "EDITOR"))
	servertest.Refused(t, errorOf(following.Receive()), refusal.Forbidden)

	// A lost entry is reported, by a restored copy too, until an operator accepts the loss.
	stream := servertest.Must(testenv.Connect(t, natsconn.Config{URL: nats.URL()}).JetStream.Stream(ctx, "BOARDLOG_AUDIT"))
	servertest.Must(0, stream.DeleteMsg(ctx, 3))
	restored := restoredCopy(t, server)
	want, got := servertest.Must(readAudit(t, operator, "")), servertest.Must(readAudit(t, restored.Operator, ""))
	got.Entries, got.Seq = got.GetEntries()[:len(got.GetEntries())-1], got.GetSeq()-1 // The new server has made a token.
	if !proto.Equal(got, want) || want.GetLost() != 1 || want.GetEntries()[len(want.GetEntries())-1].GetAction() != "backup.started" {
		t.Errorf("restored %v\nfrom %v", got, want)
	}
	if text := want.String(); strings.Contains(text, "Secret") || strings.Contains(text, "@") || strings.Contains(text, token.GetToken()) {
		t.Errorf("the audit log holds more than ids: %s", text)
	}
	for i, repair := range []bool{false, true, false} {
		reports := servertest.Must(drain(servertest.Must(operator.Admin.Verify(ctx, &boardlogv1.VerifyRequest{Repair: repair}))))
		if found := strings.Contains(fmt.Sprint(reports), "audit log has lost 1"); found != (i < 2) {
			t.Errorf("verify %d gave %v", i, reports)
		}
	}
}

// Anyone may add any user to a workspace then, so a member's own doings do not concern its admins.
func TestWithoutIsolationAnAdminSeesOnlyTheWorkspacesOwnAuditEntries(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	ours := newTenant(t, server, "ours")
	signInByLink(t, server, ours.editor.UserID)
	expectActions(t, ours.admin, "", "workspace.created member.added member.added")
}

func TestWithoutIsolationABoardsRolesAreRecorded(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	ours := newTenant(t, server, "ours")
	ours.newBoard(t, "b")
	ours.editor.Do(t, "b", "%s", setRole(server.Operator.UserID, "VIEWER"))
	ours.editor.Do(t, "b", `{"updateBoard":{"visibility":"VISIBILITY_WORKSPACE"}}, %s`, setRole(server.Operator.UserID, "EDITOR"))
	expectActions(t, server.Operator, `"boardId":"b"`, "member.added member.role_changed")
	expectActions(t, ours.admin, `"boardId":"b"`, "member.role_changed") // The board was private before that.
}
