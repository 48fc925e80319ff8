package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"golang.org/x/sync/errgroup"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
)

// The events of a generated history are spread evenly over this year.
var (
	yearStart = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)
	yearEnd   = yearStart.AddDate(1, 0, 0)
)

// history describes a generated year of work by the team. Events go to the boards in turn. After a board's
// setup, each event has its own request and commit, which is the most expensive layout to read.
type history struct {
	boards int
	// cards and events are counts per board, including its setup. Cards are created evenly over the year.
	cards, events int
	// comments adds comments, so that a board's state grows with its history. Otherwise only new cards make it grow.
	comments bool
	// snapshots also stores the snapshots that a node would have stored while writing this history.
	snapshots bool
}

func historyBoard(n int) string { return fmt.Sprint("board-", n) }

// atLeastSetup raises the counts of a scaled-down history, so that they still cover a board's setup and cards.
func (h history) atLeastSetup() history {
	h.cards = max(h.cards, firstCards)
	h.events = max(h.events, setupEvents+h.cards)
	return h
}

// serverWith starts a server whose log holds a history.
func (s *stage) serverWith(ctx context.Context, h history) (*server, error) {
	name := fmt.Sprintf("%d-boards-%d-cards-%d-events", h.boards, h.cards, h.events)
	if h.comments {
		name += "-comments"
	}
	if h.snapshots {
		name += "-snapshots"
	}
	return s.fixture(ctx, name, func(ctx context.Context, ours *server) error {
		ours.stop()
		// Drop the database, because rebuilding the documents is quicker than applying a year of edits to them.
		if err := errors.Join(h.write(ctx, ours.logDir(), ours.users), s.mongo.Database(name).Drop(ctx)); err != nil {
			return err
		}
		return ours.start(ctx)
	})
}

// write generates the events with the real domain model, and appends them in large batches without flushing.
func (h history) write(ctx context.Context, dir string, users []*user) error {
	nats, err := natsserver.NewServer(&natsserver.Options{
		Host: "127.0.0.1", Port: natsserver.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: dir, MaxPayload: 2 * natsconn.MinPayload,
	})
	if err != nil {
		return err
	}
	nats.Start()
	defer nats.Shutdown()
	if !nats.ReadyForConnections(time.Minute) {
		return errors.New("NATS did not start for the fixture")
	}
	conn, err := natsconn.Open(natsconn.Config{URL: nats.ClientURL(), Logger: slog.Default()})
	if err != nil {
		return err
	}
	defer conn.Close()
	log, err := eventlog.Open(ctx, conn, slog.Default())
	if err != nil {
		return err
	}
	batches := make(chan []request, 2)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(batches)
		return h.decide(ctx, users, batches)
	})
	boards := boardcache.New(log, boardcache.Config{Bytes: 4 << 30, Logger: slog.Default()})
	appending, appended := context.WithCancel(ctx)
	group.Go(func() error {
		defer appended()
		return h.appendAll(ctx, log, boards, batches)
	})
	boards.Run(appending)
	return group.Wait()
}

// request holds the events that one request produced on a board, and the board's state after them.
type request struct {
	key    eventlog.Key
	events []*boardlogv1.Event
	after  *board.State
}

func (h history) decide(ctx context.Context, users []*user, batches chan<- []request) error {
	team, err := board.DecideWorkspace(
		board.Empty(),
		board.Request{Target: workspaceID, Caller: board.Caller{ID: users[0].ID}},
		teamCommands(users),
	)
	if err != nil {
		return err
	}
	workspaces := map[string]*board.State{workspaceID: team.State}
	states, random := slices.Repeat([]*board.State{board.Empty()}, h.boards), rand.New(rand.NewPCG(1, 1))
	total := h.boards * (1 + h.events - setupEvents)
	var batch []request
	for n := range total {
		boardID, state := historyBoard(n%h.boards), states[n%h.boards]
		decision, err := board.Decide(state, board.Request{
			ID: ids.New(), Target: boardID, NewID: ids.New,
			Caller: board.Caller{ID: users[random.IntN(len(users))].ID, Workspaces: workspaces},
			Now:    yearStart.Add(yearEnd.Sub(yearStart) / time.Duration(total) * time.Duration(n)),
		}, h.next(state, random))
		if err != nil {
			return err
		}
		if want := setupEvents + n/h.boards; decision.State.Seq() != uint64(want) {
			return fmt.Errorf("the fixture's board %s is at event %d, not %d", boardID, decision.State.Seq(), want)
		}
		states[n%h.boards] = decision.State
		batch = append(batch, request{eventlog.Board(boardID), decision.Events, decision.State})
		if len(batch) < eventlog.MaxBatch && n < total-1 {
			continue
		}
		select {
		case batches <- batch:
			batch = nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// next returns the commands of a board's next request: the setup, a new card if it is time for one, or else an
// edit of a random card.
func (h history) next(state *board.State, random *rand.Rand) []*boardlogv1.Command {
	if state.Seq() == 0 {
		return setupCommands()
	}
	edits := int(state.Seq()) - setupEvents
	cardsAfter := func(edits int) int { return firstCards + edits*(h.cards-firstCards)/(h.events-setupEvents) }
	cards := cardsAfter(edits)
	card := random.IntN(cards)
	command := new(boardlogv1.Command)
	switch draw := random.IntN(10); {
	case cardsAfter(edits+1) > cards:
		command = createCard(cards)
	case draw < 4:
		list := random.IntN(boardLists)
		if listID(list) == state.Get(api.CardKey(cardID(card))).GetCard().GetListId() {
			list++
		}
		command.Kind = &boardlogv1.Command_MoveCard{MoveCard: &boardlogv1.MoveCard{CardId: cardID(card), ListId: listID(list)}}
	case draw < 6 && h.comments:
		command.Kind = &boardlogv1.Command_AddComment{
			AddComment: &boardlogv1.AddComment{CardId: cardID(card), Text: "Done, but for one thing. " + newTitle()},
		}
	default:
		command = renameCard(card)
	}
	return []*boardlogv1.Command{command}
}

func (h history) appendAll(ctx context.Context, log *eventlog.Log, boards *boardcache.Cache, batches <-chan []request) error {
	heads := map[eventlog.Key]eventlog.Mark{}
	for batch := range batches {
		commits := make([]*eventlog.Commit, len(batch))
		for i, r := range batch {
			digest := sha256.Sum256([]byte(r.events[0].GetRequestId()))
			commit, err := eventlog.NewCommit(
				r.key,
				heads[r.key],
				r.events,
				[]*stored.Receipt{{FirstSeq: r.events[0].GetSeq(), Digest: digest[:16]}},
			)
			if err != nil {
				return err
			}
			commits[i], heads[r.key] = commit, commit.Mark
		}
		if err := log.Append(ctx, commits...); err != nil {
			return err
		}
		for i, commit := range commits {
			heads[commit.Key] = commit.Mark // The mark has its stream sequence only after Append.
			if !h.snapshots {
				continue
			}
			boards.Appended(commit, batch[i].after)
			if _, err := boards.Cached(ctx, commit.Key); err != nil {
				return err
			}
		}
	}
	return nil
}
