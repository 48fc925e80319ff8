package eventlog

import (
	"context"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// scannedBoards bounds how many boards a Scanner remembers the last commit of.
const scannedBoards = 100_000

// Scanner reads the whole log in order. It is not safe for concurrent use.
type Scanner struct {
	fetch func(ctx context.Context, after, count uint64) ([]*Commit, error)
	sound func(*Commit, Mark) error
	at    uint64
	last  *simplelru.LRU[Key, Mark]
	// seenAll holds while a board that last doesn't have is known to have no earlier commit.
	seenAll bool
}

// Scan returns a Scanner that starts after a stream sequence, and decodes each commit.
func (l *Log) Scan(afterStreamSeq uint64) *Scanner {
	last, _ := simplelru.NewLRU[Key, Mark](scannedBoards, nil) // It fails only on a size below 1.
	return &Scanner{fetch: l.fetchAll, sound: (*Commit).check, at: afterStreamSeq, last: last, seenAll: afterStreamSeq == 0}
}

// Skim is Scan for a caller who decodes only the commits that it needs.
func (l *Log) Skim(afterStreamSeq uint64) *Scanner {
	scanner := l.Scan(afterStreamSeq)
	scanner.sound = (*Commit).checkFollows
	return scanner
}

// Next returns a batch of commits, about 1,000 or 4 MiB at most, and none once it has
// passed untilStreamSeq. A commit that is damaged or doesn't follow its board's last has Err set,
// as have all of that board's after it. Other boards go on.
func (s *Scanner) Next(ctx context.Context, untilStreamSeq uint64) ([]*Commit, error) {
	if s.at >= untilStreamSeq {
		return nil, nil
	}
	commits, err := s.fetch(ctx, s.at, min(untilStreamSeq-s.at, fetchCommits))
	if err != nil {
		return nil, err
	}
	for i, commit := range commits {
		if commit.StreamSeq > untilStreamSeq {
			s.at = untilStreamSeq
			return commits[:i], nil
		}
		s.at = commit.StreamSeq
		s.check(commit)
	}
	return commits, nil
}

// fetchAll names no subject but ">", which spares NATS from matching each message.
func (l *Log) fetchAll(ctx context.Context, after, count uint64) ([]*Commit, error) {
	return l.fetch(ctx, ">", after, count, logFetchBytes)
}

func (s *Scanner) check(commit *Commit) {
	last, known := s.last.Get(commit.Key)
	if !known && !s.seenAll {
		last = Mark{Seq: commit.First - 1, Tag: commit.Prev}
	}
	if s.sound(commit, last) == nil {
		last = commit.Mark
	}
	if evicted := s.last.Add(commit.Key, last); evicted {
		s.seenAll = false
	}
}
