package query

import (
	"bytes"
	"flag"
	"fmt"
	"slices"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/store"
)

var seeds = flag.Uint64("seeds", 1, "random histories for each property test")

func TestLiveDocumentsEqualRebuiltOnes(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r, laggingStore := newRig(t), store.NewMemory()
			inStep, _ := r.project(t, store.NewMemory(), 1)
			live, _ := r.project(t, mongoStore(t), 0)
			_, stopLagging := r.project(t, laggingStore, 3)

			boardIDs := []string{"a", "b"}
			for _, id := range boardIDs {
				r.do(t, id, `{"createBoard":{"name":"Board"}}, {"createList":{"listId":"l","name":"List"}}`)
			}
			generator := boardtest.NewGenerator(seed)
			generator.Users = []string{r.newUser(t, "bob").GetId(), r.newUser(t, "cy").GetId()}
			accepted := 0
			for step := range 200 {
				boardID, otherID := boardIDs[step%2], boardIDs[1-step%2]
				generator.Other = board.Other{ID: otherID, State: r.state(t, otherID)}
				request := &boardlogv1.SubmitRequest{BoardId: boardID, Commands: generator.Commands(r.state(t, boardID))}
				if response, err := r.commands.Submit(as(t, r.admin), request); len(response.GetEvents()) > 0 {
					r.position = response.GetPosition()
					accepted++
				} else if err != nil && refusal.ReasonOf(err) == boardlogv1.Reason_REASON_UNSPECIFIED {
					t.Fatal(err)
				}
				// One runner sees every state, and one only states that are far ahead of its events.
				r.catchUp(t, inStep)
				stopLagging()
				if step%50 == 49 {
					var lagging Service
					lagging, stopLagging = r.project(t, laggingStore, 3)
					r.catchUp(t, lagging)
					rebuilt, stop := r.project(t, store.NewMemory(), []int{1, 7, 0}[step%3])
					for _, projection := range allProjections {
						want := r.stored(t, rebuilt, projection, 0)
						for _, service := range []Service{inStep, live, lagging} {
							mustMatch(t, r.stored(t, service, projection, 0), want)
						}
					}
					stop()
				}
			}
			cardCount := r.state(t, "a").CardCount() + r.state(t, "b").CardCount()
			if got := len(r.stored(t, live, "cards", 0)); got != cardCount || cardCount == 0 || accepted < 80 {
				t.Fatalf("%d requests made %d cards, with %d documents", accepted, cardCount, got)
			}
		})
	}
}

func (r *rig) state(t *testing.T, boardID string) *board.State {
	t.Helper()
	view, err := r.Boards.Current(t.Context(), eventlog.Board(boardID))
	if err != nil {
		t.Fatal(err)
	}
	return view.State
}

// mustMatch compares documents byte for byte, apart from their source seqs.
func mustMatch(t *testing.T, got, want []store.Document) {
	t.Helper()
	unguarded := func(document store.Document) []byte {
		elements, err := document.Elements()
		if err != nil {
			t.Fatal(err)
		}
		return slices.Concat(slices.DeleteFunc(elements, func(e bson.RawElement) bool { return e.Key() == store.FieldGuard })...)
	}
	if len(got) != len(want) {
		t.Fatalf("there are %d documents, and a rebuild has %d", len(got), len(want))
	}
	for i := range want {
		if !bytes.Equal(unguarded(got[i]), unguarded(want[i])) {
			t.Fatalf("a document is\n%s\nand a rebuild has\n%s", got[i], want[i])
		}
	}
}
