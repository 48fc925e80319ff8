package projections_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/eventlog"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/cards"
	"github.com/boardlog/boardlog/projections/store"
)

const benchBoards, benchCardsPerBoard, benchEvents = 100, 100, 100_000

// BenchmarkRebuild rebuilds the cards projection with and without the boards in memory, and compares
// that with the least that a projector can do if it makes one update for each event.
func BenchmarkRebuild(b *testing.B) {
	env := testenv.Log(b)
	writeEdits(b, env.Log)
	uri, database := testenv.Mongo(b)
	documents, err := store.OpenMongo(b.Context(), uri, database)
	must(b, err)
	b.Cleanup(func() { must(b, documents.Close()) })
	runner := projections.NewRunner(projections.Config{
		Log: env.Log, Feed: env.Feed, Boards: env.Boards, Store: documents,
		Projectors: []projections.Projector{cards.Projector{}}, Logger: testenv.Logger(b),
	})
	baseline := singleUpdatesPerSecond(b, uri, database)
	testenv.Background(b, runner.Run)
	for _, cache := range []string{"cold", "warm"} {
		b.Run(cache, func(b *testing.B) {
			for b.Loop() {
				if cache == "cold" {
					env.Boards.Reset()
				}
				must(b, runner.Rebuild(b.Context(), &boardlogv1.RebuildRequest{}, checkComplete))
			}
			rate := float64(b.N*benchEvents) / b.Elapsed().Seconds()
			b.ReportMetric(rate, "events/s")
			b.ReportMetric(rate/baseline, "x-one-update-per-event")
		})
	}
}

func checkComplete(progress *boardlogv1.RebuildResponse) error {
	if progress.GetDone() && (progress.GetEvents() != benchEvents || len(progress.GetParked()) > 0) {
		return fmt.Errorf("the rebuild ended with %v", progress)
	}
	return nil
}

// writeEdits appends one commit for each event, with the boards mixed.
func writeEdits(b *testing.B, log *eventlog.Log) {
	random := rand.New(rand.NewPCG(1, 1))
	heads, records := map[eventlog.Key]eventlog.Mark{}, map[string]*boardlogv1.Record{}
	for range benchEvents / eventlog.MaxBatch {
		commits := make([]*eventlog.Commit, eventlog.MaxBatch)
		for i := range commits {
			board, key := eventlog.Board(fmt.Sprint(random.IntN(benchBoards))), api.CardKey(fmt.Sprint(random.IntN(benchCardsPerBoard)))
			change := &boardlogv1.Change{Key: key, Before: records[string(board)+key], After: &boardlogv1.Record{
				Key: key, Value: &boardlogv1.Record_Card{Card: &boardlogv1.Card{Title: fmt.Sprint("Review draft ", i), ListId: "l", Rank: key}},
			}}
			event := &boardlogv1.Event{Seq: heads[board].Seq + 1, Type: api.EventCardUpdated, Time: timestamppb.Now(), Changes: []*boardlogv1.Change{change}}
			commit, err := eventlog.NewCommit(board, heads[board], []*boardlogv1.Event{event}, nil)
			must(b, err)
			commits[i], heads[board], records[string(board)+key] = commit, commit.Mark, change.GetAfter()
		}
		must(b, log.Append(b.Context(), commits...))
		for _, commit := range commits {
			heads[commit.Key] = commit.Mark
		}
	}
}

// singleUpdatesPerSecond sets one field at a time, with no index but the id's and no wait for the disk.
func singleUpdatesPerSecond(b *testing.B, uri, database string) float64 {
	const updates = 3000
	client, err := mongo.Connect(options.Client().ApplyURI(uri))
	must(b, err)
	defer func() { must(b, client.Disconnect(context.Background())) }()
	collection, start := client.Database(database).Collection("baseline"), time.Now()
	for i := range updates {
		change := bson.M{"$set": bson.M{"title": fmt.Sprint("Review draft ", i)}}
		_, err := collection.UpdateByID(b.Context(), i/10, change, options.UpdateOne().SetUpsert(true))
		must(b, err)
	}
	return updates / time.Since(start).Seconds()
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
