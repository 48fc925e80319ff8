package projectiontest_test

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/cards"
	"github.com/boardlog/boardlog/projections/projectiontest"
	"github.com/boardlog/boardlog/projections/store"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// counting counts a board's events, given the count so far.
type counting func(stored int64, batch projections.Batch) int64

func (counting) Spec() projections.Spec { return projections.Spec{Name: "counts"} }

func (c counting) Project(_ context.Context, batch projections.Batch) iter.Seq2[store.Write, error] {
	return func(yield func(store.Write, error) bool) {
		next := func(stored store.Document) (any, error) {
			count, _ := stored.Lookup("count").Int64OK()
			return map[string]int64{"count": c(count, batch)}, nil
		}
		yield(store.Write{ID: batch.BoardID, Document: store.Update{Through: batch.State.Seq(), Next: next}}, nil)
	}
}

// recording keeps the errors that would fail a test.
type recording struct {
	testing.TB
	errors []string
}

func (r *recording) Errorf(format string, args ...any) {
	r.errors = append(r.errors, fmt.Sprintf(format, args...))
}

func TestAProjectorThatBreaksTheContractFails(t *testing.T) {
	for want, projector := range map[string]counting{
		"count is 4, should be 2": func(stored int64, batch projections.Batch) int64 { return stored + int64(len(batch.Events)) },
		"count is 1, should be 2": func(_ int64, batch projections.Batch) int64 { return int64(len(batch.Events)) },
	} {
		test := &recording{TB: t}
		bench := projectiontest.New(test, projector)
		bench.Submit("b", `{"createBoard": {"name": "B"}}`)
		bench.Submit("b", `{"createList": {"name": "L"}}`)
		bench.Documents()
		if len(test.errors) != 1 || !strings.HasSuffix(test.errors[0], want) {
			t.Errorf("got %q, want %q", test.errors, want)
		}
	}
}

func TestACardMovesBetweenBoards(t *testing.T) {
	bench := projectiontest.New(t, cards.Projector{})
	for _, boardID := range []string{"from", "to"} {
		bench.Submit(boardID, `{"createBoard": {"name": "B"}}`, `{"createList": {"listId": "l", "name": "L"}}`)
	}
	bench.Submit("from", `{"createCard": {"cardId": "c", "listId": "l", "title": "Moving"}}`)
	bench.Submit("from", `{"moveCardToBoard": {"cardId": "c", "toBoardId": "to", "listId": "l"}}`)
	if documents := bench.Documents(); len(documents) != 1 ||
		documents["to/c"].Lookup("creatorId").StringValue() != bench.UserID {
		t.Errorf("got %v", documents)
	}
}
