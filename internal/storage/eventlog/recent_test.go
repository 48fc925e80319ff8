package eventlog

import (
	"slices"
	"testing"
)

func TestRecentCommitsAreGaplessAndFromOneHistory(t *testing.T) {
	var recent recentCommits
	add := func(epoch, after, streamSeq uint64, size int) {
		recent.add("log", epoch, after, &Commit{Mark: Mark{StreamSeq: streamSeq}, Size: size, body: []byte{0}})
	}
	expect := func(logID string, epoch, after uint64, want ...uint64) {
		t.Helper()
		var got []uint64
		for _, commit := range recent.next(logID, epoch, after, 10) {
			got = append(got, commit.StreamSeq)
		}
		if !slices.Equal(got, want) {
			t.Errorf("after %d came %v, want %v", after, got, want)
		}
	}
	add(0, 4, 5, 1)
	add(0, 5, 8, 1) // The commits between were purged.
	expect("log", 0, 4, 5, 8)
	expect("log", 0, 6, 8)
	expect("log", 0, 3)
	expect("log", 1, 4)
	expect("another log", 0, 4)

	add(0, 20, 21, 1) // The feed was moved.
	expect("log", 0, 8)
	expect("log", 0, 20, 21)

	add(1, 21, 22, runBytes/2)
	expect("log", 1, 20)
	add(1, 22, 23, runBytes/2)
	expect("log", 1, 21)
	expect("log", 1, 22, 23)
}
