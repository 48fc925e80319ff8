package remote

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestReadsEveryPage(t *testing.T) {
	server := servertest.Start(t)
	client := Dial(Connection{URL: server.URL, Token: server.Operator.Token})
	defer client.Close()
	submit := func(commands ...string) string {
		answer, err := client.Board.Submit(t.Context(), &boardlogv1.SubmitRequest{BoardId: "b", Commands: boardtest.Parse(commands...)})
		if err != nil {
			t.Fatal(err)
		}
		return answer.GetPosition()
	}
	submit(`{"createBoard": {"name": "Large"}}`, `{"createList": {"listId": "l", "name": "All"}}`)
	const large, small = 24, 490 // More than one page of bytes, and more than one of cards.
	for range large {
		submit(fmt.Sprintf(`{"createCard": {"listId": "l", "title": "Large", "description": %q}}`, strings.Repeat(" ", 59_999)+"x"))
	}
	position := submit(slices.Repeat([]string{`{"createCard": {"listId": "l", "title": "Small"}}`}, small)...)

	whole, err := client.Records(t.Context(), &boardlogv1.GetBoardRequest{BoardId: "b"})
	if got := StateOf(whole).CardCount(); err != nil || got != large+small {
		t.Errorf("the board has %d cards: %v", got, err)
	}
	diff, err := client.Diff(t.Context(), &boardlogv1.DiffBoardRequest{BoardId: "b"})
	if err != nil || len(diff.GetChanges()) != len(whole.GetRecords()) {
		t.Errorf("the diff has %d changes for %d records: %v", len(diff.GetChanges()), len(whole.GetRecords()), err)
	}
	var seq uint64
	for event, err := range client.Events(t.Context(), "b") {
		seq++
		if err != nil || event.GetSeq() != seq {
			t.Fatalf("event %d came as number %d: %v", event.GetSeq(), seq, err)
		}
	}
	if seq != SeqOf(whole.GetCursor()) {
		t.Errorf("the events end at %d, and the board at %s", seq, whole.GetCursor())
	}
	for limit, want := range map[uint32]int{0: large + small, 501: 501, 9999: large + small} {
		found, err := client.Search(t.Context(), &boardlogv1.SearchCardsRequest{BoardId: "b", MinPosition: position}, limit)
		if err != nil || len(found.Cards) != want || found.More != (want < large+small) {
			t.Errorf("with limit %d: %d cards, more: %v, %v", limit, len(found.Cards), found.More, err)
		}
	}
}
