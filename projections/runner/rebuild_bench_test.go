package runner_test

import (
	"context"
	cryptorand "crypto/rand"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/metrics"
	"slices"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/cards"
	"github.com/boardlog/boardlog/projections/runner"
	"github.com/boardlog/boardlog/projections/store"
	"github.com/boardlog/boardlog/services"
)

var benchEvents = flag.Int("events", 100_000, "the size of the benchmarks' log, which has a board for every 1,000 events")

const benchCardsPerBoard = 100

// BenchmarkRebuild rebuilds the cards projection with and without the boards in memory, and compares
// that with the least that a projector can do if it makes one update for each event. It also does
// so at half of the log, which has the same boards and cards, to show that memory stays as it is.
func BenchmarkRebuild(b *testing.B) {
	env := testenv.Join(b, testenv.Connect(b, natsconn.Config{URL: outsideNATS(b)}), boardcache.Config{})
	uri, database := testenv.Mongo(b)
	engine, edits := benchRunner(b, env, uri, database, cards.Projector{}), newEditor(b, env.Log, *benchEvents/1000)
	rebuild := func(b *testing.B, cold bool) {
		baseline, peak := singleUpdatesPerSecond(b, uri, database), 0.0
		for b.Loop() {
			b.StopTimer()
			if cold {
				env.Boards.Reset()
			}
			runtime.GC()
			before := liveMiB()
			b.StartTimer()
			err := engine.Rebuild(b.Context(), &boardlogv1.RebuildRequest{Keep: durationpb.New(0)},
				func(step *boardlogv1.RebuildResponse) error {
					peak = max(peak, liveMiB()-before)
					if step.GetDone() && (step.GetEvents() != edits.written || len(step.GetParked()) > 0) {
						return fmt.Errorf("the rebuild ended with %v", step)
					}
					return nil
				})
			must(b, err)
		}
		rate := float64(b.N) * float64(edits.written) / b.Elapsed().Seconds()
		b.ReportMetric(rate, "events/s")
		b.ReportMetric(rate/baseline, "x-one-update-per-event")
		b.ReportMetric(peak, "peak-MiB")
	}
	for _, part := range []string{"half", "whole"} {
		edits.write(*benchEvents / 2)
		release, err := engine.TakeOver(b.Context(), "")
		must(b, err)
		awaitEnd(b, engine, edits)
		b.Run(part+"/cold", func(b *testing.B) { rebuild(b, true) })
		if part == "whole" {
			b.Run(part+"/warm", func(b *testing.B) { rebuild(b, false) })
		}
		release()
	}
}

// BenchmarkKeepUp has every projection follow 3,000 one-event commits a second over 1,000 boards,
// for ten seconds. It leaves out the API and the writer. It also reports MongoDB's CPU time and disk space for
// each event. The sub-benchmarks named after a projection run that one alone.
func BenchmarkKeepUp(b *testing.B) {
	b.Run("all", func(b *testing.B) { keepUp(b, services.Projectors()...) })
	for _, projector := range services.Projectors() {
		b.Run(projector.Spec().Name, func(b *testing.B) { keepUp(b, projector) })
	}
}

func keepUp(b *testing.B, projectors ...projections.Projector) {
	const boards, rate, perAppend, seconds = 1000, 3000, 60, 10
	env := testenv.Join(b, testenv.Connect(b, natsconn.Config{URL: outsideNATS(b)}), boardcache.Config{})
	uri, database := testenv.Mongo(b)
	engine, edits := benchRunner(b, env, uri, database, projectors...), newEditor(b, env.Log, boards)
	testenv.Background(b, engine.Run)
	edits.write(10 * boards)
	awaitEnd(b, engine, edits)
	ticker, lag := time.NewTicker(time.Second*perAppend/rate), 0.0
	defer ticker.Stop()
	cpuBefore, _ := mongoUsage(b, uri, database)
	for b.Loop() {
		for i := range seconds * rate / perAppend {
			<-ticker.C
			if edits.write(perAppend); i%25 == 0 {
				all, err := engine.Status(b.Context())
				must(b, err)
				for _, projection := range all {
					lag = max(lag, projection.GetLive().GetLagSeconds())
				}
			}
		}
		awaitEnd(b, engine, edits)
	}
	b.ReportMetric(float64(b.N*seconds*rate)/b.Elapsed().Seconds(), "commits/s")
	b.ReportMetric(lag, "max-lag-s")
	cpu, bytes := mongoUsage(b, uri, database)
	b.ReportMetric((cpu-cpuBefore)/float64(b.N*seconds*rate), "mongod-µs/event")
	b.ReportMetric(bytes/float64(edits.written), "mongod-B/event")
}

