package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	mongooptions "go.mongodb.org/mongo-driver/v2/mongo/options"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

const cardsProjection = "cards"

// busyYear returns a history of 1,000,000 events on 1,000 boards, with ten events per card.
func (s *stage) busyYear() history {
	return history{boards: s.size(1000), cards: 100, events: 1000, comments: true, snapshots: true}
}

func rebuild(ctx context.Context, s *stage) (contest, error) {
	year := s.busyYear()
	ours, err := s.serverWith(ctx, year)
	if err != nil {
		return contest{}, err
	}
	var sample []cardUpdate
	for event, err := range ours.wholeLog(ctx) {
		if err != nil {
			return contest{}, err
		}
		if event.GetCard() != nil {
			sample = append(sample, updateFor(event))
		}
		if len(sample) == s.size(20_000) {
			break
		}
	}
	return contest{
		ours:     func(ctx context.Context) (figures, error) { return s.rebuildCards(ctx, ours, year) },
		baseline: func(ctx context.Context) (figures, error) { return updateOneByOne(ctx, s.scratchDatabase(ctx), sample) },
	}, nil
}

// rebuildCards times a rebuild of the cards projection. It restarts the server first, so that no board is cached.
func (s *stage) rebuildCards(ctx context.Context, ours *server, of history) (figures, error) {
	if err := ours.restart(ctx); err != nil {
		return nil, err
	}
	var last *boardlogv1.RebuildResponse
	took, err := s.timed(ctx, ours.process, func() error {
		progress, err := ours.operator.Admin.Rebuild(ctx, &boardlogv1.RebuildRequest{Projection: cardsProjection})
		if err != nil {
			return err
		}
		last, err = finalReport(progress)
		return err
	})
	if err != nil {
		return nil, err
	}
	cards, err := s.mongo.Database(ours.database).Collection(cardsProjection).CountDocuments(ctx, bson.D{})
	if err != nil {
		return nil, err
	}
	events := of.boards * of.events
	if int(cards) != of.boards*of.cards || int(last.GetEvents()) < events || len(last.GetParked()) > 0 {
		return nil, fmt.Errorf("the rebuild made %d of %d cards, and ended with %v", cards, of.boards*of.cards, last)
	}
	return figures{eventRate: perSecond(events, took)}, ours.settle(ctx)
}

// finalReport reads a job's reports until the job is done, and closes their stream.
func finalReport[Report interface{ GetDone() bool }](progress interface {
	Receive() (Report, error)
	Close() error
},
) (last Report, err error) {
	defer progress.Close()
	for err == nil && !last.GetDone() {
		last, err = progress.Receive()
	}
	return last, err
}

// loggedEvent is an event with its board.
type loggedEvent struct {
	*boardlogv1.Event
	boardID string
}

// wholeLog yields the events of every board, in the log's order.
func (s *server) wholeLog(ctx context.Context) iter.Seq2[loggedEvent, error] {
	return func(yield func(loggedEvent, error) bool) {
		stream, err := s.operator.Replay.ReplayLog(ctx, &boardlogv1.ReplayLogRequest{})
		if err != nil {
			yield(loggedEvent{}, err)
			return
		}
		defer stream.Close()
		for {
			commit, err := stream.Receive()
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(loggedEvent{}, err)
				}
				return
			}
			for _, event := range commit.GetEvents() {
				if commit.GetBoardId() != "" && !yield(loggedEvent{event, commit.GetBoardId()}, nil) {
					return
				}
			}
		}
	}
}

// cardUpdate is the smallest MongoDB update that a projector could make for one event.
type cardUpdate struct {
	id     string
	change bson.M
}

func updateFor(event loggedEvent) cardUpdate {
	card := event.GetCard()
	change := bson.M{"$set": bson.M{"title": card.GetTitle(), "listId": card.GetListId(), "seq": int64(event.GetSeq())}}
	if comment := event.GetChanges()[0].GetAfter().GetComment(); comment != nil {
		change["$push"] = bson.M{"comments": comment.GetText()}
	}
	return cardUpdate{event.boardID + "/" + card.GetId(), change}
}

// updateOneByOne is the baseline for a rebuild: one MongoDB update per event. It reads no log, maintains only
// the id index, and doesn't wait for the disk.
func updateOneByOne(ctx context.Context, database *mongo.Database, updates []cardUpdate) (figures, error) {
	cards, upsert, start := database.Collection(cardsProjection), mongooptions.UpdateOne().SetUpsert(true), time.Now()
	for _, update := range updates {
		if _, err := cards.UpdateByID(ctx, update.id, update.change, upsert); err != nil {
			return nil, err
		}
	}
	return figures{eventRate: perSecond(len(updates), time.Since(start))}, nil
}
