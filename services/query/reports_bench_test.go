package query

import (
	"flag"
	"fmt"
	"maps"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/internal/testenv"
)

var (
	reportEvents = flag.Int("report-events", 1_000_000, "events in BenchmarkYearReport")
	reportBoards = flag.Int("report-boards", 100, "boards that they are spread over")
)

// The people of the workspace, and the lists and labels of each board. Every board uses the same
// ids, so no filter rules a board out.
const yearUsers, yearLists, yearLabels = 12, 6, 8

func yearID(prefix string, number int) string { return fmt.Sprintf("%s%016d", prefix, number) }

// busyYear returns a board's history in 2025. All five criteria are random, so few events share a counter.
func busyYear(b *testing.B, number, eventCount int) []*boardlogv1.Event {
	random, owner := rand.New(rand.NewPCG(uint64(number), 3)), yearID("usr_", 0)
	record := func(format string, args ...any) *boardlogv1.Record {
		return parse(b, new(boardlogv1.Record), format, args...)
	}
	setup := []*boardlogv1.Record{
		record(`{"key":"board","board":{"name":"Board","timeZone":"UTC","workspaceId":%q}}`, owner),
		record(`{"key":"members/%s","member":{"role":"ROLE_ADMIN"}}`, owner),
	}
	for i, rank := range board.Ranks(yearLists) {
		setup = append(setup, record(`{"key":"lists/%s","list":{"name":"List","rank":%q}}`, yearID("lst_", i), rank))
	}
	for i := range yearLabels {
		setup = append(setup, record(`{"key":"labels/%s","label":{}}`, yearID("lbl_", i)))
	}
	some := func(prefix string, of int) (ids []string) {
		for _, i := range random.Perm(of)[:random.IntN(3)] {
			ids = append(ids, yearID(prefix, i))
		}
		return ids
	}
	start, history := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC), board.NewHistory()
	history.Add(board.ImportedEvent{Type: api.EventBoardCreated, Time: start, ActorID: owner, Put: setup})
	types := []string{
		api.EventCardMoved, api.EventCardUpdated, api.EventCommentAdded, api.EventItemChecked, api.EventCardFieldSet,
		api.EventCardLabelAdded,
	}
	var cards []*boardlogv1.Card
	for i, ranks := 1, board.Ranks(eventCount); i < eventCount; i++ {
		// One event in ten makes a card, and the others are about one of the newest 50.
		at, eventType := len(cards)-1-random.IntN(50), pick(random, types)
		if at < 0 || random.IntN(10) == 0 {
			at, eventType = len(cards), api.EventCardCreated
			cards = append(cards, &boardlogv1.Card{
				Rank: ranks[i], LabelIds: some("lbl_", yearLabels), AssigneeIds: some("usr_", yearUsers),
			})
		}
		card := proto.CloneOf(cards[at])
		card.Title, cards[at] = fmt.Sprint(i), card
		if eventType == api.EventCardMoved || eventType == api.EventCardCreated {
			card.ListId = yearID("lst_", random.IntN(yearLists))
		}
		history.Add(board.ImportedEvent{
			Type: eventType, Time: start.Add(365 * 24 * time.Hour / time.Duration(eventCount) * time.Duration(i)),
			ActorID: yearID("usr_", random.IntN(yearUsers)), CardID: yearID("crd_", at),
			Put: []*boardlogv1.Record{{Key: api.CardKey(yearID("crd_", at)), Value: &boardlogv1.Record_Card{Card: card}}},
		})
	}
	return history.Events()
}

// rawEvents is the baseline: a lean document per event, with its date worked out already, and an
// index for each filter.
type rawEvents struct{ *mongo.Collection }

var rawFields = []string{"type", "actorId", "listId", "labelIds", "assigneeIds"}

func newRawEvents(b *testing.B) rawEvents {
	uri, database := testenv.Mongo(b)
	client, err := mongo.Connect(options.Client().ApplyURI(uri))
	must(b, err)
	b.Cleanup(func() { _ = client.Disconnect(b.Context()) })
	return rawEvents{client.Database(database).Collection("events")}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r rawEvents) add(b *testing.B, boardID string, events []*boardlogv1.Event) {
	rows := make([]bson.M, len(events))
	for i, event := range events {
		rows[i] = bson.M{
			"boardId": boardID, "day": dateOf(event), "type": event.GetType(), "actorId": event.GetActorId(),
			"listId": event.GetCard().GetListId(), "labelIds": event.GetCard().GetLabelIds(),
			"assigneeIds": event.GetCard().GetAssigneeIds(),
		}
	}
	_, err := r.InsertMany(b.Context(), rows)
	must(b, err)
}

func (r rawEvents) index(b *testing.B) {
	boardID, day := bson.E{Key: "boardId", Value: 1}, bson.E{Key: "day", Value: 1}
	models := []mongo.IndexModel{{Keys: bson.D{boardID, day}}}
	for _, field := range rawFields {
		models = append(models, mongo.IndexModel{Keys: bson.D{boardID, {Key: field, Value: 1}, day}})
	}
	_, err := r.Indexes().CreateMany(b.Context(), models)
	must(b, err)
}

