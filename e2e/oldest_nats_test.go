//go:build cluster

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/system/tether"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// This is `make oldest-nats`.
func TestTheOldestNATSThatIsAllowedWorks(t *testing.T) {
	program := installNATS(t, natsconn.OldestServer)
	uri, database := testenv.Mongo(t)
	server := serve(t, "--nats", runNATS(t, program), "--mongo", uri, "--mongo-database", database)
	user, ctx := server.operator, t.Context()
	for _, board := range []string{"from", "to", "scratch"} {
		user.NewBoard(t, board)
	}
	user.Do(t, "from", `{"createCard":{"cardId":"c","listId":"todo","title":"Paint the fence"}}`)
	user.Do(t, "from", `{"moveCardToBoard":{"cardId":"c","toBoardId":"to","listId":"todo"}}`)
	servertest.Must(user.Board.CopyBoard(ctx, &boardlogv1.CopyBoardRequest{BoardId: "to", NewBoardId: "copy"}))
	purged := servertest.Must(user.Board.PurgeBoard(ctx, &boardlogv1.PurgeBoardRequest{BoardId: "scratch"}))

	check := func(user *servertest.Client) {
		t.Helper()
		for board, want := range map[string]int{"from": 0, "to": 1, "copy": 1} {
			search := &boardlogv1.SearchCardsRequest{BoardId: board, Text: "fence", MinPosition: purged.GetPosition()}
			var found *boardlogv1.SearchCardsResponse
			testenv.Eventually(t, "search answers", func() bool {
				found, _ = user.Query.SearchCards(ctx, search) // It is refused until the documents are built.
				return found != nil
			})
			if len(found.GetCards()) != want {
				t.Errorf("a search of %s found %v, want %d cards", board, found.GetCards(), want)
			}
		}
		for _, board := range []string{"scratch", "never-made"} {
			_, err := user.Replay.GetBoard(ctx, &boardlogv1.GetBoardRequest{BoardId: board})
			servertest.Refused(t, err, refusal.BoardNotFound)
		}
	}
	check(user)
	file := filepath.Join(t.TempDir(), "backup")
	mustRun(t, exec.Command(servertest.Must(binary()), "backup", file, "--data", server.dir))
	mustRun(t, exec.Command(servertest.Must(binary()), "verify", "--data", server.dir))

	empty := runNATS(t, program)
	mustRun(t, exec.Command(servertest.Must(binary()), "restore", file, "--nats", empty))
	uri, database = testenv.Mongo(t)
	restored := servertest.Dial(t, serve(t, "--nats", empty, "--mongo", uri, "--mongo-database", database).operator.URL, user.Token)
	check(restored)
	restored.Do(t, "to", `{"moveCardToBoard":{"cardId":"c","toBoardId":"from","listId":"todo"}}`)
}

// installNATS builds a version of nats-server into .tools, unless it is there.
func installNATS(t *testing.T, version string) (program string) {
	dir := servertest.Must(filepath.Abs("../.tools/nats-server-" + version))
	program = filepath.Join(dir, "nats-server")
	if _, err := os.Stat(program); err != nil {
		install := exec.Command("go", "install", "github.com/nats-io/nats-server/v2@v"+version)
		install.Env = append(os.Environ(), "GOBIN="+dir)
		mustRun(t, install)
	}
	return program
}

// runNATS starts an empty server with the shipped configuration.
func runNATS(t *testing.T, program string) (url string) {
	address := fmt.Sprint("127.0.0.1:", testenv.FreePort(t))
	server := exec.Command(program, "--config", "../docker/nats/single.conf")
	server.Env = []string{"NATS_NAME=oldest", "NATS_LISTEN=" + address, "NATS_MONITOR=127.0.0.1:-1", fmt.Sprintf("NATS_STORE=%q", t.TempDir())}
	lifeline := servertest.Must(tether.Start(server, "KILL"))
	t.Cleanup(func() { _, _ = lifeline.Close(), server.Wait() })
	testenv.Eventually(t, "NATS listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "nats://" + address
}

func mustRun(t *testing.T, command *exec.Cmd) {
	t.Helper()
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
}
