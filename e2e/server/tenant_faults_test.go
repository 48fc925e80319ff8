package server

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestAWorkspaceIsNotExportedOrDeletedWithoutADamagedBoard(t *testing.T) {
	t.Parallel()
	for _, victim := range []string{"only commit", "after a loss", "transfer-in"} {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			server := servertest.Start(t, isolated)
			ours := newTenant(t, server, "ours")
			ours.editor.Do(t, "hurt-1", `{"createBoard":{"name":"only commit","workspaceId":"ours"}}`)
			ours.editor.NewBoard(t, "hurt-2")
			ours.editor.Do(t, "hurt-2", `{"createList":{"name":"after a loss"}}`)
			ours.editor.Do(t, "hurt-2", `{"transferBoard":{"workspaceId":"ours"}}, {"createList":{"name":"transfer-in"}}`)
			ours.newBoard(t, "sound")
			from := sinceNow()
			ours.editor.Do(t, "sound", `{"deleteCard":{"cardId":"c"}}`)
			server.Stop()
			testenv.FilesOf(filepath.Join(server.Config.DataDir, "nats"), "BOARDLOG").FlipBit(t, victim)
			server.DeleteIndex(t)

			admin := server.Another(t).As(t, ours.admin)
			for _, err := range []error{errorOf(exportedBoards(t, admin, ours.id)), errorOf(deleteWorkspace(t, admin, ours.id))} {
				if servertest.Refused(t, err, refusal.Quarantined); strings.Contains(err.Error(), "hurt") {
					t.Errorf("the refusal names a board that may be another tenant's: %v", err)
				}
			}
			// A bulk undo does what it can, and says that a board was left out.
			undone := bulkUndo(t, admin, `"workspaceId":%q,"actorId":%q,%s`, ours.id, ours.editor.UserID, from).mustHave(t, 1, 0)
			if len(undone.failures) != 1 || strings.Contains(fmt.Sprint(undone.failures), "hurt") {
				t.Errorf("the bulk undo reports %v", undone.failures)
			}
			admin.Records(t, "sound")
		})
	}
}

func TestAddingAUserLeavesNothingHalfDone(t *testing.T) {
	t.Parallel()
	nats := testenv.StartNATS(t)
	server := servertest.Start(t, isolated, servertest.WithNATS(nats.URL()))
	ctx, operator, ours := t.Context(), server.Operator, newTenant(t, server, "ours")
	streams := testenv.Connect(t, natsconn.Config{URL: nats.URL()}).JetStream
	failsWithout := func(stream string, add func() error) {
		sound := servertest.Must(streams.Stream(ctx, stream)).CachedInfo().Config
		refusing := sound
		refusing.MaxMsgSize = 1
		servertest.Must(streams.UpdateStream(ctx, refusing))
		if add() == nil {
			t.Fatalf("the user was added while %s took no writes", stream)
		}
		servertest.Must(streams.UpdateStream(ctx, sound))
	}

	create := func() error {
		return errorOf(operator.User.CreateUser(ctx, &boardlogv1.CreateUserRequest{UserId: "usr_kim", Name: "Kim"}))
	}
	failsWithout("BOARDLOG_AUDIT", create)
	servertest.Must(0, create())
	servertest.Must(0, create())
	expectActions(t, operator, `"userId":"usr_kim"`, "user.created")

	manage := func() error {
		request := &boardlogv1.CreateManagedUserRequest{WorkspaceId: ours.id, Name: "Pat Doe", Key: "42"}
		return errorOf(ours.admin.Tenant.CreateManagedUser(ctx, request))
	}
	isNamed := func(caller *servertest.Client) bool {
		return strings.Contains(fmt.Sprint(servertest.Must(caller.User.ListUsers(ctx, &boardlogv1.ListUsersRequest{}))), "Pat Doe")
	}
	failsWithout("BOARDLOG", manage)
	if isNamed(operator) {
		t.Error("an account outside the workspace holds the name")
	}
	if servertest.Must(0, manage()); !isNamed(ours.admin) {
		t.Error("the retry has not added the user")
	}
}
