//go:build release

package release

import (
	"strings"
	"testing"

	"connectrpc.com/connect/v2"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestTheReleaseRefusesOnlyTheBoardsWithApplicationData(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	on := present().serve(t, dir, "--mongo", "memory")
	caller := servertest.Dial(t, on.URL, on.Token)
	for _, boardID := range []string{"plain", "source", "target", "declared", "own"} {
		caller.NewBoard(t, boardID)
	}
	caller.Do(t, "declared", `{"setNamespace":{"namespace":"votes"}}`)
	caller.Do(t, "own", `{"putData":{"namespace":"n","key":"k","value":1}}, {"deleteData":{"namespace":"n","key":"k"}}`)
	caller.Do(t, "source", `{"createCard":{"cardId":"c","listId":"todo","title":"Card"}},
		{"putData":{"cardId":"c","namespace":"n","key":"k","value":"Kept"}},
		{"moveCardToBoard":{"cardId":"c","toBoardId":"target","listId":"todo"}}`)
	released().cli(t, on)("replay", "target") // The release's client passes over the records that it doesn't know.
	on.stop()

	on = released().serve(t, dir, "--mongo", "memory")
	requireServed(t, on, "plain")
	caller = servertest.Dial(t, on.URL, on.Token)
	for _, boardID := range []string{"source", "target", "declared", "own"} {
		_, readErr := caller.Replay.GetBoard(t.Context(), &boardlogv1.GetBoardRequest{BoardId: boardID})
		_, writeErr := caller.Try(t, boardID, `{"redact":{"key":"board"}}`)
		if connect.CodeOf(readErr) != connect.CodeUnavailable || connect.CodeOf(writeErr) != connect.CodeUnavailable {
			t.Errorf("board %s gives %v and %v", boardID, readErr, writeErr)
		}
	}
	on.stop()

	on = present().serve(t, dir, "--mongo", "memory")
	if shown := present().cli(t, on)("show", "target", "--app-data"); !strings.Contains(shown, `n/k = "Kept"`) {
		t.Errorf("after the rollback, the board is:\n%s", shown)
	}
}
