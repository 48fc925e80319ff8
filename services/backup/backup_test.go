package backup_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/backupfile"
	"github.com/boardlog/boardlog/internal/storage/accounts"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
	"github.com/boardlog/boardlog/services/backup"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func download(t testing.TB, server *servertest.Server, without ...string) ([]byte, error) {
	client := remote.Dial(remote.Connection{URL: server.URL, Token: server.Operator.Token})
	defer client.Close()
	file := servertest.Must(client.Backup(t.Context(), &boardlogv1.BackupRequest{Without: without}))
	defer file.Close()
	return io.ReadAll(file)
}

func into(t testing.TB, dataDir string) natsconn.Config {
	return natsconn.Config{Dir: filepath.Join(dataDir, "nats"), Logger: testenv.Logger(t)}
}

func serveFrom(t *testing.T, dataDir string) *servertest.Server {
	return servertest.Start(t, servertest.With(func(config *services.Config) { config.DataDir = dataDir }))
}

func restored(t *testing.T, file []byte) *servertest.Server {
	dir := t.TempDir()
	servertest.Must(backup.Restore(t.Context(), bytes.NewReader(file), into(t, dir)))
	return serveFrom(t, dir)
}

func inflate(file []byte) []byte {
	_, member, _ := bytes.Cut(file[:len(file)-sha256.Size], []byte("\n"))
	return servertest.Must(io.ReadAll(servertest.Must(gzip.NewReader(bytes.NewReader(member)))))
}

func wholeLog(t *testing.T, server *servertest.Server, after string) (frames []*boardlogv1.ReplayLogResponse) {
	t.Helper()
	stream := servertest.Must(server.Operator.Replay.ReplayLog(t.Context(), &boardlogv1.ReplayLogRequest{AfterPosition: after}))
	defer stream.Close()
	for {
		frame, err := stream.Receive()
		if errors.Is(err, io.EOF) {
			return frames
		}
		frames = append(frames, servertest.Must(frame, err))
	}
}

func mustMatch(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Fatal(diff)
	}
}

func TestARestoreKeepsAllButWhatWasErased(t *testing.T) {
	t.Parallel()
	old := servertest.Start(t)
	ada := servertest.Dial(t, old.URL, servertest.Must(old.Operator.User.CreateUser(t.Context(),
		&boardlogv1.CreateUserRequest{Name: "Ada", Email: "ada@example.com"})).GetToken())
	erased := old.NewUser(t, "swordfish the person")
	ada.NewBoard(t, "gone")
	start := ada.NewBoard(t, "kept")
	ada.Do(t, "gone", `{"createCard":{"listId":"todo","title":"swordfish on a purged board"}}`)
	plain := servertest.Request("kept", `{"createCard":{"cardId":"c","listId":"todo","title":"A card"}}`)
	secret := servertest.Request("kept", `{"addComment":{"cardId":"c","commentId":"m","text":"swordfish in a comment"}}`)
	plain.RequestId, secret.RequestId = "plain", "secret"
	first, second := servertest.Must(ada.Board.Submit(t.Context(), plain)), servertest.Must(ada.Board.Submit(t.Context(), secret))
	ada.Do(t, "kept", `{"redact":{"key":"cards/c/comments/m"}}`)
	servertest.Must(ada.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: "gone"}))
	servertest.Must(old.Operator.User.EraseUser(t.Context(), &boardlogv1.EraseUserRequest{UserId: erased.UserID}))
	records, cursor := ada.Records(t, "kept")

	file := servertest.Must(download(t, old))
	digest := sha256.Sum256(servertest.Must(proto.Marshal(&boardlogv1.SubmitRequest{Commands: secret.GetCommands()})))
	if text := inflate(file); bytes.Contains(text, []byte("swordfish")) || bytes.Contains(text, digest[:16]) ||
		bytes.Contains(text, []byte(ada.Token)) || !bytes.Contains(text, []byte("A card")) {
		t.Fatalf("the file holds %q", text)
	}
	lost := ada.AddCards(t, "kept", 1)

	for name, restore := range map[string]func(*testing.T) *servertest.Server{
		"a directory": func(t *testing.T) *servertest.Server { return restored(t, file) },
		"a cluster": func(t *testing.T) *servertest.Server {
			url := testenv.StartCluster(t)
			servertest.Must(backup.Restore(t.Context(), bytes.NewReader(file), natsconn.Config{
				URL: url, Replicas: 3, Logger: testenv.Logger(t),
			}))
			return servertest.Start(t, servertest.WithNATS(url))
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := restore(t)
			ada := server.As(t, ada)
			now, at := ada.Records(t, "kept")
			now.MustEqual(t, records)
			mustMatch(t, at, cursor)
			before := wholeLog(t, old, start.GetPosition())
			mustMatch(t, wholeLog(t, server, start.GetPosition()), before[:len(before)-1])
			mustMatch(t, len(ada.History(t, "kept", start.GetCursor())), 3)
			mustMatch(t, servertest.Must(ada.Board.Submit(t.Context(), plain)), first)
			mustMatch(t, servertest.Must(ada.Board.Submit(t.Context(), secret)).GetPosition(), second.GetPosition())
			mustMatch(t, servertest.Must(ada.User.FindUser(t.Context(),
				&boardlogv1.FindUserRequest{Email: "ada@example.com"})).GetUser().GetId(), ada.UserID)
			_, err := ada.Try(t, "gone", `{"createBoard":{"name":"Again"}}`)
			servertest.Refused(t, err, refusal.IDTaken)
			_, err = server.As(t, erased).User.GetCaller(t.Context(), new(boardlogv1.GetCallerRequest))
			servertest.Refused(t, err, refusal.Unauthenticated)

			ada.AddCards(t, "kept", 1)
			_, err = ada.Replay.Replay(t.Context(), &boardlogv1.ReplayRequest{BoardId: "kept", After: lost.GetCursor()})
			servertest.Refused(t, err, refusal.CursorDiverged)
		})
	}
}

