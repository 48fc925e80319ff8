package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"slices"
	"time"
)

const (
	installBoardEvents = 250
	// installBoardCommits is one commit for a board's setup, and one for each later event.
	installBoardCommits = 1 + installBoardEvents - setupEvents
)

// install describes a history that is written through the API. Boards take turns, so each board's commits are spread
// over the whole log. After a board's setup, each event renames a card, and has its own request and commit.
type install struct {
	boards []string
	// events is the count for each board, including its setup.
	events int
}

func (s *stage) largeInstall() install { return s.installOf(2_000_000) }
func (s *stage) smallInstall() install { return s.installOf(200_000) }

func (s *stage) installOf(commits int) install {
	return install{boardIDs(s.size(commits/installBoardCommits + 1)), installBoardEvents}
}

// serverAfter starts a server on which an install has been written. The log also has the quiet board, whose events
// are spread evenly among the others.
func (s *stage) serverAfter(ctx context.Context, of install) (*server, error) {
	name := fmt.Sprintf("install-%d-boards-%d-events", len(of.boards), of.events)
	return s.fixture(ctx, name, func(ctx context.Context, ours *server) error {
		// To save time, the server gets more memory, and projects the events only after all are written.
		ours.flags, ours.env = []string{"--cache-mib", "2048"}, []string{"GOGC=400"}
		if err := ours.withoutMongo(ctx, func() error { return of.writeWithQuietBoard(ctx, ours) }); err != nil {
			return err
		}
		log.Printf("%s is written; projecting it", name)
		if err := s.mongo.Database(name).Drop(ctx); err != nil {
			return err
		}
		if err := ours.restart(ctx); err != nil {
			return err
		}
		ours.flags, ours.env = nil, nil
		return ours.restart(ctx)
	})
}

// withoutMongo restarts the server as in an outage of MongoDB, so that the projectors use no CPU. It calls write,
// waits for the board index, and stops the server.
func (s *server) withoutMongo(ctx context.Context, write func() error) error {
	silent, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer silent.Close()
	s.stop()
	flags := s.flags
	s.flags = slices.Concat(flags, []string{"--mongo", "mongodb://" + silent.Addr().String(), "--log-level", "error"})
	defer func() {
		s.stop()
		s.flags = flags
	}()
	if err := s.start(ctx); err != nil {
		return err
	}
	if err := write(); err != nil {
		return err
	}
	return s.awaitIndex(ctx)
}

func (i install) writeWithQuietBoard(ctx context.Context, on backend) error {
	if err := createBoards(ctx, on, []string{quietBoard}, firstCards); err != nil {
		return err
	}
	written := 0
	return i.write(ctx, on, func(round, rounds int) error {
		for ; written < round*quietEvents/rounds; written++ {
			if _, err := on.user(written).rename(ctx, quietBoard, written%firstCards); err != nil {
				return err
			}
		}
		return nil
	})
}

// write creates the boards, and then writes to each of them once in every round. Rounds count from 1. afterRound may
// be nil.
func (i install) write(ctx context.Context, on backend, afterRound func(round, rounds int) error) error {
	if err := createBoards(ctx, on, i.boards, firstCards); err != nil {
		return err
	}
	rounds, noted := i.events-setupEvents, time.Now()
	return onLines(ctx, on.host(), callers, func(lines []line) error {
		for round := 1; round <= rounds; round++ {
			seqs, err := renameOnEach(ctx, on, lines, i.boards)
			if err != nil {
				return err
			}
			if want := uint64(setupEvents + round); slices.Min(seqs) != want || slices.Max(seqs) != want {
				return fmt.Errorf("%w: not every board is at event %d", errOutOfOrder, want)
			}
			if time.Since(noted) > pause*pausesPerNote {
				log.Printf("written %d of %d rounds", round, rounds)
				noted = time.Now()
			}
			if afterRound == nil {
				continue
			}
			if err := afterRound(round, rounds); err != nil {
				return err
			}
		}
		return nil
	})
}

// renameOnEach renames a random card on each board, as a random user. It returns the seq of each board's event.
func renameOnEach(ctx context.Context, on backend, lines []line, boards []string) ([]uint64, error) {
	seqs := make([]uint64, len(boards))
	return seqs, shareJobs(ctx, len(lines), len(boards), func(_ context.Context, caller, n int) error {
		event, err := lines[caller].rename(on.user(rand.N(teamSize)).Token, boards[n], rand.N(firstCards))
		seqs[n] = event.GetSeq()
		return err
	})
}
