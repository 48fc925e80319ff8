package command

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/testenv"
)

// twoBoardsAndACard returns two nodes, and a way to move the card from board 0 or 1 to the other.
func twoBoardsAndACard(t *testing.T) ([]Service, func(through Service, requestID string, from int) error) {
	env := testenv.Log(t)
	nodes, boards := []Service{node(t, env), node(t, testenv.Join(t, env.Conn, boardcache.Config{}))}, []string{"b", "other"}
	submit := func(through Service, boardID, requestID string, commands ...string) error {
		_, err := through.Submit(asUser(t), &boardlogv1.SubmitRequest{BoardId: boardID, RequestId: requestID, Commands: boardtest.Parse(commands...)})
		return err
	}
	for _, boardID := range boards {
		if err := submit(nodes[0], boardID, "", `{"createBoard":{"name":"b"}}`, `{"createList":{"listId":"l","name":"List"}}`); err != nil {
			t.Fatal(err)
		}
	}
	nodes[0].do(t, `{"createCard":{"cardId":"c","listId":"l","title":"Card"}}`)
	return nodes, func(through Service, requestID string, from int) error {
		return submit(through, boards[from], requestID, fmt.Sprintf(`{"moveCardToBoard":{"cardId":"c","toBoardId":%q,"listId":"l"}}`, boards[1-from]))
	}
}

// The tries start a little further apart each time, so that the first lands among the second's reads.
func TestAMoveThatIsRetriedWhileItLandsGetsItsAnswer(t *testing.T) {
	nodes, move := twoBoardsAndACard(t)
	for i := range 100 {
		var tries sync.WaitGroup
		for try, through := range nodes {
			tries.Go(func() {
				time.Sleep(time.Duration(try*i) * 20 * time.Microsecond)
				if err := move(through, fmt.Sprint("move", i), i%2); err != nil {
					t.Errorf("move %d: %v", i, err)
				}
			})
		}
		tries.Wait()
	}
}

// A move reads two boards. If the card passes between them meanwhile, both reads may show it.
func TestAMoveNeverSeesACardOnBothBoards(t *testing.T) {
	nodes, move := twoBoardsAndACard(t)
	at := 0
	for i := range 40 {
		var away, back error
		var moves sync.WaitGroup
		moves.Go(func() { away = move(nodes[0], "", at) })
		moves.Go(func() {
			time.Sleep(time.Duration(i) * 50 * time.Microsecond)
			back = move(nodes[1], "", 1-at)
		})
		moves.Wait()
		if reason := refusal.ReasonOf(back); away != nil || back != nil && reason != refusal.CardMoved && reason != refusal.NotFound {
			t.Fatalf("away: %v; back: %v", away, back)
		}
		if back != nil {
			at = 1 - at
		}
	}
}

func TestAnImportedMoveToTheBoardItselfCannotBeUndone(t *testing.T) {
	nodes, move := twoBoardsAndACard(t)
	if err := move(nodes[0], "move", 0); err != nil {
		t.Fatal(err)
	}
	var events []*boardlogv1.Event
	for commit, err := range nodes[0].Writer.log.ReadOriginals(t.Context(), eventlog.Board("b"), eventlog.Mark{}, 4) {
		if err != nil {
			t.Fatal(err)
		}
		events = append(events, commit.Events...)
	}
	elsewhere := node(t, testenv.Log(t))
	if _, err := elsewhere.Writer.Create(t.Context(), "other", events); err != nil {
		t.Fatal(err)
	}
	_, err := elsewhere.Submit(asUser(t), &boardlogv1.SubmitRequest{BoardId: "other", Commands: boardtest.Parse(`{"undo":{"seq":4}}`)})
	if err == nil || !strings.Contains(err.Error(), "cannot be undone") {
		t.Errorf("the undo gives %v", err)
	}
}
