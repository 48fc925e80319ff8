package eventlog

import (
	"context"
	"errors"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/stored"
)

// Nodes of the first release store packs among the snapshots. A pack has copies of the commits that begin in one
// segment of a board's events. This build reads packs only to check them and to erase them.
const (
	// packEvents is the number of events in a segment. A pack is named after the first seq of its segment.
	packEvents = 512
	// packBytes limits the total size of the commit bodies in a pack.
	packBytes = 512 << 10
	packKind  = "pack"
)

// PackSnapshot names the pack for the segment that holds event seq.
func PackSnapshot(seq uint64) SnapshotName { return numbered(packKind, seq-(seq-1)%packEvents) }

// LoadPack returns the commits, not yet decoded, of the pack for the segment that holds event seq.
func (l *Log) LoadPack(ctx context.Context, key Key, seq uint64) ([]*Commit, error) {
	return l.loadPack(ctx, key, seq, l.CommitAt)
}

func (l *Log) loadPack(ctx context.Context, key Key, seq uint64, commitAt commitFinder) ([]*Commit, error) {
	parts, end, err := l.loadSnapshot(ctx, key, PackSnapshot(seq), commitAt)
	if err != nil {
		return nil, err
	}
	if size, err := s2.DecodedLen(parts[0].GetPack()); err != nil || size > 2*packBytes {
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
		commits[i] = commit
	}
	// LoadSnapshot checked the last commit's tag against the log. Each commit holds the tag of the previous
	// one, so this check covers the whole pack.
	if len(commits) == 0 || commits[len(commits)-1].Tag != end.Tag {
		return nil, errBadPack
	}
	return commits, nil
}

var errBadPack = errors.New("it is not a run of commits")
