package faults

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
	"github.com/boardlog/boardlog/services/backup"
)

func filesOf(server *servertest.Server, stream string) testenv.StreamFiles {
	return testenv.FilesOf(filepath.Join(server.Config.DataDir, "nats"), stream)
}

func userIn(t *testing.T, operator *servertest.Client, userID string) *boardlogv1.User {
	users := must(operator.User.ListUsers(t.Context(), &boardlogv1.ListUsersRequest{})).GetUsers()
	return users[slices.IndexFunc(users, func(user *boardlogv1.User) bool { return user.GetId() == userID })]
}

func TestADamagedAccountGivesNoAccessAndIsNamed(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		erase, notLast bool
		damage         func(t *testing.T, files testenv.StreamFiles, userID string)
	}{
		"a disabling is cut off": {damage: func(t *testing.T, files testenv.StreamFiles, id string) { files.CutOff(t, id) }},
		"an erasure is cut off":  {erase: true, damage: func(t *testing.T, files testenv.StreamFiles, id string) { files.CutOff(t, id) }},
		"a bit of the last":      {damage: func(t *testing.T, files testenv.StreamFiles, id string) { files.FlipBit(t, id) }},
		"a bit in the middle":    {notLast: true, damage: func(t *testing.T, files testenv.StreamFiles, id string) { files.FlipBit(t, id) }},
		"a bit of its subject":   {notLast: true, damage: func(t *testing.T, files testenv.StreamFiles, id string) { files.FlipBit(t, "USERS."+id) }},
		"a bit, after a crash": {damage: func(t *testing.T, files testenv.StreamFiles, id string) {
			files.FlipBit(t, id)
			files.RemoveIndex(t)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := servertest.Start(t)
			bystander, victim := server.NewUser(t, "bystander"), server.NewUser(t, "victim")
			if test.erase {
				must(server.Operator.User.EraseUser(t.Context(), &boardlogv1.EraseUserRequest{UserId: victim.UserID}))
			} else {
				must(server.Operator.User.UpdateUser(t.Context(), &boardlogv1.UpdateUserRequest{UserId: victim.UserID, Disabled: new(true)}))
			}
			if test.notLast {
				server.NewUser(t, "later")
			}
			server.Stop()
			test.damage(t, filesOf(server, "KV_BOARDLOG_USERS"), victim.UserID)

			server = server.Another(t)
			signIn := func(on *servertest.Server, user *servertest.Client) error {
				_, err := on.As(t, user).User.GetCaller(t.Context(), &boardlogv1.GetCallerRequest{})
				return err
			}
			servertest.Refused(t, signIn(server, victim), refusal.Unavailable)
			must(0, signIn(server, bystander))
			if found := must(verify(t, server.Operator, false)); strings.Count(found, "\n") != 1 || !strings.Contains(found, victim.UserID) {
				t.Errorf("verify finds %q", found)
			}
			_, err := backUp(t, server.Operator, &boardlogv1.BackupRequest{}, io.Discard)
			servertest.Refused(t, err, refusal.Quarantined)

			var file bytes.Buffer
			must(backUp(t, server.Operator, &boardlogv1.BackupRequest{AcceptShortened: true}, &file))
			dir := t.TempDir()
			must(backup.Restore(t.Context(), bytes.NewReader(file.Bytes()), natsconn.Config{Dir: filepath.Join(dir, "nats"), Logger: testenv.Logger(t)}))
			restored := servertest.Start(t, servertest.With(func(config *services.Config) { config.DataDir = dir }))

			must(verify(t, server.Operator, true))
			server.Stop()
			filesOf(server, "KV_BOARDLOG_USERS").RemoveIndex(t) // A crash must not find the damage again.
			for _, repaired := range []*servertest.Server{restored, server.Another(t)} {
				servertest.Refused(t, signIn(repaired, victim), refusal.Unauthenticated)
				must(0, signIn(repaired, bystander))
				if user := userIn(t, repaired.Operator, victim.UserID); !user.GetDisabled() || test.erase && (!user.GetErased() || user.GetName() != "") {
					t.Errorf("the user is now %v", user)
				}
				if found := must(verify(t, repaired.Operator, false)); found != "" {
					t.Errorf("after the repair, verify finds %q", found)
				}
			}
		})
	}
}

func TestAServerStartsWithTheOperatorsAccountDamaged(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	server.Operator.NewBoard(t, "b")
	server.Stop()
	filesOf(server, "KV_BOARDLOG_USERS").FlipBit(t, "made by serve")

	again := server.Another(t)
	again.Operator.Records(t, "b")
	_, err := again.As(t, server.Operator).User.GetCaller(t.Context(), &boardlogv1.GetCallerRequest{})
	servertest.Refused(t, err, refusal.Unauthenticated)
}

func TestLostAccountsWaitForAnOperatorToRepairThem(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	user := server.NewUser(t, "user")
	server.Stop()
	must(0, os.RemoveAll(filepath.Dir(string(filesOf(server, "KV_BOARDLOG_USERS")))))

	operator := server.Another(t).Operator
	if found := must(verify(t, operator, false)); !strings.Contains(found, user.UserID) {
		t.Errorf("verify finds %q", found)
	}
	_, err := backUp(t, operator, &boardlogv1.BackupRequest{}, io.Discard)
	servertest.Refused(t, err, refusal.Quarantined)
}

func TestVerifyFindsAnAddressThatTheIndexHasLost(t *testing.T) {
	t.Parallel()
	for _, damage := range []func(testenv.StreamFiles, testing.TB, string){testenv.StreamFiles.CutOff, testenv.StreamFiles.FlipBit} {
		server := servertest.Start(t)
		for _, name := range []string{"kept", "lost"} {
			must(server.Operator.User.CreateUser(t.Context(), &boardlogv1.CreateUserRequest{Name: name, Email: name + "@example.com"}))
		}
		server.Stop()
		damage(filesOf(server, "KV_BOARDLOG_USER_INDEX"), t, "usr_")

		operator := server.Another(t).Operator
		if found := must(verify(t, operator, true)); !strings.Contains(found, "index of addresses") {
			t.Errorf("verify finds %q", found)
		}
		for _, name := range []string{"kept", "lost"} {
			must(operator.User.FindUser(t.Context(), &boardlogv1.FindUserRequest{Email: name + "@example.com"}))
		}
		if found := must(verify(t, operator, false)); found != "" {
			t.Errorf("after the repair, verify finds %q", found)
		}
	}
}

func TestADamagedHighWaterMarkStopsNothing(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	user := server.NewUser(t, "user")
	server.Operator.NewBoard(t, "b")
	server.Stop()
	heads := filesOf(server, "BOARDLOG_HEADS")
	heads.FlipBit(t, " kept")

	server = server.Another(t)
	for _, userID := range []string{user.UserID, server.Operator.UserID} {
		must(server.Operator.User.CreateToken(t.Context(), &boardlogv1.CreateTokenRequest{UserId: userID}))
	}
	server.As(t, user).NewBoard(t, "own")
	server.Stop()

	// The other marks are still there.
	filesOf(server, "BOARDLOG").CutOff(t, "board.b")
	_, err := server.Another(t).Operator.Replay.GetBoard(t.Context(), &boardlogv1.GetBoardRequest{BoardId: "b"})
	servertest.Refused(t, err, refusal.Quarantined)
}