func (r rawEvents) perDay(b *testing.B, boardIDs []string, request *boardlogv1.CountEventsRequest) map[string]uint64 {
	match := bson.M{"boardId": bson.M{"$in": boardIDs}, "day": bson.M{"$gte": request.GetFromDate(), "$lte": request.GetToDate()}}
	for i, value := range []string{
		request.GetType(), request.GetActorId(), request.GetListId(), request.GetLabelId(), request.GetAssigneeId(),
	} {
		if value != "" {
			match[rawFields[i]] = value
		}
	}
	cursor, err := r.Aggregate(b.Context(), []bson.M{
		{"$match": match}, {"$group": bson.M{"_id": "$day", "count": bson.M{"$sum": 1}}},
	})
	must(b, err)
	var days []struct {
		Day   string `bson:"_id"`
		Count uint64 `bson:"count"`
	}
	must(b, cursor.All(b.Context(), &days))
	counts := map[string]uint64{}
	for _, day := range days {
		counts[day.Day] = day.Count
	}
	return counts
}

// yearRequests returns a report per day for every combination of so many filters.
func yearRequests(scope *boardlogv1.CountEventsRequest, filterCount int) (requests []*boardlogv1.CountEventsRequest) {
	for chosen := range uint(32) {
		if bits.OnesCount(chosen) != filterCount {
			continue
		}
		filter := func(bit uint, value string) string { return strings.Repeat(value, int(chosen>>bit&1)) }
		requests = append(requests, &boardlogv1.CountEventsRequest{
			BoardId: scope.GetBoardId(), WorkspaceId: scope.GetWorkspaceId(),
			FromDate: "2025-01-01", ToDate: "2025-12-31", Period: boardlogv1.Period_PERIOD_DAY,
			Type: filter(0, api.EventCardMoved), ActorId: filter(1, yearID("usr_", 1)), ListId: filter(2, yearID("lst_", 2)),
			LabelId: filter(3, yearID("lbl_", 3)), AssigneeId: filter(4, yearID("usr_", 4)),
		})
	}
	return requests
}

func millisecondsAt(percent int, times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[(percent*len(times)+99)/100-1]) / float64(time.Millisecond)
}

// BenchmarkYearReport times a year's events per day, with the check of access, and reports how many
// times longer an aggregation takes for the same answer, as the ratio of medians.
func BenchmarkYearReport(b *testing.B) {
	r, raw := newRig(b), newRawEvents(b)
	service, _ := r.projectOnly(b, mongoStore(b), 0, forReports...)
	var boardIDs []string
	for number := range *reportBoards {
		events := busyYear(b, number, *reportEvents / *reportBoards)
		boardIDs = append(boardIDs, boardName(number))
		r.create(b, boardName(number), events)
		raw.add(b, boardName(number), events)
	}
	raw.index(b)
	for _, projection := range []string{documents.Stats, documents.Boards, documents.Workspaces} {
		r.stored(b, service, projection, 1)
	}
	ctx := as(b, &boardlogv1.User{Id: yearID("usr_", 0)})
	for _, scope := range []struct {
		name     string
		request  *boardlogv1.CountEventsRequest
		boardIDs []string
	}{
		{"workspace", &boardlogv1.CountEventsRequest{WorkspaceId: yearID("usr_", 0)}, boardIDs},
		{"board", &boardlogv1.CountEventsRequest{BoardId: boardIDs[0]}, boardIDs[:1]},
	} {
		for filterCount := range 6 {
			b.Run(fmt.Sprintf("%s/filters=%d", scope.name, filterCount), func(b *testing.B) {
				requests := yearRequests(scope.request, filterCount)
				var times, baseline []time.Duration
				for _, request := range requests {
					answer, err := service.CountEvents(ctx, request)
					must(b, err)
					got := map[string]uint64{}
					for _, bucket := range answer.GetBuckets() {
						got[bucket.GetPeriod()] = bucket.GetCount()
					}
					// The first run warms the caches, and the plan.
					if want := raw.perDay(b, scope.boardIDs, request); !maps.Equal(got, want) {
						b.Fatalf("%v gives %v, and the aggregation %v", request, got, want)
					}
					for range max(5/len(requests), 1) {
						start := time.Now()
						raw.perDay(b, scope.boardIDs, request)
						baseline = append(baseline, time.Since(start))
					}
				}
				for round := 0; b.Loop(); round++ {
					start := time.Now()
					_, err := service.CountEvents(ctx, requests[round%len(requests)])
					times = append(times, time.Since(start))
					must(b, err)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(millisecondsAt(50, times), "p50-ms")
				b.ReportMetric(millisecondsAt(99, times), "p99-ms")
				b.ReportMetric(millisecondsAt(50, baseline), "aggregation-ms")
				b.ReportMetric(millisecondsAt(50, baseline)/millisecondsAt(50, times), "ratio")
			})
		}
	}
	b.Run("flow", func(b *testing.B) {
		for b.Loop() {
			_, err := service.GetFlow(ctx, &boardlogv1.GetFlowRequest{
				BoardId: boardIDs[0], FromDate: "2025-01-01", ToDate: "2025-12-31",
			})
			must(b, err)
		}
	})
}
