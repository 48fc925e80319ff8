package board_test

import (
	"fmt"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
)

// BenchmarkDecide shows how the cost of a command follows the size of the board.
func BenchmarkDecide(b *testing.B) {
	for _, cards := range []int{100, 99_999} {
		w := started(b)
		var changes []*boardlogv1.Change
		for i, rank := range board.Ranks(cards) {
			card := &boardlogv1.Card{Title: "A card", ListId: "todo", Rank: rank}
			changes = append(changes, put(&boardlogv1.Record{Key: fmt.Sprint("cards/c", i), Value: &boardlogv1.Record_Card{Card: card}}))
		}
		w.inject("main", changes...)
		state, request := w.state("main"), w.request(ann, "main", "")
		for _, command := range boardtest.Parse(
			`{"createCard": {"cardId": "new", "listId": "todo", "title": "New"}}`,
			`{"updateCard": {"cardId": "c50", "title": "Renamed"}}`,
			`{"moveCard": {"cardId": "c50", "listId": "todo", "afterCardId": "c7"}}`,
		) {
			b.Run(fmt.Sprintf("%s/cards=%d", boardtest.KindOf(command), cards), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if _, err := board.Decide(state, request, []*boardlogv1.Command{command}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
