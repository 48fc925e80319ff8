package eventlog

import (
	"context"
	"slices"

	"github.com/boardlog/boardlog/internal/stored"
)

const (
	// TailSnapshot holds copies of a board's latest commits, side by side. A quiet board's commits
	// lie far apart, and reading them from the log means loading a block for each.
	TailSnapshot SnapshotName = "tail"

	// TailEvents is about how many events a tail holds.
	TailEvents = 256
	tailBytes  = 256 << 10
)

// SaveTail replaces a board's tail with as many as fit of some consecutive decoded commits.
func (l *Log) SaveTail(ctx context.Context, key Key, commits []*Commit) error {
	part, size := new(stored.SnapshotPart), 0
	for _, commit := range slices.Backward(commits) {
		if size += commit.Size; size > tailBytes {
			break
		}
		part.Commits = append(part.Commits, &stored.CopiedCommit{
			StreamSeq: commit.StreamSeq, Tag: commit.Tag, Prev: commit.Prev, Size: uint32(commit.Size),
			Commit: &stored.Commit{Events: commit.Events, Receipts: commit.Receipts},
		})
	}
	if len(part.GetCommits()) == 0 {
		return nil
	}
	slices.Reverse(part.Commits)
	return l.SaveSnapshot(ctx, key, TailSnapshot, commits[len(commits)-1].Mark, []*stored.SnapshotPart{part})
}

// tail returns the decoded commits of a board's tail, if it may help to read from after one mark
// up to another. A tail that is missing, damaged or from another history gives none.
func (l *Log) tail(ctx context.Context, key Key, after, until Mark) []*Commit {
	const fewEvents, nearby = 8, 8
	events := until.Seq - after.Seq
	if events <= fewEvents || events > 2*TailEvents || until.StreamSeq < after.StreamSeq+events*nearby {
		return nil
	}
	parts, end, err := l.LoadSnapshot(ctx, key, TailSnapshot)
	if err != nil {
		return nil
	}
	var commits []*Commit
	for _, copied := range parts[0].GetCommits() {
		events := copied.GetCommit().GetEvents()
		if len(events) == 0 {
			return nil
		}
		last := events[len(events)-1]
		commit := &Commit{
			Key: key, First: events[0].GetSeq(), Prev: copied.GetPrev(), Size: int(copied.GetSize()),
			Mark:   Mark{Seq: last.GetSeq(), Time: last.GetTime().AsTime(), Tag: copied.GetTag(), StreamSeq: copied.GetStreamSeq()},
			Events: events, Receipts: copied.GetCommit().GetReceipts(),
		}
		if commit.tagEvents() != nil || len(commits) > 0 && !commit.Follows(commits[len(commits)-1].Mark) {
			return nil
		}
		commits = append(commits, commit)
	}
	// The log has vouched for the end, and each commit names the one before.
	if len(commits) == 0 || commits[len(commits)-1].Tag != end.Tag {
		return nil
	}
	return commits
}

// from returns the commits that begin with the one which holds event seq, or none.
func from(commits []*Commit, seq uint64) []*Commit {
	first := slices.IndexFunc(commits, func(commit *Commit) bool { return commit.First <= seq && seq <= commit.Seq })
	if first < 0 {
		return nil
	}
	return commits[first:]
}
