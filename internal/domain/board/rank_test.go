package board_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
)

func TestRanksAreShortAndAscending(t *testing.T) {
	for n, longest := range map[int]int{0: 0, 1: 1, 30: 1, 1_000: 2, 100_000: 4} {
		ranks := board.Ranks(n)
		if len(slices.Compact(slices.Clone(ranks))) != n || !slices.IsSorted(ranks) {
			t.Errorf("Ranks(%d) are not %d ascending ranks", n, n)
		}
		if i := slices.IndexFunc(ranks, func(rank string) bool { return len(rank) > longest }); i >= 0 {
			t.Errorf("Ranks(%d) has %q, longer than %d", n, ranks[i], longest)
		}
	}
}

func TestRankBetweenLiesBetween(t *testing.T) {
	for seed := range *seeds {
		random := rand.New(rand.NewPCG(seed, 0))
		ranks, at := []string{"", ""}, 1
		for range 2_000 {
			// Staying near one spot reaches the long ranks that scattered insertions never do.
			at += random.IntN(2)
			if random.IntN(60) == 0 || at >= len(ranks) {
				at = 1 + random.IntN(len(ranks)-1)
			}
			low, high := ranks[at-1], ranks[at]
			rank := board.RankBetween(low, high)
			if rank <= low || high != "" && rank >= high || strings.HasSuffix(rank, "0") {
				t.Fatalf("RankBetween(%q, %q) = %q", low, high, rank)
			}
			ranks = slices.Insert(ranks, at, rank)
		}
	}
}

func TestRanksStayShortAtTheEndsAndOnOneSideOfAGap(t *testing.T) {
	for name, next := range map[string]func(last string) string{
		"end":           func(last string) string { return board.RankBetween(last, "") },
		"start":         func(last string) string { return board.RankBetween("", last) },
		"after a rank":  func(last string) string { return board.RankBetween("U", last) },
		"before a rank": func(last string) string { return board.RankBetween(last, "W") },
	} {
		rank := "V"
		for range 100_000 {
			rank = next(rank)
			if rank == "" || len(rank) > 10 {
				t.Fatalf("%s: got %q", name, rank)
			}
		}
	}
}

func TestThereIsNoRankBetweenWhatIsNoGap(t *testing.T) {
	for _, pair := range [][2]string{{"V", "V"}, {"W", "V"}, {"V", "V0"}, {"", "0"}, {"é", ""}} {
		if rank := board.RankBetween(pair[0], pair[1]); rank != "" {
			t.Errorf("RankBetween(%q, %q) = %q", pair[0], pair[1], rank)
		}
	}
}

func createAfter(cardID, afterID string) string {
	return fmt.Sprintf(`{"createCard": {"cardId": %q, "listId": "todo", "title": "Card", "afterCardId": %q}}`, cardID, afterID)
}

// halve always inserts into the middle of the list, until stop says so. It returns the order meant.
func halve(t *testing.T, w *world, stop func(events []*boardlogv1.Event) bool) []string {
	t.Helper()
	w.must(t, ann, "main", createAfter("first", ""), createAfter("last", ""))
	order := []string{"first", "last"}
	for {
		cardID, at := fmt.Sprint("c", len(order)), len(order)/2
		events := w.must(t, ann, "main", createAfter(cardID, order[at-1]))
		order = slices.Insert(order, at, cardID)
		if stop(events) {
			return order
		}
	}
}

func TestHalvingAGapRespreadsAFewNeighbours(t *testing.T) {
	w := started(t)
	inserts, respreads, largest, total := 0, 0, 0, 0
	order := halve(t, w, func(events []*boardlogv1.Event) bool {
		if events[0].GetType() == api.EventRanksRespread && events[0].GetHousekeeping() {
			respreads, largest, total = respreads+1, max(largest, len(events[0].GetChanges())), total+len(events[0].GetChanges())
		}
		inserts++
		return inserts == 2_000
	})
	t.Logf("%d inserts: %d respreads of %d cards in all, at most %d at once", inserts, respreads, total, largest)
	if respreads == 0 || largest > 512 || total > 4*inserts {
		t.Error("want some respreads, and small ones")
	}
	if got := cardIDs(w.state("main"), "todo"); !slices.Equal(got, order) {
		t.Errorf("the order is %v, want %v", got, order)
	}
	if _, err := board.CheckHistory(w.logs["main"]); err != nil {
		t.Error(err)
	}
}

func TestARespreadStandsInTheWayOfNoUndo(t *testing.T) {
	w := started(t)
	var before *board.State
	order := halve(t, w, func(events []*boardlogv1.Event) bool {
		if len(events) == 1 {
			before = w.state("main")
		}
		return len(events) > 1
	})
	mustUndo := func(seq uint64) {
		t.Helper()
		if _, err := w.submit(ann, "main", "", undoOf(seq)); err != nil {
			t.Fatal(err)
		}
	}
	respread := before.Seq() + 1
	mustUndo(respread)
	requireSameRecords(t, "undone at once", before, w.state("main"))
	mustUndo(w.state("main").Seq())

	// Later, the neighbours keep their new ranks, and their own creation can still be undone.
	mustUndo(respread)
	mustUndo(before.Seq())
	newest := []string{fmt.Sprint("c", len(order)-1), fmt.Sprint("c", len(order)-2)}
	order = slices.DeleteFunc(order, func(id string) bool { return slices.Contains(newest, id) })
	if got := cardIDs(w.state("main"), "todo"); !slices.Equal(got, order) {
		t.Errorf("the order is %v, want %v", got, order)
	}
}

func TestACardFitsBetweenTwoThatShareARank(t *testing.T) {
	w := started(t)
	tied := func(cardID string) *boardlogv1.Change {
		return put(&boardlogv1.Record{Key: api.CardKey(cardID), Value: &boardlogv1.Record_Card{Card: &boardlogv1.Card{ListId: "todo", Rank: "V"}}})
	}
	w.inject("main", tied("a"), tied("b"), tied("c"), tied("d"))
	w.must(t, ann, "main", createAfter("x", "b"))
	if got := cardIDs(w.state("main"), "todo"); !slices.Equal(got, []string{"a", "b", "x", "c", "d"}) {
		t.Errorf("the order is %v", got)
	}
}
