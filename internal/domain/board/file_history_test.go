package board_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/boardlog/boardlog/internal/domain/board"
)

func TestAFileHistoryHasTheFilesThatAReplayShows(t *testing.T) {
	shown := 0
	walk(t, nil, func(t *testing.T, w *world, step walkStep) {
		if !step.last && !board.Redacts(step.decision.Events) {
			return
		}
		var history board.FileHistory
		history.Add(w.logs[step.boardID]...)
		want := map[string]bool{}
		for _, event := range w.replay(step.boardID) {
			for _, change := range event.GetChanges() {
				want[change.GetBefore().GetAttachment().GetFileId()] = true
				want[change.GetAfter().GetAttachment().GetFileId()] = true
			}
		}
		delete(want, "")
		var got []string
		for _, file := range history.Files() {
			got = append(got, file.GetFileId())
		}
		if !slices.Equal(got, slices.Sorted(maps.Keys(want))) {
			t.Fatalf("the history has %v, and a replay shows %v", got, want)
		}
		shown += len(got)
	})
	if shown == 0 {
		t.Error("no board had a file")
	}
}
