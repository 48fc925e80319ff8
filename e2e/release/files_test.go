//go:build release

package release

import (
	"path/filepath"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// The release would redact an attachment without removing its file.
func TestTheReleaseRefusesOnlyTheBoardsWithFiles(t *testing.T) {
	t.Parallel()
	dir, backup := t.TempDir(), filepath.Join(t.TempDir(), "backup")
	on := present().serve(t, dir, "--mongo", "memory")
	user := servertest.Dial(t, on.URL, on.Token)
	for _, boardID := range []string{"links", "files", "target"} {
		user.NewBoard(t, boardID)
		user.Do(t, boardID, `{"createCard":{"cardId":%q,"listId":"todo","title":"Card"}}`, boardID)
	}
	user.Do(t, "links", `{"addAttachment":{"cardId":"links","url":"https://example.com"}}`)
	user.Upload(t, "links", "never attached", "content")
	fileID := user.Attach(t, "files", "files", "a", "content")
	user.Do(t, "files", `{"moveCardToBoard":{"cardId":"files","toBoardId":"target","listId":"todo"}}`)
	present().cli(t, on)("backup", backup)
	on.stop()
	if _, err := released().try(t, "restore", backup, "--data", t.TempDir()); err == nil {
		t.Error("the release restored a backup without its files")
	}

	on = released().serve(t, dir, "--mongo", "memory")
	user = servertest.Dial(t, on.URL, on.Token)
	requireServed(t, on, "links")
	for _, boardID := range []string{"files", "target"} {
		_, err := user.Replay.GetBoard(t.Context(), &boardlogv1.GetBoardRequest{BoardId: boardID})
		servertest.Refused(t, err, refusal.UpgradeNeeded)
		_, err = user.Try(t, boardID, `{"redact":{"key":"cards/files"}}`)
		servertest.Refused(t, err, refusal.UpgradeNeeded)
	}
	on.stop()

	on = present().serve(t, dir, "--mongo", "memory")
	servertest.Dial(t, on.URL, on.Token).MustServe(t, "target", fileID, "content")
}
