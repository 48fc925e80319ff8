package migrationsfree

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/storage/backupstore"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
	"github.com/boardlog/boardlog/services/backup"
)

// This set is a continuous backup, in the directory "backup". Its writer stopped before two erasures reached its pieces.
const backupSet = "backupdata/continuous"

var freezeBackup = flag.Bool("freeze-backup", false, "first write "+backupSet+", which must not exist")

// frozenBackup is the line of expected.jsonl in that set.
type frozenBackup struct {
	Token, FileID string
	// Until is after the card "early" was made, and before the card "late" was.
	Until time.Time
}

// stopsAtConfirm ends a run after its first addition, before it applies any erasure.
type stopsAtConfirm struct {
	*remote.Client
	stop context.CancelFunc
}

func (s stopsAtConfirm) ConfirmBackup(context.Context, *boardlogv1.ConfirmBackupRequest) error {
	s.stop()
	return nil
}

func writeBackupSet(t *testing.T) {
	must(t, os.MkdirAll(filepath.Dir(backupSet), 0o755))
	must(t, os.Mkdir(backupSet, 0o755))
	server := servertest.Start(t)
	client := remote.Dial(remote.Connection{URL: server.URL, Token: server.Operator.Token})
	defer client.Close()
	to := servertest.Must(blobstore.Open(filepath.Join(backupSet, "backup")))
	writer := &backup.Continuous{Source: client, To: to, Warn: func(err error) { t.Error(err) }}
	owner := server.NewUser(t, "owner")
	owner.NewBoard(t, "purged")
	owner.NewBoard(t, "b")
	owner.Do(t, "b", `{"createCard":{"cardId":"early","listId":"todo","title":"Early"}},
		{"createCard":{"cardId":"redacted","listId":"todo","title":"Redacted"}}`)
	subscribe(t, owner, frozenPull)
	want := frozenBackup{Token: owner.Token, FileID: owner.Attach(t, "b", "early", "a", "a file"), Until: time.Now().UTC()}
	servertest.Must(writer.Add(t.Context()))
	owner.Do(t, "b", `{"createCard":{"cardId":"late","listId":"todo","title":"Late"}}, {"redact":{"key":"cards/redacted"}}`)
	servertest.Must(owner.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: "purged"}))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	writer.Source = stopsAtConfirm{client, stop}
	must(t, writer.Follow(ctx, func(_ backup.Summary, failure error) { t.Fatalf("the run went on, with %v", failure) }))
	writeLines(t, filepath.Join(backupSet, "expected.jsonl"), []frozenBackup{want})
}

func TestAFrozenContinuousBackupRestores(t *testing.T) {
	t.Parallel()
	if *freezeBackup {
		writeBackupSet(t)
	}
	want := readLines[frozenBackup](t, filepath.Join(backupSet, "expected.jsonl"))[0]
	from, dir := servertest.Must(blobstore.Open(filepath.Join(backupSet, "backup"))), t.TempDir()
	whole := servertest.Must(backup.OpenPoint(t.Context(), from, nil))
	defer whole.Close()
	point := servertest.Must(backup.OpenPoint(t.Context(), from, &want.Until))
	defer point.Close()
	if got := whole.Summary; got.Boards != 1 || got.Events != 8 || got.Users != 2 || got.Files != 1 {
		t.Errorf("the backup holds %+v", got)
	}
	must(t, point.Restore(t.Context(), natsconn.Config{Dir: filepath.Join(dir, "nats"), Logger: testenv.Logger(t)},
		servertest.Must(blobstore.Open(filepath.Join(dir, "files")))))

	server := servertest.Start(t, servertest.With(func(config *services.Config) { config.DataDir = dir }))
	owner := servertest.Dial(t, server.URL, want.Token)
	records, _ := owner.Records(t, "b")
	if records["cards/early"].GetCard().GetTitle() != "Early" || records["cards/late"] != nil ||
		records["cards/redacted"] == nil || records["cards/redacted"].GetCard().GetTitle() != "" {
		t.Errorf("the board has %v", records)
	}
	owner.MustServe(t, "b", want.FileID, "a file")
	servertest.Must(owner.Subscription.GetSubscription(t.Context(), &boardlogv1.GetSubscriptionRequest{SubscriptionId: "pull"}))
}

// This set has the marker that the backup in backupSet would have while its file is still to be copied.
const pendingSet = "backupdata/pending"

func TestAFrozenPendingUploadIsNoDamage(t *testing.T) {
	t.Parallel()
	want, dir := readLines[frozenBackup](t, filepath.Join(backupSet, "expected.jsonl"))[0], t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join(backupSet, "backup"))))
	must(t, os.Remove(filepath.Join(dir, "uploads", want.FileID)))
	must(t, os.CopyFS(dir, os.DirFS(pendingSet)))
	store := servertest.Must(blobstore.Open(dir))
	point := servertest.Must(backup.OpenPoint(t.Context(), store, nil))
	defer point.Close()
	if point.Summary.Files != 0 || len(point.Warnings) != 1 {
		t.Errorf("the backup holds %+v, and warns of %q", point.Summary, point.Warnings)
	}
	destination := servertest.Must(backupstore.Open(t.Context(), store))
	_, pending, err := destination.Uploads(t.Context())
	must(t, err)
	must(t, destination.PutUpload(t.Context(), pending[want.FileID], strings.NewReader("a file")))
}
