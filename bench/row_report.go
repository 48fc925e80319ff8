package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

var (
	reportP50     = measure{"time", "ms", true}
	reportSlowest = measure{"slowest", "ms", true}
)

// monthly is the report: how many cards the team moved to one list, in each month of the year.
type monthly map[string]uint64

// rawEvent is an event as the baseline stores it in MongoDB, with only the fields that a report can filter on.
type rawEvent struct {
	WorkspaceID string    `bson:"workspaceId"`
	BoardID     string    `bson:"boardId"`
	Time        time.Time `bson:"time"`
	Type        string    `bson:"type"`
	ActorID     string    `bson:"actorId"`
	ListID      string    `bson:"listId"`
	LabelIDs    []string  `bson:"labelIds"`
}

func report(ctx context.Context, s *stage) (contest, error) {
	ours, err := s.serverWith(ctx, s.busyYear())
	if err != nil {
		return contest{}, err
	}
	raw := s.scratchDatabase(ctx).Collection("events")
	want, err := copyRawEvents(ctx, ours, raw)
	if err != nil {
		return contest{}, err
	}
	askOurs := askEachList(want, 50, ours.countMoves)
	return contest{
		ours: func(ctx context.Context) (measured figures, err error) {
			_, err = s.timed(ctx, ours.process, func() (err error) {
				measured, err = askOurs(ctx)
				return err
			})
			return measured, err
		},
		baseline: askEachList(want, 2*boardLists, func(ctx context.Context, listID string) (monthly, error) {
			return aggregateMoves(ctx, raw, listID)
		}),
	}, nil
}

// askEachList times the report for each list in turn, and checks every answer. One extra call first warms the
// caches, and is not counted.
func askEachList(want map[string]monthly, count int, ask func(ctx context.Context, listID string) (monthly, error)) turn {
	return func(ctx context.Context) (figures, error) {
		times, err := timeEach(1+count, func(n int) error {
			got, err := ask(ctx, listID(n))
			if err == nil && (len(got) == 0 || !maps.Equal(got, want[listID(n)])) {
				return fmt.Errorf("the report on %s is %v, and the log has %v", listID(n), got, want[listID(n)])
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		return figures{reportP50: percentile(times[1:], 0.5), reportSlowest: percentile(times[1:], 1)}, nil
	}
}

func (s *server) countMoves(ctx context.Context, listID string) (monthly, error) {
	answer, err := s.user(1).api.Query.CountEvents(ctx, &boardlogv1.CountEventsRequest{
		WorkspaceId: workspaceID, Type: api.EventCardMoved, ListId: listID, Period: boardlogv1.Period_PERIOD_MONTH,
		FromDate: yearStart.Format(time.DateOnly), ToDate: yearEnd.AddDate(0, 0, -1).Format(time.DateOnly),
	})
	counts := monthly{}
	for _, bucket := range answer.GetBuckets() {
		counts[bucket.GetPeriod()] += bucket.GetCount()
	}
	return counts, err
}

func aggregateMoves(ctx context.Context, raw *mongo.Collection, listID string) (monthly, error) {
	found, err := raw.Aggregate(ctx, bson.A{
		bson.M{"$match": bson.M{
			"workspaceId": workspaceID, "type": api.EventCardMoved, "listId": listID, "time": bson.M{"$gte": yearStart, "$lt": yearEnd},
		}},
		bson.M{"$group": bson.M{"_id": bson.M{"$month": "$time"}, "count": bson.M{"$sum": 1}}},
	})
	if err != nil {
		return nil, err
	}
	var months []struct {
		Month int    `bson:"_id"`
		Count uint64 `bson:"count"`
	}
	err = found.All(ctx, &months)
	counts := monthly{}
	for _, month := range months {
		counts[monthOf(yearStart.AddDate(0, month.Month-1, 0))] = month.Count
	}
	return counts, err
}

func monthOf(at time.Time) string { return at.Format("2006-01") }

// copyRawEvents copies every event from the log to MongoDB, and creates an index for each report filter, and one for
// the pair of filters that the row uses. It returns the expected report for each list.
func copyRawEvents(ctx context.Context, from *server, raw *mongo.Collection) (map[string]monthly, error) {
	want := map[string]monthly{}
	for n := range boardLists {
		want[listID(n)] = monthly{}
	}
	var batch []rawEvent
	for event, err := range from.wholeLog(ctx) {
		if err == nil && len(batch) == 10_000 {
			_, err = raw.InsertMany(ctx, batch)
			batch = batch[:0]
		}
		if err != nil {
			return nil, err
		}
		card, at := event.GetCard(), event.GetTime().AsTime()
		batch = append(
			batch,
			rawEvent{workspaceID, event.boardID, at, event.GetType(), event.GetActorId(), card.GetListId(), card.GetLabelIds()},
		)
		if event.GetType() == api.EventCardMoved {
			want[card.GetListId()][monthOf(at)]++
		}
	}
	if _, err := raw.InsertMany(ctx, batch); err != nil {
		return nil, err
	}
	var indexes []mongo.IndexModel
	for _, criteria := range [][]string{{"type"}, {"actorId"}, {"listId"}, {"labelIds"}, {"type", "listId"}} {
		var keys bson.D
		for _, field := range slices.Concat([]string{"workspaceId"}, criteria, []string{"time"}) {
			keys = append(keys, bson.E{Key: field, Value: 1})
		}
		indexes = append(indexes, mongo.IndexModel{Keys: keys})
	}
	_, err := raw.Indexes().CreateMany(ctx, indexes)
	return want, err
}
