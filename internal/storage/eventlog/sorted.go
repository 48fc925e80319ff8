package eventlog

import (
	"context"
	"os"
	"sync"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/system/spool"
)

// Sorted is a private copy of the log, grouped by board, for a job that reads every board and must not trust the
// board index. It is filled by one sequential scan. It is safe for concurrent use.
type Sorted struct {
	log   *Log
	logID string
	spool *spool.Spool
	// counted holds NATS's count of each board's commits, from before the scan.
	counted map[Key]uint64

	mu      sync.Mutex
	scanner *Scanner
	// through is the stream sequence up to which the log has been copied.
	through uint64
	boards  map[Key]*sortedBoard
}

// sortedBoard describes the commits of one board that have been copied.
type sortedBoard struct {
	commits, bytes uint64
	// lastHeader and lastStreamSeq are those of the last commit.
	lastHeader       string
	lastStreamSeq    uint64
	redacted, broken bool
}

// Sort copies the log, and calls progress after each batch. A copy of more than bufferBytes goes in a file beside the
// board index, or else in the system's temporary directory. If that cannot be written, the error wraps spool.ErrDisk.
// The caller must call Close.
func (l *Log) Sort(ctx context.Context, bufferBytes int, progress func() error) (*Sorted, error) {
	counted, err := l.counts(ctx)
	if err != nil {
		return nil, err
	}
	s := &Sorted{
		log: l, logID: l.ID(), spool: spool.New(l.scratchDir(), bufferBytes), counted: counted,
		scanner: l.Skim(0), boards: map[Key]*sortedBoard{},
	}
	if err := s.catchUp(ctx, progress); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (l *Log) scratchDir() string {
	if x := l.index.indexer.Load(); x != nil && x.dir != "" {
		if info, err := os.Stat(x.dir); err == nil && info.IsDir() {
			return x.dir
		}
	}
	return os.TempDir()
}

// Close discards the copy.
func (s *Sorted) Close() { s.spool.Close() }

// catchUp copies the commits up to the present end of the log.
func (s *Sorted) catchUp(ctx context.Context, progress func() error) error {
	s.mu.Lock()
	copied := s.through
	s.mu.Unlock()
	end, err := s.log.endAfter(ctx, copied)
	if err != nil {
		return err
	}
	if end < copied || s.log.ID() != s.logID {
		return refusal.New(refusal.Unavailable, "the log was replaced or shortened while it was read; try again")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.through < end {
		commits, err := s.scanner.Next(ctx, end)
		if err != nil {
			return err
		}
		if len(commits) == 0 {
			s.through = end
		}
		for _, commit := range commits {
			if err := s.add(commit); err != nil {
				return err
			}
		}
		if err := progress(); err != nil {
			return err
		}
	}
	return nil
}

// add copies a commit even if it is damaged, so that a reader of the copy finds the same break as in the log.
func (s *Sorted) add(commit *Commit) error {
	board := s.boards[commit.Key]
	if board == nil {
		board = new(sortedBoard)
		s.boards[commit.Key] = board
	}
	*board = sortedBoard{
		commits: board.commits + 1, bytes: board.bytes + commit.storedBytes(),
		lastHeader: commit.header, lastStreamSeq: commit.StreamSeq,
		redacted: board.redacted || len(commit.Redactions()) > 0, broken: board.broken || commit.Err != nil,
	}
	record := spool.Record{Number: commit.StreamSeq, Header: commit.header, Body: commit.body}
	return s.spool.Add(string(commit.Key), record)
}

func (s *Sorted) board(key Key) sortedBoard {
	s.mu.Lock()
	defer s.mu.Unlock()
	if board := s.boards[key]; board != nil {
		return *board
	}
	return sortedBoard{}
}

// Bytes returns the size of a board's commits in the copy.
func (s *Sorted) Bytes(key Key) uint64 { return s.board(key).bytes }

// CheckHeads is like Log.CheckHeads, but asks NATS only about the boards whose high-water mark is past the copy.
func (s *Sorted) CheckHeads(ctx context.Context, take func(Key, error) error) error {
	return s.log.checkHeads(ctx, func(key Key) uint64 { return s.board(key).lastStreamSeq }, take)
}

// History returns a reader of one board. If the scan found fewer commits than NATS counts, and no break, it reads from
// JetStream, which can say what is wrong. Otherwise it reads the copy, and does not check the high-water mark: use
// CheckHeads for that.
func (s *Sorted) History(key Key) *History {
	history := s.log.History(key)
	if board := s.board(key); board.broken || board.commits >= max(s.counted[key], 1) {
		history.source = &sortedSource{sorted: s, key: key, reader: s.spool.Reader(string(key))}
	}
	return history
}
