package main

import (
	"context"
	"fmt"
	"math/rand/v2"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

const (
	// The caches are small, so that the larger data sets fill them.
	cacheMiB, ringMiB = 128, 16
	resumedEvents     = 100
	// boardsInUse is how many boards get the timed writes and resumes.
	boardsInUse = 10
)

var (
	startUp    = measure{"start-up", "ms", true}
	firstWrite = measure{"first-write", "ms", true}
	resumeP50  = measure{"resume", "ms", true}
	memoryHeld = measure{"memory", "MiB", true}
	cachesSet  = measure{name: "caches", unit: "MiB"}
	socketsSet = measure{name: "open", unit: "sockets"}

	growthMeasures = []measure{startUp, firstWrite, writeP50, resumeP50, memoryHeld}
)

// holding is the data and the open sockets that a server holds. In the ten-times benchmarks, the baseline is
// boardlog itself, holding a tenth as much.
type holding struct {
	history
	sockets int
}

func tenTimesEvents(ctx context.Context, s *stage) (contest, error) {
	return s.compareSizes(ctx, holding{history: s.longBoard(1_000_000)}, holding{history: s.longBoard(100_000)})
}

func tenTimesCards(ctx context.Context, s *stage) (contest, error) {
	with := func(cards int) holding {
		return holding{history: history{boards: 1, cards: s.size(cards), events: s.size(200_000)}}
	}
	return s.compareSizes(ctx, with(100_000), with(10_000))
}

func tenTimesBoards(ctx context.Context, s *stage) (contest, error) {
	with := func(boards int) holding {
		return holding{history: history{boards: s.size(boards), cards: 30, events: 150}}
	}
	return s.compareSizes(ctx, with(10_000), with(1000))
}

// tenTimesConnections compares 20,000 connections with a tenth as many. It uses fewer if the open-file limit is
// too low.
func tenTimesConnections(ctx context.Context, s *stage) (contest, error) {
	boards, most := history{boards: s.size(100), cards: 30, events: 1000}, min(s.size(10*fanoutSubscribers), mostSockets())
	return s.compareSizes(ctx, holding{boards, most}, holding{boards, most / 10})
}

func (s *stage) compareSizes(ctx context.Context, large, small holding) (sides contest, err error) {
	if sides.ours, err = s.costsOf(ctx, large); err == nil {
		sides.baseline, err = s.costsOf(ctx, small)
	}
	return sides, err
}

func (s *stage) costsOf(ctx context.Context, held holding) (turn, error) {
	held.history = held.atLeastSetup()
	ours, err := s.serverWith(ctx, held.history)
	if err != nil {
		return nil, err
	}
	ours.stop()
	ours.flags = []string{"--cache-mib", fmt.Sprint(cacheMiB), "--ring-mib", fmt.Sprint(ringMiB)}
	return func(ctx context.Context) (figures, error) {
		defer func() { ours.stop() }()
		l := life{stage: s, ours: ours, held: held, measured: figures{cachesSet: cacheMiB + ringMiB, socketsSet: float64(held.sockets)}}
		return l.measured, l.run(ctx)
	}, nil
}

// life is one measured run of a server: start it, time writes and resumes, and then read every board.
type life struct {
	*stage
	ours     *server
	held     holding
	measured figures
}

func (l life) run(ctx context.Context) error {
	if err := l.timeMedian(startUp, 1, func(int) error { return l.ours.start(ctx) }); err != nil {
		return err
	}
	if err := l.timeMedian(firstWrite, l.inUse(), func(n int) error { return l.write(ctx, n) }); err != nil {
		return err
	}
	// The sockets watch a board that gets no writes, so the timed writes show only the cost of keeping the
	// sockets open.
	other, err := l.ours.addBoards(ctx, 1, firstCards)
	if err != nil {
		return err
	}
	watched := ourHub{l.ours, other}
	idle, err := gather(ctx, watched, l.held.sockets, 1)
	if err != nil {
		return err
	}
	defer idle.close()
	if _, err := l.timed(ctx, l.ours.process, func() error { return l.timeWritesAndResumes(ctx) }); err != nil {
		return err
	}
	if err := inParallel(ctx, 4, l.held.boards, func(ctx context.Context, n int) error {
		_, err := l.ours.user(n).api.Replay.GetBoard(ctx, &boardlogv1.GetBoardRequest{BoardId: historyBoard(n)})
		return err
	}); err != nil {
		return err
	}
	used, err := l.ours.usageAtRest(ctx)
	if err != nil {
		return err
	}
	l.measured[memoryHeld] = used.inUse / mib
	if err := idle.checkLive(ctx, watched, 1); err != nil {
		return err
	}
	return l.ours.settle(ctx)
}

func (l life) inUse() int { return min(l.held.boards, boardsInUse) }

func (l life) write(ctx context.Context, n int) error {
	_, err := l.ours.user(n).rename(ctx, historyBoard(n%l.inUse()), rand.N(l.held.cards))
	return err
}

// timeWritesAndResumes times writes, and then resumes. Each resume starts at a random point in the history, so
// that its events are read from the log and not from memory.
func (l life) timeWritesAndResumes(ctx context.Context) error {
	if err := l.timeMedian(writeP50, l.size(500), func(n int) error { return l.write(ctx, n) }); err != nil {
		return err
	}
	if err := l.ours.settle(ctx); err != nil {
		return err
	}
	missed := min(resumedEvents, l.held.events/2)
	return l.timeMedian(resumeP50, l.size(100), func(n int) error {
		received := sequence{uint64(1 + rand.N(l.held.events-missed))}
		request := &boardlogv1.ReplayRequest{BoardId: historyBoard(n % l.inUse()), After: fmt.Sprint(received.last), Limit: uint32(missed)}
		page, err := l.ours.user(n).api.Replay.Replay(ctx, request)
		if err == nil && len(page.GetEvents()) != missed {
			return fmt.Errorf("a resume gave %d of %d events", len(page.GetEvents()), missed)
		}
		for _, event := range page.GetEvents() {
			if err := received.accept(event.GetSeq()); err != nil {
				return err
			}
		}
		return err
	})
}

func (l life) timeMedian(what measure, count int, call func(n int) error) error {
	times, err := timeEach(count, call)
	if err == nil {
		l.measured[what] = percentile(times, 0.5)
	}
	return err
}
