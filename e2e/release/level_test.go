//go:build release

package release

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// future is this build, except that checklists need format level 100.
func future() build { return build(filepath.Join(*presentDir, "boardlog-future")) }

func TestOnlyTheBoardsThatUseANewerFormatRiseAndNoneFalls(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	on := future().serve(t, dir, "--mongo", "memory")
	cli := future().cli(t, on)
	for _, boardID := range []string{"plain", "used", "target"} {
		cli("submit", boardID, `[{"createBoard":{"name":"Board"}}, {"createList":{"listId":"todo","name":"To do"}}]`)
	}
	cli("submit", "used", `{"createCard":{"cardId":"c","listId":"todo","title":"Card"}}`)
	cli("copy", "used", "--id", "early-copy")
	cli("submit", "used", `{"addChecklist":{"cardId":"c","checklistId":"k","name":"Steps"}}`)
	cli("copy", "used", "--id", "copy")
	cli("submit", "used", `{"moveCardToBoard":{"cardId":"c","toBoardId":"target","listId":"todo"}}`)
	for i := range 3 { // Enough for a snapshot, of a state that has no checklist.
		cli("submit", "used", fmt.Sprintf(`{"createCard":{"listId":"todo","title":"Long","description":%q}}`, strings.Repeat(fmt.Sprint(i), 50_000)))
	}
	backup, export := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "export.json")
	cli("export", "used", export)
	cli("import", "board", export, "--id", "imported")
	cli("backup", backup)
	on.stop()

	restored := t.TempDir()
	if _, err := released().try(t, "restore", backup, "--data", t.TempDir()); err == nil {
		t.Error("the release restored a backup with boards that it cannot read")
	}
	future().run(t, "restore", backup, "--data", restored)
	for _, dir := range []string{dir, restored} {
		// A write after a restart gets its level from what is stored.
		on = future().serve(t, dir, "--mongo", "memory")
		future().cli(t, on)("submit", "used", `{"createList":{"name":"Later"}}`)
		on.stop()
		for _, older := range []build{released(), present()} {
			on = older.serve(t, dir, "--mongo", "memory")
			requireServed(t, on, "plain", "early-copy")
			requireTooNew(t, on, "used", "target", "copy", "imported")
			on.stop()
		}
	}
}

func requireServed(t *testing.T, on *server, boardIDs ...string) {
	for _, boardID := range boardIDs {
		servertest.Dial(t, on.URL, on.Token).Do(t, boardID, `{"createList":{"name":"More"}}`)
	}
}

func requireTooNew(t *testing.T, on *server, boardIDs ...string) {
	caller := servertest.Dial(t, on.URL, on.Token)
	for _, boardID := range boardIDs {
		_, readErr := caller.Replay.GetBoard(t.Context(), &boardlogv1.GetBoardRequest{BoardId: boardID})
		_, writeErr := caller.Try(t, boardID, `{"createList":{"name":"More"}}`)
		for _, err := range []error{readErr, writeErr} {
			if err == nil || !strings.Contains(err.Error(), "needs format level 100") {
				t.Errorf("board %s gives %v", boardID, err)
			}
		}
	}
}
