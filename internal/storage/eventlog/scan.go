package eventlog

import (
	"context"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// scannedBoards bounds how many boards a Scanner remembers the last commit of.
const scannedBoards = 100_000

// Scanner reads the whole log in order. It is not safe for concurrent use.
type Scanner struct {
	log   *Log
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
	return &Scanner{log: l, fetch: l.fetchAll, sound: (*Commit).check, at: afterStreamSeq, last: last, seenAll: afterStreamSeq == 0}
}

// Skim is Scan for a caller who decodes only the commits that it needs.
func (l *Log) Skim(afterStreamSeq uint64) *Scanner {
	scanner := l.Scan(afterStreamSeq)
	scanner.sound = (*Commit).checkFollows
	return scanner
}

// Next returns a batch of commits, about 1,000 or 4 MiB at most, and none once it has
// passed untilStreamSeq. A commit that is damaged or doesn't follow its board's last has Err set,
// as have all of that board's after it. Other boards go on. It leaves out no commit but one
// that is purged or that NATS has dropped as damaged; a Tally finds those.
func (s *Scanner) Next(ctx context.Context, untilStreamSeq uint64) ([]*Commit, error) {
	if s.at >= untilStreamSeq {
		return nil, nil
	}
	commits, err := s.fetch(ctx, s.at, min(untilStreamSeq-s.at, fetchCommits))
	if err == nil && len(commits) == 0 {
		// The answer may have come from a leader that has since been replaced.
		if err = s.log.checkReaches(ctx, untilStreamSeq); err == nil {
			commits, err = s.fetch(ctx, s.at, min(untilStreamSeq-s.at, fetchCommits))
		}
	}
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

// checkReaches keeps a log that is shorter than a scan expects from passing for one that was read.
func (l *Log) checkReaches(ctx context.Context, streamSeq uint64) error {
	end, err := l.endAfter(ctx, streamSeq)
	if err == nil && end < streamSeq {
		return refusal.New(refusal.Unavailable, "the log ends at %d, before the commits that were to be read; try again", end)
	}
	return err
}

func (l *Log) fetchAll(ctx context.Context, after, count uint64) ([]*Commit, error) {
	return l.fetch(ctx, everyKey, after, count, logFetchBytes)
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
