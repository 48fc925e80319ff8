package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

var (
	openP50    = measure{"time", "ms", true}
	openFirst  = measure{"first", "ms", true}
	openP99    = measure{"p99", "ms", true}
	refillRate = measure{name: "rate", unit: "commits/s"}
	refillTime = measure{"time", "s", true}
	cacheSize  = measure{name: "cache", unit: "MiB"}
	cacheUsed  = measure{name: "cached", unit: "MiB"}
)

// split returns the boards that cold-open reads, and the rest, which cold-writes writes to. They are kept apart so
// that the boards which are read keep their length in a fixture that is used again.
func (i install) split() (read, written []string) {
	count := min(100, len(i.boards)/4)
	return i.boards[:max(count, 1)], i.boards[max(count, 1):]
}

// compareInstalls measures the large install against the small one. Only the server being measured is running.
func (s *stage) compareInstalls(
	ctx context.Context,
	measureOne func(context.Context, *server, install) (figures, error),
) (sides contest, err error) {
	turnOf := func(of install) (turn, error) {
		ours, err := s.serverAfter(ctx, of)
		if err != nil {
			return nil, err
		}
		ours.stop()
		return func(ctx context.Context) (figures, error) {
			defer func() { ours.stop() }()
			return measureOne(ctx, ours, of)
		}, nil
	}
	if sides.ours, err = turnOf(s.largeInstall()); err == nil {
		sides.baseline, err = turnOf(s.smallInstall())
	}
	return sides, err
}

func coldOpen(ctx context.Context, s *stage) (contest, error) {
	return s.compareInstalls(ctx, s.openBoards)
}

// openBoards starts the server, and at once times the first GetBoard of some boards, one after another.
func (s *stage) openBoards(ctx context.Context, ours *server, of install) (figures, error) {
	start := time.Now()
	if err := ours.start(ctx); err != nil {
		return nil, err
	}
	measured := figures{startUp: milliseconds(time.Since(start))}
	boards, _ := of.split()
	var times []time.Duration
	if _, err := s.timed(ctx, ours.process, func() (err error) {
		times, err = timeEach(len(boards), func(n int) error { return ours.user(n).open(ctx, boards[n], of.events) })
		return err
	}); err != nil {
		return nil, err
	}
	measured[openFirst] = milliseconds(times[0])
	measured[openP50], measured[openP99] = percentile(times, 0.5), percentile(times, 0.99)
	return measured, ours.notePeakResident(measured)
}

// open reads a board of an install, and checks that it is whole.
func (u *user) open(ctx context.Context, boardID string, events int) error {
	board, err := u.api.Replay.GetBoard(ctx, &boardlogv1.GetBoardRequest{BoardId: boardID})
	if err != nil {
		return err
	}
	cursor, err := api.ParseCursor(board.GetCursor())
	if records := len(board.GetRecords()); err == nil && (cursor.Seq != uint64(events) || records < setupEvents) {
		return fmt.Errorf("board %s has %d records at event %d of %d", boardID, records, cursor.Seq, events)
	}
	return err
}

func indexRefill(ctx context.Context, s *stage) (contest, error) {
	return s.compareInstalls(ctx, s.refillIndex)
}

// refillIndex deletes the board index, and times how long a started server takes to fill it again.
func (s *stage) refillIndex(ctx context.Context, ours *server, of install) (figures, error) {
	if err := os.RemoveAll(ours.indexDir()); err != nil {
		return nil, err
	}
	if err := ours.start(ctx); err != nil {
		return nil, err
	}
	took, err := s.timed(ctx, ours.process, func() error { return ours.awaitIndex(ctx) })
	if err != nil {
		return nil, err
	}
	measured := figures{refillRate: perSecond(len(of.boards)*installBoardCommits, took), refillTime: took.Seconds()}
	if err := ours.notePeakResident(measured); err != nil {
		return nil, err
	}
	return measured, ours.user(0).open(ctx, of.boards[0], of.events)
}

func coldWrites(ctx context.Context, s *stage) (contest, error) {
	large := s.largeInstall()
	ours, err := s.serverAfter(ctx, large)
	if err != nil {
		return contest{}, err
	}
	_, boards := large.split()
	sample := boards[:min(len(boards), 200)]
	if err := ours.load(ctx, sample); err != nil {
		return contest{}, err
	}
	sampleMiB, err := ours.cachedMiB(ctx)
	if err != nil {
		return contest{}, err
	}
	allMiB := sampleMiB * float64(len(boards)) / float64(len(sample))
	// Each side starts with a full cache. The baseline's has room to spare, because the writes make the boards grow.
	return contest{
		ours:     s.writeWithCache(ours, boards, boards[:len(boards)/10+1], max(math.Floor(allMiB/10), 1)),
		baseline: s.writeWithCache(ours, boards, boards, math.Ceil(2*allMiB)),
	}, nil
}

// load brings boards into the cache, by writing to each.
func (s *server) load(ctx context.Context, boards []string) error {
	if err := onLines(ctx, s.process, teamSize, func(lines []line) error {
		_, err := renameOnEach(ctx, s, lines, boards)
		return err
	}); err != nil {
		return err
	}
	return s.settle(ctx)
}

func (s *server) cachedMiB(ctx context.Context) (float64, error) {
	metrics, err := s.metrics(ctx)
	cached := metrics["boardlog_cache_bytes"]
	if err == nil && cached == 0 {
		return 0, fmt.Errorf("%s/metrics doesn't say what the cache holds", s.URL)
	}
	return cached / mib, err
}

// writeWithCache returns a turn that restarts the server with a cache of some size, loads the boards of first, and
// then times writes at random over boards.
func (s *stage) writeWithCache(ours *server, boards, first []string, sizeMiB float64) turn {
	return func(ctx context.Context) (figures, error) {
		ours.flags = []string{"--cache-mib", fmt.Sprint(int(sizeMiB))}
		if err := ours.restart(ctx); err != nil {
			return nil, err
		}
		if err := ours.load(ctx, first); err != nil {
			return nil, err
		}
		measured, err := s.writers(ours, boards, firstCards).rateAndCost(ctx, 10*time.Second)
		if err != nil {
			return nil, err
		}
		measured[cacheSize] = sizeMiB
		if measured[cacheUsed], err = ours.cachedMiB(ctx); err != nil {
			return nil, err
		}
		return measured, ours.notePeakResident(measured)
	}
}
