package server

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/filestore"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// shownFiles returns the ids of the files that a board's replay names.
func shownFiles(t *testing.T, reader *servertest.Client, boardID string) map[string]bool {
	shown := map[string]bool{}
	for _, event := range reader.History(t, boardID, "") {
		for _, change := range event.GetChanges() {
			shown[change.GetAfter().GetAttachment().GetFileId()] = true
		}
	}
	delete(shown, "")
	return shown
}

func TestExactlyTheFilesThatAHistoryShowsAreKept(t *testing.T) {
	t.Parallel()
	a, b, nats := twoNodes(t, servertest.WithFiles(t.TempDir()))
	user, boardIDs := a.Operator, []string{"left", "right"}
	user.NewBoard(t, "left")
	user.NewBoard(t, "right")
	random := boardtest.NewGenerator(5)
	random.Only = []string{"copyCard", "deleteCard", "moveCardToBoard", "deleteAttachment", "addAttachment", "undo", "redact"}
	states := map[string]*board.State{"left": board.Empty(), "right": board.Empty()}
	for i := range 90 {
		boardID, otherID, node := boardIDs[i%2], boardIDs[1-i%2], []*servertest.Server{a, a, b}[i%3].Operator
		if i%7 == 0 {
			cardID := fmt.Sprint("c", i)
			node.Do(t, boardID, `{"createCard":{"cardId":%q,"listId":"todo","title":"Card"}}`, cardID)
			random.Files = append(random.Files, node.Attach(t, boardID, cardID, "a", "content"))
		}
		if i%15 == 14 {
			_, _ = node.Try(t, boardID, `{"redact":{"key":"cards/c%d"}}`, i-14-(i-14)%7)
		}
		for id, state := range states {
			states[id] = state.Apply(user.History(t, id, fmt.Sprint(state.Seq()))...)
		}
		random.Other = board.Other{ID: otherID, State: states[otherID]}
		// Some random commands are refused.
		_, _ = node.Board.Submit(t.Context(), &boardlogv1.SubmitRequest{BoardId: boardID, Commands: random.Commands(states[boardID])})
	}
	check := func(boardIDs ...string) (kept []string) {
		t.Helper()
		anywhere := map[string]bool{}
		for _, boardID := range boardIDs {
			shown := shownFiles(t, user, boardID)
			maps.Copy(anywhere, shown)
			for _, fileID := range random.Files {
				if _, err := b.Operator.Download(t, boardID, fileID); shown[fileID] != (err == nil) {
					t.Errorf("board %s shows %s: %v, and gives %v", boardID, fileID, shown[fileID], err)
				}
			}
		}
		if kept = slices.Sorted(maps.Keys(anywhere)); !slices.Equal(storedFiles(t, a), kept) {
			t.Fatalf("the store has %q, and the boards show %q", storedFiles(t, a), kept)
		}
		return kept
	}
	kept := check("left", "right")
	if both := len(shownFiles(t, user, "left")) + len(shownFiles(t, user, "right")); len(kept) == len(random.Files) || both == len(kept) {
		t.Fatalf("of %d files, none was erased or none is on both boards", len(random.Files))
	}
	if files, differences := user.VerifyFiles(t, false); int(files) != len(kept) || len(differences) > 0 {
		t.Errorf("verify checked %d files, and found %v", files, differences)
	}

	// With its index lost, the server removes nothing until a repair has made the index again.
	state := servertest.Must(testenv.Connect(t, natsconn.Config{URL: nats.URL()}).JetStream.Stream(t.Context(), "BOARDLOG_STATE"))
	for _, table := range []string{"files-pending", "files-by-board", "files"} {
		servertest.Must(0, state.Purge(t.Context(), jetstream.WithPurgeSubject("boardlog.state.optional."+table+".>")))
	}
	servertest.Must(user.Board.CopyBoard(t.Context(), &boardlogv1.CopyBoardRequest{BoardId: "left", NewBoardId: "copy"}))
	servertest.Must(user.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: "copy"}))
	check("left", "right")
	if _, differences := user.VerifyFiles(t, true); len(differences) != len(kept) || !differences[0].GetRepaired() {
		t.Errorf("the repair found %v", differences)
	}
	servertest.Must(user.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: "left"}))
	kept = check("right")

	pathOf := func(fileID string) string { return filepath.Join(a.Config.Files.URL, filestore.Key(fileID)) }
	servertest.Must(0, os.Remove(pathOf(kept[0])))
	servertest.Must(0, os.WriteFile(pathOf(kept[1]), []byte("CONTENT"), 0o600))
	servertest.Refused(t, errorOf(user.Download(t, "right", kept[0])), refusal.Quarantined)
	_, found := user.VerifyFiles(t, true)
	if len(found) != 2 || found[0].GetRepaired() || !strings.Contains(found[0].GetDetail(), "missing") || !strings.Contains(found[1].GetDetail(), "damaged") {
		t.Errorf("verify found %v", found)
	}
}
