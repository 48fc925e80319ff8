package eventlog

import (
	"context"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/system/spool"
)

// sortedSource reads one board from a Sorted.
type sortedSource struct {
	sorted *Sorted
	key    Key
	reader *spool.Reader
}

func (s *sortedSource) head(ctx context.Context, streamSeq uint64) (*Commit, error) {
	s.sorted.mu.Lock()
	behind := s.sorted.through < streamSeq
	s.sorted.mu.Unlock()
	if behind {
		if err := s.sorted.catchUp(ctx, ctx.Err); err != nil {
			return nil, err
		}
	}
	board := s.sorted.board(s.key)
	if board.commits == 0 {
		return nil, nil
	}
	head := parse(s.key, board.lastStreamSeq, board.lastHeader, nil)
	return head, head.Err
}

func (s *sortedSource) checkHead(context.Context, uint64) error { return nil }

func (s *sortedSource) fetch(ctx context.Context, _ Key, after, _ Mark) ([]*Commit, error) {
	records, err := s.reader.After(after.StreamSeq)
	if err != nil {
		return nil, refusal.New(refusal.Unavailable, "the temporary copy of the log cannot be read").WithCause(err)
	}
	commits := make([]*Commit, len(records))
	for i, record := range records {
		commits[i] = parse(s.key, record.Number, record.Header, record.Body)
	}
	return commits, ctx.Err()
}

func (s *sortedSource) from(ctx context.Context, streamSeq uint64) (*Commit, error) {
	if _, err := s.head(ctx, streamSeq); err != nil {
		return nil, err
	}
	commits, err := s.fetch(ctx, s.key, Mark{StreamSeq: streamSeq - 1}, Mark{})
	if len(commits) == 0 {
		return nil, err
	}
	return commits[0], err
}

func (s *sortedSource) mayHaveRedactions() bool { return s.sorted.board(s.key).redacted }

func (s *sortedSource) mayHaveSeveralCommits() bool { return s.sorted.board(s.key).commits > 1 }