// mongoUsage has MongoDB write its data to disk. It returns the CPU time that MongoDB has used, and the size of a
// database's files.
func mongoUsage(b *testing.B, uri, database string) (microseconds, bytes float64) {
	client, err := mongo.Connect(options.Client().ApplyURI(uri))
	must(b, err)
	defer func() { must(b, client.Disconnect(context.Background())) }()
	run := func(database, command string) bson.Raw {
		answer, err := client.Database(database).RunCommand(b.Context(), bson.M{command: 1}).Raw()
		must(b, err)
		return answer
	}
	run("admin", "fsync")
	times := run("admin", "serverStatus").Lookup("extra_info").Document()
	return float64(times.Lookup("user_time_us").AsInt64() + times.Lookup("system_time_us").AsInt64()),
		float64(run(database, "dbStats").Lookup("totalSize").AsInt64())
}

func benchRunner(b *testing.B, env *testenv.LogEnv, uri, database string, projectors ...projections.Projector) *runner.Runner {
	documents, err := store.OpenMongo(b.Context(), uri, database)
	must(b, err)
	b.Cleanup(func() { must(b, documents.Close()) })
	return runner.New(runner.Config{
		Log: env.Log, Feed: env.Feed, Boards: env.Boards, Store: documents, Projectors: projectors, Logger: testenv.Logger(b),
	})
}

func awaitEnd(b *testing.B, engine *runner.Runner, edits *editor) {
	for ticks := time.Tick(50 * time.Millisecond); ; <-ticks {
		all, err := engine.Status(b.Context())
		must(b, err)
		if !slices.ContainsFunc(all, func(p *boardlogv1.Projection) bool { return p.GetLive().GetEvents() < edits.written }) {
			return
		}
	}
}

// liveMiB returns what the last garbage collection found in use.
func liveMiB() float64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64()) / (1 << 20)
}

// editor appends one commit for each event, with the boards mixed. A board's first event makes
// it, and each of the others makes or renames one of its cards.
type editor struct {
	b       *testing.B
	log     *eventlog.Log
	boards  int
	random  *rand.Rand
	heads   map[eventlog.Key]eventlog.Mark
	records map[string]*boardlogv1.Record
	written uint64
}

func newEditor(b *testing.B, log *eventlog.Log, boards int) *editor {
	return &editor{
		b: b, log: log, boards: max(boards, 1), random: rand.New(rand.NewPCG(1, 1)),
		heads: map[eventlog.Key]eventlog.Mark{}, records: map[string]*boardlogv1.Record{},
	}
}

func (e *editor) write(events int) {
	for ; events > 0; events -= eventlog.MaxBatch {
		commits := make([]*eventlog.Commit, min(events, eventlog.MaxBatch))
		for i := range commits {
			board := eventlog.Board(fmt.Sprint(e.random.IntN(e.boards)))
			commit, err := eventlog.NewCommit(board, e.heads[board], []*boardlogv1.Event{e.event(board)}, nil)
			must(e.b, err)
			commits[i], e.heads[board] = commit, commit.Mark
		}
		must(e.b, e.log.Append(e.b.Context(), commits...))
		for _, commit := range commits {
			e.heads[commit.Key] = commit.Mark
		}
	}
}

func (e *editor) event(board eventlog.Key) *boardlogv1.Event {
	e.written++
	event := &boardlogv1.Event{
		Seq: e.heads[board].Seq + 1, Type: api.EventBoardCreated, Time: timestamppb.Now(), ActorId: "usr_editor",
		RequestId: cryptorand.Text(),
	}
	after := &boardlogv1.Record{Key: api.BoardKey, Value: &boardlogv1.Record_Board{Board: &boardlogv1.Board{Name: "Plans"}}}
	if event.GetSeq() > 1 {
		id := fmt.Sprint(e.random.IntN(benchCardsPerBoard))
		card := &boardlogv1.Card{Title: fmt.Sprint("Review draft ", e.written%1000), ListId: "l", Rank: id}
		event.Type, event.Card = api.EventCardUpdated, &boardlogv1.CardContext{Id: id, Title: card.GetTitle(), ListId: "l"}
		after = &boardlogv1.Record{Key: api.CardKey(id), Value: &boardlogv1.Record_Card{Card: card}}
	}
	event.Changes = []*boardlogv1.Change{{Key: after.GetKey(), Before: e.records[string(board)+after.GetKey()], After: after}}
	e.records[string(board)+after.GetKey()] = after
	return event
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
