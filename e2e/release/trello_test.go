//go:build release

package release

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestAFileThatTheReleaseImportedMakesNoSecondBoard(t *testing.T) {
	t.Parallel()
	dir, export := t.TempDir(), filepath.Join(t.TempDir(), "export.json")
	// This build makes more events than the release from a list's colour.
	servertest.Must(0, os.WriteFile(export, []byte(`{"name":"B","lists":[{"id":"l","name":"L","color":"red"}],"cards":[]}`), 0o600))
	on := released().serve(t, dir, "--mongo", "memory")
	boardID := field(t, released().cli(t, on)("import", "trello", export, "--json"), "boardId")
	released().cli(t, on)("submit", boardID, `{"createList":{"name":"Later"}}`)
	on.stop()

	on = present().serve(t, dir, "--mongo", "memory")
	again := present().cli(t, on)("import", "trello", export, "--json")
	if field(t, again, "boardId") != boardID || !strings.Contains(again, "alreadyImported") {
		t.Errorf("board %s was imported again: %s", boardID, again)
	}
}
