package eventlog

import (
	"context"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// scannedBoards limits the number of boards whose last commit a Scanner remembers.
const scannedBoards = 100_000

// Scanner reads the whole log in order. It is not safe for concurrent use.
type Scanner struct {
	log   *Log
	fetch func(ctx context.Context, after, count uint64) ([]*Commit, error)
	sound func(*Commit, Mark) error
	at    uint64
	last  *simplelru.LRU[Key, scanned]
	// seenAll is true while s.last has every board that was seen since the start of the log. A board that is
	// missing from s.last then has no earlier commit.
	seenAll bool
}

// scanned is a board's last good commit, and whether a bad one has followed it.
type scanned struct {
	Mark
	broken bool
}

// Scan returns a Scanner that starts after a stream sequence, and decodes each commit.
func (l *Log) Scan(afterStreamSeq uint64) *Scanner {
	last, _ := simplelru.NewLRU[Key, scanned](scannedBoards, nil) // It fails only on a size below 1.
	return &Scanner{log: l, fetch: l.fetchAll, sound: (*Commit).check, at: afterStreamSeq, last: last, seenAll: afterStreamSeq == 0}
}

// Skim is like Scan, but does not decode the commits. The caller decodes the ones that it needs.
func (l *Log) Skim(afterStreamSeq uint64) *Scanner {
	scanner := l.Scan(afterStreamSeq)
	scanner.sound = (*Commit).checkFollows
	return scanner
}

// Next returns the next batch of commits, at most about 1,000 commits or 4 MiB. It returns an empty batch once
// it has reached untilStreamSeq.
//
// A commit that is damaged, or does not follow its board's previous commit, has Err set. So do all later
// commits of that board, but other boards are not affected. Next skips only commits that were purged, or that
// NATS dropped as damaged. Use a Tally to detect dropped commits. After an error, use a new Scanner.
func (s *Scanner) Next(ctx context.Context, untilStreamSeq uint64) ([]*Commit, error) {
	if s.at >= untilStreamSeq {
		return nil, nil
	}
	commits, err := s.log.fetchAllUpTo(ctx, s.fetch, s.at, untilStreamSeq)
	if err != nil {
		return nil, err
	}
	for i, commit := range commits {
		if commit.StreamSeq > untilStreamSeq {
			s.at = untilStreamSeq
			return commits[:i], nil
		}
		if err := s.check(ctx, commit); err != nil {
			if i > 0 {
				return commits[:i], nil // The next call meets the same commit, and reports the error.
			}
			return nil, err
		}
		s.at = commit.StreamSeq
	}
	return commits, nil
}

// fetchAllUpTo fetches the next commits of a log that is known to reach a stream sequence.
func (l *Log) fetchAllUpTo(
	ctx context.Context, fetch func(ctx context.Context, after, count uint64) ([]*Commit, error), after, until uint64,
) ([]*Commit, error) {
	commits, err := fetch(ctx, after, min(until-after, fetchCommits))
	if err != nil || len(commits) > 0 {
		return commits, err
	}
	// The empty answer may have come from a stale leader, so check the end of the log and read again.
	if err := l.checkReaches(ctx, until); err != nil {
		return nil, err
	}
	return fetch(ctx, after, min(until-after, fetchCommits))
}

// checkReaches fails if the log ends before streamSeq, so that a scan does not mistake a short log for a complete read.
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

// check sets the Err of a commit that is damaged or does not follow. It fails only if the read was at fault.
func (s *Scanner) check(ctx context.Context, commit *Commit) error {
	last, known := s.last.Get(commit.Key)
	if !known && !s.seenAll {
		last.Mark = Mark{Seq: commit.First - 1, Tag: commit.Prev}
	}
	if !last.broken {
		if err := s.log.checkNotSkipped(ctx, commit, last.Mark); err != nil {
			return err
		}
	}
	last.broken = s.sound(commit, last.Mark) != nil
	if !last.broken {
		last.Mark = commit.Mark
	}
	if evicted := s.last.Add(commit.Key, last); evicted {
		s.seenAll = false
	}
	return nil
}