func TestABackupHoldsBothHalvesOfAMoveOrNeither(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	user := server.Operator
	user.NewBoard(t, "a")
	user.NewBoard(t, "b")
	user.Do(t, "a", `{"createCard":{"cardId":"c","listId":"todo","title":"Restless"}}`)
	var moving sync.WaitGroup
	done := make(chan struct{})
	moving.Go(func() {
		defer close(done)
		for i, boards := 0, []string{"a", "b"}; i < 40; i++ {
			if _, err := user.Try(t, boards[i%2], `{"moveCardToBoard":{"cardId":"c","toBoardId":%q,"listId":"todo"}}`,
				boards[1-i%2]); err != nil {
				t.Error(err)
			}
		}
	})
	defer moving.Wait()
	for last := false; !last; {
		select {
		case <-done:
			last = true
		default:
		}
		boards := map[string]servertest.Records{"board.a": {}, "board.b": {}}
		err := backupfile.Read(bytes.NewReader(servertest.Must(download(t, server))), func(entry *stored.BackupEntry) error {
			if records := boards[entry.GetCommit().GetKey()]; records != nil {
				records.Apply(servertest.Must(eventlog.FromBackup(entry.GetCommit())).Events...)
			}
			return nil
		})
		if onA, onB := boards["board.a"]["cards/c"] != nil, boards["board.b"]["cards/c"] != nil; err != nil || onA == onB {
			t.Fatalf("the card is on a: %v, and on b: %v; %v", onA, onB, err)
		}
	}
}

// outside returns a server, and a backup service of the test's own on the same log.
func outside(t *testing.T) (*servertest.Server, *natsconn.Conn, backup.Service) {
	url := testenv.StartNATS(t).URL()
	server := servertest.Start(t, servertest.WithNATS(url))
	conn := testenv.Connect(t, natsconn.Config{URL: url})
	return server, conn, backup.Service{
		Log:   servertest.Must(eventlog.Open(t.Context(), conn, testenv.Logger(t))),
		Users: servertest.Must(accounts.Open(t.Context(), conn, nil)),
		State: servertest.Must(statestore.Open(t.Context(), conn)),
	}
}

func TestAPurgeDuringABackupLeavesNoPartOfItsBoard(t *testing.T) {
	t.Parallel()
	server, _, service := outside(t)
	server.Operator.NewBoard(t, "kept")
	// The first batch is surveyed and the second written, so the file lacks the board, then has it.
	for purgeAfter, board := range []string{"unwritten", "written"} {
		server.Operator.NewBoard(t, board)
		var file bytes.Buffer
		batches := 0
		err := backup.Write(t.Context(), service, &file, func() (err error) {
			batches++
			if batches == purgeAfter+1 {
				_, err = server.Operator.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: board})
			}
			return err
		})
		mustMatch(t, wholeLog(t, restored(t, servertest.Must(file.Bytes(), err)), ""), wholeLog(t, server, ""))
	}
}

func TestABreakFailsTheBackupUnlessItsBoardIsLeftOut(t *testing.T) {
	t.Parallel()
	server, conn, _ := outside(t)
	server.Operator.NewBoard(t, "broken")
	server.Operator.AddCards(t, "broken", 1)
	server.Operator.NewBoard(t, "sound")
	if err := servertest.Must(conn.JetStream.Stream(t.Context(), "BOARDLOG")).DeleteMsg(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
	_, err := download(t, server)
	if servertest.Refused(t, err, refusal.Quarantined); !strings.Contains(err.Error(), "--without broken") {
		t.Fatal(err)
	}
	mustMatch(t, wholeLog(t, restored(t, servertest.Must(download(t, server, "broken"))), ""), wholeLog(t, server, "2"))
}
