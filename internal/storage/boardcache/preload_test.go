package boardcache

import (
	"slices"
	"testing"
)

func TestAScanLeavesOutOnlyAFewBoardsThatAreFarBehind(t *testing.T) {
	boardsAt := func(count int, at uint64) []uint64 { return slices.Repeat([]uint64{at}, count) }
	for name, test := range map[string]struct {
		reached []uint64
		want    uint64
	}{
		"no snapshots":        {boardsAt(100, 0), 0},
		"a few without":       {slices.Concat(boardsAt(100, 800), boardsAt(5, 0)), 800},
		"many without":        {slices.Concat(boardsAt(100, 800), boardsAt(ManyColdBoards, 0)), 0},
		"one is a bit behind": {slices.Concat(boardsAt(100, 800), boardsAt(1, 799)), 799},
		"too few for a scan":  {boardsAt(5, 0), 1000},
	} {
		if got := scanStart(test.reached, 1000); got != test.want {
			t.Errorf("%s: the scan starts at %d, want %d", name, got, test.want)
		}
	}
}
