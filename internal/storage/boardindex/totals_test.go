package boardindex

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// indexOfBoards returns an index in which the boards were written in turn.
func indexOfBoards(t testing.TB, boards []string, commits uint64) *Index {
	index, err := New(t.TempDir())
	if err == nil {
		t.Cleanup(index.Close)
		_, err = index.Open()
	}
	random, body := rand.NewChaCha8([32]byte{}), make([]byte, 450)
	for seq := uint64(1); seq <= commits && err == nil; seq++ {
		for some := range slices.Chunk(boards, 1000) {
			err = index.Write(t.Context(), func(batch *Batch) error {
				for _, board := range some {
					_, _ = random.Read(body[:150])
					batch.Put(board, Entry{First: seq, Totals: Totals{Commits: seq}, Body: body})
				}
				batch.BeginErasure(some[0], "note", nil)
				batch.MoveTo(Position{Point: Point{StreamSeq: seq}})
				return nil
			})
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return index
}

func lastEntriesOf(t testing.TB, index *Index, pageSize int) (boards []string, commits uint64) {
	for before := ""; ; before = boards[len(boards)-1] {
		known := len(boards)
		err := index.LastEntries(before, pageSize, func(board string, last Entry) {
			boards, commits = append(boards, board), commits+last.Totals.Commits
		})
		if err != nil || len(boards) > known+pageSize {
			t.Fatalf("a page of %d: %v", len(boards)-known, err)
		}
		if len(boards) == known {
			return boards, commits
		}
	}
}

func TestLastEntriesListsEachBoardOnce(t *testing.T) {
	want := []string{"c", "b1", "b-", "b", "a"}
	index := indexOfBoards(t, want, 3)
	for pageSize := 1; pageSize <= len(want)+1; pageSize++ {
		if got, commits := lastEntriesOf(t, index, pageSize); !slices.Equal(got, want) || commits != 15 {
			t.Errorf("pages of %d gave %q with %d commits", pageSize, got, commits)
		}
	}
}

func BenchmarkLastEntriesOf100000Boards(b *testing.B) {
	boards := make([]string, 100_000)
	for i := range boards {
		boards[i] = fmt.Sprintf("board.%016d", i)
	}
	index := indexOfBoards(b, boards, 20)
	for b.Loop() {
		lastEntriesOf(b, index, 1000)
	}
}
