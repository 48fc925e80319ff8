package main

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/stored"
)

const (
	logStream          = "BOARDLOG"
	boardSubjectPrefix = "boardlog.log.board."

	quietBoard  = "quiet"
	quietEvents = 200
)

var (
	eventRate   = measure{name: "rate", unit: "events/s"}
	decodedRate = measure{name: "rate-decoding-too", unit: "events/s"}
	catchUpTime = measure{"time", "ms", true}
)

// absence describes the events of one board that a client has missed. boardlog and the baseline read them from
// the same files, so only one of the two may have the log open at a time.
type absence struct {
	*stage
	ours    *server
	boardID string
	after   api.Cursor
	missed  int
}

// absenceSinceSetup returns the absence of a client that has seen only a board's setup events.
func (s *stage) absenceSinceSetup(ctx context.Context, ours *server, boardID string, missed int) (absence, error) {
	after, err := ours.cursorAt(ctx, boardID, setupEvents)
	return absence{s, ours, boardID, after, missed}, err
}

func catchUp(ctx context.Context, s *stage) (contest, error) {
	h := history{boards: 1, cards: s.size(1000), events: setupEvents + s.size(100_000)}.atLeastSetup()
	ours, err := s.serverWith(ctx, h)
	if err != nil {
		return contest{}, err
	}
	away, err := s.absenceSinceSetup(ctx, ours, historyBoard(0), h.events-setupEvents)
	return contest{away.ourRate, away.bareRate}, err
}

// ourRate reads the events twice, and times only the second read. This models a board that is in use, so the
// server's caches are warm, and only this client was away.
func (a absence) ourRate(ctx context.Context) (figures, error) {
	if err := a.ours.restart(ctx); err != nil {
		return nil, err
	}
	if err := a.readOurs(ctx); err != nil {
		return nil, err
	}
	took, err := a.timed(ctx, a.ours.process, func() error { return a.readOurs(ctx) })
	return figures{eventRate: perSecond(a.missed, took)}, err
}

func (a absence) bareRate(ctx context.Context) (figures, error) {
	times, err := a.readBare(ctx, seqsInCommit.each, seqsInCommit.each, decodeCommit)
	if err != nil {
		return nil, err
	}
	return figures{eventRate: perSecond(a.missed, times[1]), decodedRate: perSecond(a.missed, times[2])}, nil
}

func catchUpQuiet(ctx context.Context, s *stage) (contest, error) {
	ours, err := s.serverAfter(ctx, s.largeInstall())
	if err != nil {
		return contest{}, err
	}
	away, err := s.absenceSinceSetup(ctx, ours, quietBoard, quietEvents)
	return contest{away.ourColdTime, away.bareColdTime}, err
}

// catchUpQuietBatched has the other boards' events in a few large commits, which JetStream skips quickly.
func catchUpQuietBatched(ctx context.Context, s *stage) (contest, error) {
	between := s.size(2_000_000 / quietEvents)
	ours, err := s.fixture(ctx, fmt.Sprint("quiet-among-", between*quietEvents), func(ctx context.Context, ours *server) error {
		return ours.writeAroundQuietBoard(ctx, between)
	})
	if err != nil {
		return contest{}, err
	}
	away, err := s.absenceSinceSetup(ctx, ours, quietBoard, quietEvents)
	return contest{away.ourColdTime, away.bareColdTime}, err
}

// writeAroundQuietBoard writes to one quiet board, with many events on other boards between its writes. The other
// boards' events are sent in large requests.
func (s *server) writeAroundQuietBoard(ctx context.Context, between int) error {
	const perRequest = 250
	requests := (between + perRequest - 1) / perRequest
	busy, err := s.addBoards(ctx, requests, firstCards)
	if err != nil {
		return err
	}
	if _, err := s.user(0).api.Board.Submit(ctx, &boardlogv1.SubmitRequest{BoardId: quietBoard, Commands: setupCommands()}); err != nil {
		return err
	}
	for round := range quietEvents {
		if err := inParallel(ctx, 4, requests, func(ctx context.Context, n int) error {
			commands := make([]*boardlogv1.Command, min(perRequest, between-n*perRequest))
			for i := range commands {
				commands[i] = renameCard(i % firstCards)
			}
			_, err := s.user(n).api.Board.Submit(ctx, &boardlogv1.SubmitRequest{BoardId: busy[n], Commands: commands})
			return err
		}); err != nil {
			return err
		}
		if _, err := s.user(round).rename(ctx, quietBoard, round%firstCards); err != nil {
			return err
		}
	}
	return nil
}

func (a absence) ourColdTime(ctx context.Context) (figures, error) {
	if err := a.ours.restart(ctx); err != nil {
		return nil, err
	}
	took, err := a.timed(ctx, a.ours.process, func() error { return a.readOurs(ctx) })
	return figures{catchUpTime: milliseconds(took)}, err
}

func (a absence) bareColdTime(ctx context.Context) (figures, error) {
	times, err := a.readBare(ctx, seqsInCommit.each)
	if err != nil {
		return nil, err
	}
	return figures{catchUpTime: milliseconds(times[0])}, nil
}

func (a absence) end() uint64 { return a.after.Seq + uint64(a.missed) }

// readOurs catches up through the Go client.
func (a absence) readOurs(ctx context.Context) error {
	received := sequence{a.after.Seq}
	for event, err := range a.ours.user(1).api.Events(ctx, a.boardID, a.after.String()) {
		if err == nil {
			err = received.accept(event.GetSeq())
		}
		if err != nil {
			return err
		}
		if received.last == a.end() {
			break
		}
	}
	return nil
}

// readBare stops the server and opens its log directly. It reads the board once with each of passes, and
// returns how long each read took.
func (a absence) readBare(ctx context.Context, passes ...numberReader) ([]time.Duration, error) {
	a.ours.stop()
	conn, err := openJetStream(a.ours.logDir())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return timeEach(len(passes), func(n int) error { return a.consume(ctx, conn.JetStream, passes[n]) })
}

// consume reads the board's subject, and checks the order of its events.
func (a absence) consume(ctx context.Context, js jetstream.JetStream, seqsIn numberReader) error {
	var received sequence
	return consumeLog(ctx, js, []string{boardSubjectPrefix + a.boardID}, func(message jetstream.Msg) (bool, error) {
		err := seqsIn(message.Data(), received.accept)
		return received.last == a.end(), err
	})
}

// decodeCommit reads whole events, as the Go client does.
func decodeCommit(message []byte, visit func(uint64) error) error {
	commit := new(stored.Commit)
	if err := proto.Unmarshal(message, commit); err != nil {
		return err
	}
	for _, event := range commit.GetEvents() {
		if err := visit(event.GetSeq()); err != nil {
			return err
		}
	}
	return nil
}
