package e2e

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/storage/filestore"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/s3test"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

// startUpload sends the start of a file, and returns once the store has some of it. end breaks the upload off.
func startUpload(t *testing.T, user *servertest.Client, location string) (end func()) {
	content, sender := io.Pipe()
	result := make(chan error, 1)
	go func() {
		_, err := user.SDK().UploadFile(t.Context(), "b", client.Upload{Name: "cut", Content: content, Size: 2 * overOnePart})
		content.Close()
		result <- err
	}()
	servertest.Must(sender.Write(make([]byte, overOnePart+64<<10)))
	testenv.Eventually(t, "the store has a part of the upload", func() bool { return unfinishedIn(t, location) == 1 })
	return func() {
		sender.CloseWithError(io.ErrUnexpectedEOF)
		if <-result == nil {
			t.Error("an unfinished upload got an id")
		}
	}
}

func TestFilesSurviveKillsAndUnfinishedUploadsLeaveNothing(t *testing.T) {
	t.Parallel()
	onEachStore(t, func(t *testing.T, location string) {
		server, store := serve(t, "--mongo", "memory", "--files", location), openStore(t, location)
		user, content := server.operator, string(noise(300_000))
		user.NewBoard(t, "b")
		user.Do(t, "b", `{"createCard":{"cardId":"c","listId":"todo","title":"Card"}}`)
		attached, waiting := user.Attach(t, "b", "c", "attached", content), user.Upload(t, "b", "waiting", "waiting")
		awaitOnly := func(fileIDs ...string) {
			t.Helper()
			var keys []string
			for _, fileID := range slices.Sorted(slices.Values(fileIDs)) {
				keys = append(keys, filestore.Key(fileID))
			}
			testenv.Eventually(t, "the store has only whole files", func() bool {
				return unfinishedIn(t, location) == 0 && slices.Equal(keysIn(t, store, ""), keys)
			})
		}

		startUpload(t, user, location)()
		awaitOnly(attached, waiting)
		end := startUpload(t, user, location)
		server.kill()
		end()
		server.start()
		awaitOnly(attached, waiting)

		user.Do(t, "b", `{"addAttachment":{"cardId":"c","attachmentId":"waiting","fileId":%q}}`, waiting)
		user.MustServe(t, "b", attached, content)
		ending := servertest.Must(user.SDK().DownloadFile(t.Context(), "b", attached, 299_000))
		if got, err := io.ReadAll(ending); err != nil || string(got) != content[299_000:] {
			t.Errorf("a range gives %d bytes and %v", len(got), err)
		}
		ending.Close()
		if files, differences := user.VerifyFiles(t, false); files != 2 || len(differences) > 0 {
			t.Errorf("verify checked %d files, and found %v", files, differences)
		}

		user.Do(t, "b", `{"redact":{"key":"cards/c/attachments/waiting"}}`)
		awaitOnly(attached)
		requireRestores(t, server, strings.HasPrefix(location, "s3://"), attached, content)
		servertest.Must(user.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: "b"}))
		awaitOnly()
	})
}

// requireRestores restores a backup of a server whose board "b" has one file, and erases that file there.
func requireRestores(t *testing.T, from *process, intoS3 bool, fileID, content string) {
	dir, backup := t.TempDir(), filepath.Join(t.TempDir(), "backup")
	location := filepath.Join(dir, "files")
	if intoS3 {
		location = s3test.URL(t)
	}
	for _, args := range [][]string{{"backup", backup, "--data", from.dir}, {"restore", backup, "--data", dir, "--files", location}} {
		command := exec.Command(servertest.Must(binary()), args...)
		command.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
		if output, err := command.CombinedOutput(); err != nil || !strings.Contains(string(output), ", 1 file and ") {
			t.Fatalf("%s: %v\n%s", args[0], err, output)
		}
	}
	inDir := servertest.With(func(config *services.Config) { config.DataDir = dir })
	restored := servertest.Start(t, inDir, servertest.WithFiles(location)).Operator
	restored.MustServe(t, "b", fileID, content)
	restored.Do(t, "b", `{"redact":{"key":"cards/c"}}`)
	if left := keysIn(t, openStore(t, location), ""); len(left) > 0 {
		t.Errorf("after a restore, a redaction leaves %q", left)
	}
}
