package migrationsfree

import (
	"bytes"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/formats/archive"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
	"github.com/boardlog/boardlog/services/backup"
)

var freezeFiles = flag.Bool("freeze-files", false, "first write the set in filedata, which must not exist")

// frozenFile is a line of filedata/expected.jsonl.
type frozenFile struct{ Name, ID, Content string }

func TestFrozenFiles(t *testing.T) {
	t.Parallel()
	if *freezeFiles {
		writeFileSet(t, "filedata")
	}
	files := readLines[frozenFile](t, "filedata/expected.jsonl")
	shared, deleted, waiting := files[0], files[1], files[2]
	requireBoth := func(on *servertest.Client, boardID string) {
		t.Helper()
		on.MustServe(t, boardID, shared.ID, shared.Content)
		on.MustServe(t, boardID, deleted.ID, deleted.Content)
	}
	purge := func(on *servertest.Client, boardID string) {
		servertest.Must(on.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: boardID}))
	}

	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("filedata/files")))
	s := newSite(t, readLines[message](t, "filedata/messages.jsonl"), servertest.WithFiles(dir))
	requireBoth(s.Operator, "main")
	added := s.Operator.Do(t, "main", `{"addAttachment":{"cardId":"c","fileId":%q}}`, waiting.ID)
	if !strings.Contains(added.String(), waiting.Name) {
		t.Errorf("the upload became %v", added)
	}
	if checked := s.verify(t).GetFiles(); checked != 3 {
		t.Errorf("%d files were checked", checked)
	}
	purge(s.Operator, "main")
	s.Operator.MustServe(t, "copy", shared.ID, shared.Content)
	purge(s.Operator, "copy")
	if left := servertest.Must(filepath.Glob(filepath.Join(dir, "*", "*"))); len(left) > 0 {
		t.Errorf("the purges have left %q", left)
	}

	export := servertest.Must(os.ReadFile("filedata/export.json"))
	servertest.Must(s.Operator.Import.ImportBoard(t.Context(), &boardlogv1.ImportBoardRequest{BoardId: "imported", File: export}))
	requireBoth(s.Operator, "imported")

	config := services.Config{DataDir: t.TempDir()}
	servertest.Must(backup.RestoreWithFiles(t.Context(), bytes.NewReader(servertest.Must(os.ReadFile("filedata/files.backup"))),
		natsconn.Config{Dir: filepath.Join(config.DataDir, "nats"), Logger: testenv.Logger(t)}, servertest.Must(blobstore.Open(config.FilesURL()))))
	requireBoth(servertest.Start(t, servertest.With(func(into *services.Config) { into.DataDir = config.DataDir })).Operator, "main")
}

// writeFileSet stores a file on two boards, one that is only in a history, an upload that waits, and a redacted file.
func writeFileSet(t *testing.T, dir string) {
	must(t, os.Mkdir(dir, 0o755))
	s := newSite(t, nil, servertest.WithFiles(filepath.Join(dir, "files")),
		servertest.With(func(config *services.Config) { config.Files.UploadLifetime = 200 * 365 * 24 * time.Hour }))
	s.Operator.NewBoard(t, "main")
	s.Operator.Do(t, "main", `{"createCard":{"cardId":"c","listId":"todo","title":"Card"}}`)
	files := []frozenFile{{Name: "shared", Content: "On two boards\n"}, {Name: "deleted", Content: "计划\n"}, {Name: "waiting", Content: "Waits\n"}}
	files[0].ID = s.Operator.Attach(t, "main", "c", files[0].Name, files[0].Content)
	files[1].ID = s.Operator.Attach(t, "main", "c", files[1].Name, files[1].Content)
	files[2].ID = s.Operator.Upload(t, "main", files[2].Name, files[2].Content)
	s.Operator.Attach(t, "main", "c", "redacted", "Not for keeping\n")
	s.Operator.Do(t, "main", `{"deleteAttachment":{"cardId":"c","attachmentId":"deleted"}}, {"redact":{"key":"cards/c/attachments/redacted"}}`)
	servertest.Must(s.Operator.Board.CopyBoard(t.Context(), &boardlogv1.CopyBoardRequest{BoardId: "main", NewBoardId: "copy"}))

	cli := remote.Dial(remote.Connection{URL: s.URL, Token: s.Operator.Token})
	defer cli.Close()
	var export bytes.Buffer
	size := archive.Size{OpenFile: func(file *boardlogv1.File) (io.ReadCloser, error) { return cli.OpenFile(t.Context(), "main", file) }}
	must(t, size.WriteJSON(&export, "main", cli.Events(t.Context(), "main"), func([]string) (map[string]string, error) { return nil, nil }))
	must(t, os.WriteFile(filepath.Join(dir, "export.json"), export.Bytes(), 0o644))
	download := servertest.Must(cli.Backup(t.Context(), &boardlogv1.BackupRequest{}))
	defer download.Close()
	must(t, os.WriteFile(filepath.Join(dir, "files.backup"), servertest.Must(io.ReadAll(download)), 0o644))

	s.Stop()
	writeLines(t, filepath.Join(dir, "messages.jsonl"), dump(t, s.Conn.JetStream))
	writeLines(t, filepath.Join(dir, "expected.jsonl"), files)
}
