package eventlog

import (
	"context"
	"errors"
	"slices"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/stored"
)

// A pack is a snapshot with copies of the commits that begin in one segment of a board's events.
// NATS charges for each message that it reads, and loads a block for each that lies by itself, so
// one message is far cheaper than the commits in it.
const (
	// PackEvents is the length of a segment. Packs are named by where theirs starts.
	PackEvents = 512
	// PackBytes bounds the bodies of a pack's commits.
	PackBytes = 512 << 10
	packKind  = "pack"
)

// PackStart returns the first seq of the segment that holds event seq.
func PackStart(seq uint64) uint64 { return seq - (seq-1)%PackEvents }

// PackSnapshot names the pack for the segment that holds event seq.
func PackSnapshot(seq uint64) SnapshotName { return numbered(packKind, PackStart(seq)) }

// Packs returns where each of a board's packs starts, in order.
func (l *Log) Packs(ctx context.Context, key Key) ([]uint64, error) {
	return l.snapshotNumbers(ctx, key, packKind)
}

// SavePack stores up to PackBytes of consecutive commits, which begin in one segment and have not
// been decoded. If they all came from a pack, there is nothing to do.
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
	// The last commit was checked against the log, and each commit names the one before.
	if len(commits) == 0 || commits[len(commits)-1].Tag != end.Tag {
		return nil, errBadPack
	}
	return commits, nil
}

var errBadPack = errors.New("it is not a run of commits")

// packAfter returns the pack with the next event after a mark, if there is a sound one and the
// events up to another mark are many or lie far apart.
func (l *Log) packAfter(ctx context.Context, key Key, after, until Mark) ([]*Commit, error) {
	const few, many, nearby = 8, PackEvents / 4, 8
	events := until.Seq - after.Seq
	if events <= few || events < many && until.StreamSeq < after.StreamSeq+events*nearby {
		return nil, nil
	}
	// A pack is checked against an old commit, which loads a block of the log.
	release, err := l.admitRead(ctx, after, until)
	if err != nil {
		return nil, err
	}
	defer release()
	commits, _ := l.LoadPack(ctx, key, after.Seq+1) // The log has what a pack lacks.
	return commits, nil
}

// from returns the commits that begin with the one which holds event seq, or none.
func from(commits []*Commit, seq uint64) []*Commit {
	first := slices.IndexFunc(commits, func(commit *Commit) bool { return commit.First <= seq && seq <= commit.Seq })
	if first < 0 {
		return nil
	}
	return commits[first:]
}
