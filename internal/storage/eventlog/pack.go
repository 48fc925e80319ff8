package eventlog

import (
	"context"
	"errors"
	"slices"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/stored"
)

// A board's events are divided into segments of equal length. A pack is a snapshot with copies of the commits
// that begin in one segment. Reading one pack is far cheaper than reading its commits: each message has a fixed
// cost, and NATS loads a whole block for each message that is far from the others.
const (
	// PackEvents is the number of events in a segment. A pack is named after the first seq of its segment.
	PackEvents = 512
	// PackBytes limits the total size of the commit bodies in a pack.
	PackBytes = 512 << 10
	packKind  = "pack"
)

// PackStart returns the first seq of the segment that holds event seq.
func PackStart(seq uint64) uint64 { return seq - (seq-1)%PackEvents }

// PackSnapshot names the pack for the segment that holds event seq.
func PackSnapshot(seq uint64) SnapshotName { return numbered(packKind, PackStart(seq)) }

// Packs returns the first seq of each segment of a board that has a pack, in order.
func (l *Log) Packs(ctx context.Context, key Key) ([]uint64, error) {
	return l.snapshotNumbers(ctx, key, packKind)
}

// SavePack stores consecutive commits as a pack. They must begin in one segment, total at most PackBytes, and
// not have been decoded. If they all came from a pack, SavePack does nothing.
func (l *Log) SavePack(ctx context.Context, commits []*Commit) error {
	if !slices.ContainsFunc(commits, func(commit *Commit) bool { return !commit.Copied }) {
		return nil
	}
	pack := new(stored.Pack)
	for _, commit := range commits {
		pack.Commits = append(pack.Commits, &stored.CopiedCommit{StreamSeq: commit.StreamSeq, Header: commit.header, Body: commit.body})
	}
	encoded, err := proto.Marshal(pack)
	if err != nil {
		return err
	}
	last := commits[len(commits)-1]
	return l.SaveSnapshot(ctx, last.Key, PackSnapshot(last.First), last.Mark, []*stored.SnapshotPart{{Pack: s2.Encode(nil, encoded)}})
}

// LoadPack returns the commits, not yet decoded, of the pack for the segment that holds event seq.
func (l *Log) LoadPack(ctx context.Context, key Key, seq uint64) ([]*Commit, error) {
	parts, end, err := l.LoadSnapshot(ctx, key, PackSnapshot(seq))
	if err != nil {
		return nil, err
	}
	if size, err := s2.DecodedLen(parts[0].GetPack()); err != nil || size > 2*PackBytes {
		return nil, errBadPack
	}
	encoded, err := s2.Decode(nil, parts[0].GetPack())
	pack := new(stored.Pack)
	if err != nil || proto.Unmarshal(encoded, pack) != nil {
		return nil, errBadPack
	}
	commits := make([]*Commit, len(pack.GetCommits()))
	for i, copied := range pack.GetCommits() {
		commit := parse(key, copied.GetStreamSeq(), copied.GetHeader(), copied.GetBody())
		if commit.Err != nil || i > 0 && !commit.Follows(commits[i-1].Mark) {
			return nil, errBadPack
		}
		commits[i], commit.Copied = commit, true
	}
	// LoadSnapshot checked the last commit's tag against the log. Each commit holds the tag of the previous
	// one, so this check covers the whole pack.
	if len(commits) == 0 || commits[len(commits)-1].Tag != end.Tag {
		return nil, errBadPack
	}
	return commits, nil
}

var errBadPack = errors.New("it is not a run of commits")

// packAfter returns the commits of the pack for event after.Seq+1, or nil if there is no valid pack. It also
// returns nil if the events between the two marks are cheap to read from the log, because they are few or close
// together.
func (l *Log) packAfter(ctx context.Context, key Key, after, until Mark) ([]*Commit, error) {
	const few, many, nearby = 8, PackEvents / 4, 8
	events := until.Seq - after.Seq
	if events <= few || events < many && until.StreamSeq < after.StreamSeq+events*nearby {
		return nil, nil
	}
	// Loading a pack can be a cold read, because the pack is checked against an old commit in the log.
	release, err := l.admitRead(ctx, after, until)
	if err != nil {
		return nil, err
	}
	defer release()
	// The error is ignored, because the caller then reads from the log instead.
	commits, _ := l.LoadPack(ctx, key, after.Seq+1)
	return commits, nil
}

// from returns commits, starting at the commit that holds event seq. It returns nil if no commit holds that event.
func from(commits []*Commit, seq uint64) []*Commit {
	first := slices.IndexFunc(commits, func(commit *Commit) bool { return commit.First <= seq && seq <= commit.Seq })
	if first < 0 {
		return nil
	}
	return commits[first:]
}
