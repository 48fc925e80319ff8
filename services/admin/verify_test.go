package admin_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

var cards = flag.Int("cards", 320, "how many cards 32 writers make while the projector is killed")

// site is a server, and the ways to its log and its database behind its back.
type site struct {
	*servertest.Server
	*testenv.LogEnv
	database *mongo.Database
}

func newSite(t *testing.T, more ...servertest.Option) site {
	url := testenv.StartNATS(t).URL()
	server := servertest.Start(t, append(more, servertest.WithNATS(url), servertest.WithMongo())...)
	client := servertest.Must(mongo.Connect(options.Client().ApplyURI(server.Config.MongoURI)))
	t.Cleanup(func() { must(t, client.Disconnect(context.Background())) })
	return site{
		server, testenv.Join(t, testenv.Connect(t, natsconn.Config{URL: url}), boardcache.Config{}),
		client.Database(server.Config.MongoDatabase),
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// verify returns the last report, and a line for each difference.
func verify(t *testing.T, caller *servertest.Client, repair bool) (last *boardlogv1.VerifyResponse, lines []string) {
	t.Helper()
	stream := servertest.Must(caller.Admin.Verify(t.Context(), &boardlogv1.VerifyRequest{Repair: repair}))
	defer stream.Close()
	for {
		report, err := stream.Receive()
		if errors.Is(err, io.EOF) && last.GetDone() && last.GetFound() == uint64(len(lines)) {
			return last, lines
		}
		must(t, err)
		for _, d := range report.GetDifferences() {
			lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(
				strings.TrimPrefix(d.GetKind().String(), "DIFFERENCE_KIND_"),
				d.GetProjection(), d.GetBoardId(), d.GetId(), d.GetDetail())), " "))
		}
		last = report
	}
}

func allAgree(t *testing.T, caller *servertest.Client) *boardlogv1.VerifyResponse {
	t.Helper()
	last, lines := verify(t, caller, false)
	if len(lines) > 0 {
		t.Fatalf("verify found:\n%s", strings.Join(lines, "\n"))
	}
	return last
}

func (s site) live(t *testing.T, name string) *mongo.Collection {
	all := servertest.Must(s.Operator.Admin.ListProjections(t.Context(), &boardlogv1.ListProjectionsRequest{})).GetProjections()
	at := slices.IndexFunc(all, func(p *boardlogv1.Projection) bool { return p.GetName() == name })
	return s.database.Collection(all[at].GetLive().GetCollection())
}

// snapshot saves a board as it is now, after a change to each record.
func (s site) snapshot(t *testing.T, boardID string, change func(*boardlogv1.Record)) {
	key := eventlog.Board(boardID)
	view, part := servertest.Must(s.Boards.Current(t.Context(), key)), &stored.SnapshotPart{}
	for entry := range view.State.From("") {
		record := proto.CloneOf(entry.Record)
		change(record)
		part.Records = append(part.Records, &stored.StampedRecord{Record: record, Seq: entry.Seq, UnixMicro: entry.UnixMicro})
	}
	must(t, s.Log.SaveSnapshot(t.Context(), key, eventlog.StateSnapshot(view.Head.Seq), view.Head, []*stored.SnapshotPart{part}))
}

func TestVerifyFinishesAPurgeThatLeftCommitsAndSnapshots(t *testing.T) {
	t.Parallel()
	s, ctx, key := newSite(t), t.Context(), eventlog.Board("b")
	s.Operator.NewBoard(t, "b")
	s.snapshot(t, "b", func(*boardlogv1.Record) {})
	allAgree(t, s.Operator)
	head := servertest.Must(s.Log.Head(ctx, key))
	must(t, s.Log.Append(ctx, servertest.Must(eventlog.NewCommit(key, head.Mark, []*boardlogv1.Event{{
		Seq: head.Seq + 1, Type: api.EventBoardPurged, Time: timestamppb.New(time.Now().Add(-2 * time.Minute)),
	}}, nil))))

	want := []string{
		"LOG b it was purged, but earlier commits are still stored",
		fmt.Sprintf("SNAPSHOT b state.%d its board has been purged", head.Seq),
	}
	if _, lines := verify(t, s.Operator, false); !slices.Equal(lines, want) {
		t.Fatalf("verify found %q", lines)
	}
	verify(t, s.Operator, true)
	allAgree(t, s.Operator)
	if first := servertest.Must(s.Conn.Next(ctx, "BOARDLOG", "boardlog.log.board.b", 1)); first.Sequence <= head.StreamSeq {
		t.Errorf("the commit at %d is left", first.Sequence)
	}
}

func TestVerifyNamesEachDamageAndRepairsIt(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	s.Operator.NewBoard(t, "b")
	for _, id := range []string{"gone", "guard", "wrong"} {
		s.Operator.Do(t, "b", `{"createCard":{"cardId":%q,"listId":"todo","title":"Ship it"}}`, id)
	}
	s.snapshot(t, "b", func(*boardlogv1.Record) {})
	s.Operator.Do(t, "b", `{"renameList":{"listId":"done","name":"Shipped"}}`)
	if last := allAgree(t, s.Operator); last.GetSnapshots() != 1 || last.GetDocuments() < 11 {
		t.Fatalf("it checked only %v", last)
	}

	cards := s.live(t, "cards")
	servertest.Must(cards.UpdateByID(ctx, "b/wrong", bson.M{"$set": bson.M{"title": "Shp it", "progress.done": 2}}))
	servertest.Must(cards.UpdateByID(ctx, "b/guard", bson.M{"$set": bson.M{"_guard": int64(999)}}))
	servertest.Must(cards.DeleteOne(ctx, bson.M{"_id": "b/gone"}))
	servertest.Must(cards.InsertOne(ctx, bson.M{"_id": "b/extra", "_owner": "board.b", "_guard": int64(1)}))
	servertest.Must(s.live(t, "boards").InsertMany(ctx, []bson.M{{"_id": "loose"}, {"_id": "lost", "_owner": "board.lost"}}))
	servertest.Must(s.live(t, "stats").UpdateByID(ctx, "b/0", bson.M{"$inc": bson.M{"total": 100}}))
	s.snapshot(t, "b", func(record *boardlogv1.Record) {
		if record.GetKey() == "cards/wrong" {
			record.GetCard().Title = "Shp it"
		}
	})
	head := servertest.Must(s.Log.Head(ctx, eventlog.Board("b")))
	must(t, s.Log.SaveSnapshot(ctx, head.Key, eventlog.RequestsSnapshot, head.Mark, []*stored.SnapshotPart{{}}))
	message := servertest.Must(s.Conn.Last(ctx, "BOARDLOG", "boardlog.log.board.b"))
	pack := servertest.Must(proto.Marshal(&stored.Pack{Commits: []*stored.CopiedCommit{{
		StreamSeq: message.Sequence, Header: message.Header.Get("Boardlog-Commit"),
		Body: bytes.ReplaceAll(message.Data, []byte("Shipped"), []byte("Shopped")),
	}}}))
	must(t, s.Log.SaveSnapshot(ctx, head.Key, eventlog.PackSnapshot(1), head.Mark,
		[]*stored.SnapshotPart{{Pack: s2.Encode(nil, pack)}}))

	want := []string{
		"SNAPSHOT b requests it does not list the requests that the log has",
		fmt.Sprintf("SNAPSHOT b pack.1 its copy of event %d, or of one beside it, is not what the log has", head.Seq),
		fmt.Sprintf(`SNAPSHOT b state.%d its record "cards/wrong" is not what the log gives`, head.Seq),
		"DOCUMENT cards b b/extra should not be there",
		"DOCUMENT cards b b/gone is missing",
		`DOCUMENT cards b b/wrong title is "Shp it", should be "Ship it"; progress.done is 2, should be 0`,
		fmt.Sprintf("DOCUMENT cards b b/guard _guard is 999, and the log ends at event %d", head.Seq),
		fmt.Sprintf("DOCUMENT stats b b/0 total is %d, should be %d", head.Seq+100, head.Seq),
		"DOCUMENT boards loose belongs to no board or workspace in the log",
		"DOCUMENT boards lost belongs to no board or workspace in the log",
	}
	for repaired, repair := range []bool{false, true} {
		if last, got := verify(t, s.Operator, repair); !slices.Equal(got, want) ||
			last.GetRepaired() != uint64(repaired*len(want)) {
			t.Fatalf("%v, with:\n%s", last, strings.Join(got, "\n"))
		}
	}
	s.Operator.Do(t, "b", `{"updateCard":{"cardId":"guard","title":"Later"}}`)
	allAgree(t, s.Operator)
}

func TestVerifyFindsRedactedTextInASnapshot(t *testing.T) {
	t.Parallel()
	s, ctx, key := newSite(t), t.Context(), eventlog.Board("b")
	longAgo := timestamppb.New(time.Now().Add(-time.Hour))
	var head eventlog.Mark
	write := func(kind string, changes ...*boardlogv1.Change) {
		event := &boardlogv1.Event{Seq: head.Seq + 1, Type: kind, Time: longAgo, Changes: changes}
		commit := servertest.Must(eventlog.NewCommit(key, head, []*boardlogv1.Event{event}, nil))
		must(t, s.Log.Append(ctx, commit))
		head = commit.Mark
	}
	named := func(name string) *boardlogv1.Record {
		settings := &boardlogv1.Board{Name: name}
		return &boardlogv1.Record{Key: api.BoardKey, Value: &boardlogv1.Record_Board{Board: settings}}
	}
	write(api.EventBoardCreated, &boardlogv1.Change{Key: api.BoardKey, After: named("Secret")})
	first, note := head, api.RedactionKey(api.BoardKey)
	write(api.EventRecordRedacted, &boardlogv1.Change{Key: api.BoardKey, Before: named(""), After: named("")},
		&boardlogv1.Change{Key: note, After: &boardlogv1.Record{
			Key: note, Value: &boardlogv1.Record_Redaction{Redaction: &boardlogv1.Redaction{Seq: 2}},
		}})
	save := func(name string) {
		must(t, s.Log.SaveSnapshot(ctx, key, eventlog.StateSnapshot(1), first, []*stored.SnapshotPart{{
			Records: []*stored.StampedRecord{{Record: named(name), Seq: 1, UnixMicro: longAgo.AsTime().UnixMicro()}},
		}}))
	}
	// The server deletes such snapshots after a redaction, so save each one until verify has seen it.
	for name, want := range map[string][]string{
		"": nil, "Secret": {`SNAPSHOT b state.1 its record "board" holds text that has been redacted`},
	} {
		testenv.Eventually(t, "the snapshot is checked", func() bool {
			save(name)
			last, got := verify(t, s.Operator, false)
			if last.GetSnapshots() == 1 && !slices.Equal(got, want) {
				t.Fatalf("with the name %q, verify found %q", name, got)
			}
			return last.GetSnapshots() == 1
		})
	}
}

func TestVerifyNamesFaultsInTheLog(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for boardID, skipped := range map[string]uint64{"gap": 2, "misfit": 0} {
		event := s.Operator.NewBoard(t, boardID).GetEvents()[1]
		head := servertest.Must(s.Log.Head(t.Context(), eventlog.Board(boardID)))
		head.Seq += skipped
		event.Seq = head.Seq + 1
		must(t, s.Log.Append(t.Context(),
			servertest.Must(eventlog.NewCommit(head.Key, head.Mark, []*boardlogv1.Event{event}, nil))))
	}
	last, got := verify(t, s.Operator, true)
	if len(got) != 2 || last.GetRepaired() != 0 || !strings.Contains(got[0], "LOG gap") || !strings.Contains(got[0], "event 6") ||
		!strings.HasPrefix(got[1], "LOG misfit event 4 changes lists/todo from a record") {
		t.Fatalf("%v, with:\n%s", last, strings.Join(got, "\n"))
	}
}

func TestWritesCauseNoFalseAlarmsAndHideNoDamage(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Operator.NewBoard(t, "b")
	var (
		written atomic.Int64
		writing sync.WaitGroup
	)
	ctx, stop := context.WithCancel(t.Context())
	defer writing.Wait()
	defer stop()
	writing.Go(func() {
		generator := boardtest.NewGenerator(7)
		for ; ctx.Err() == nil && written.Load() < 500; written.Add(1) {
			view := servertest.Must(s.Boards.Current(t.Context(), eventlog.Board("b")))
			// Some of these are refused, which is as good a test.
			_, _ = s.Operator.Board.Submit(t.Context(), &boardlogv1.SubmitRequest{
				BoardId: "b", Commands: generator.Commands(view.State),
			})
			if doomed := fmt.Sprint("doomed", written.Load()); written.Load()%20 == 0 {
				s.Operator.NewBoard(t, doomed)
				servertest.Must(s.Operator.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: doomed}))
			}
		}
	})
	for rounds := 0; rounds < 3 || written.Load() < 120; rounds++ {
		allAgree(t, s.Operator)
	}
	// The projector may put back a total that it had read before the damage, so do it until it shows.
	testenv.Eventually(t, "a busy counter's damage is found", func() bool {
		servertest.Must(s.live(t, "stats").UpdateByID(t.Context(), "b/0", bson.M{"$inc": bson.M{"total": 100_000}}))
		last, got := verify(t, s.Operator, true)
		if len(got) > 0 && (len(got) != 1 || !strings.HasPrefix(got[0], "DOCUMENT stats b b/0") || last.GetRepaired() != 1) {
			t.Fatalf("%v, with:\n%s", last, strings.Join(got, "\n"))
		}
		return len(got) > 0
	})
	allAgree(t, s.Operator)
}

func TestManyWritersWhileTheProjectorIsKilledAgainAndAgain(t *testing.T) {
	t.Parallel()
	const writers, boards = 32, 4
	s := newSite(t, servertest.With(func(config *services.Config) { config.Role = services.RoleAPI }))
	for i := range boards {
		s.Operator.NewBoard(t, fmt.Sprint("b", i))
	}
	each, kills := *cards/writers, max(*cards/1000, 3)
	made := each * writers
	for kill := range kills {
		projector := startProjector(t, s.Config)
		var writing sync.WaitGroup
		for writer := range writers {
			writing.Go(func() {
				for i := kill * each / kills; i < (kill+1)*each/kills; i++ {
					s.Operator.Do(t, fmt.Sprint("b", writer%boards),
						`{"createCard":{"cardId":"c%d-%d","listId":"todo","title":"A card"}}`, writer, i)
				}
			})
		}
		before := s.projected(t)
		testenv.Eventually(t, "the projector is at work", func() bool { return s.projected(t) > before })
		projector.kill()
		writing.Wait()
		s.Operator.Do(t, "b0", `{"renameList":{"listId":"done","name":"Done %d"}}`, kill)
	}
	startProjector(t, s.Config)
	allAgree(t, s.Operator)

	if count := servertest.Must(s.database.Collection("cards").CountDocuments(t.Context(), bson.M{})); count != int64(made) {
		t.Fatalf("%d cards, want %d", count, made)
	}
	for i := range boards {
		boardID := fmt.Sprint("b", i)
		counted := servertest.Must(s.Operator.Query.CountEvents(t.Context(),
			servertest.Parse[boardlogv1.CountEventsRequest](`{"boardId":%q}`, boardID)))
		if events := s.Operator.History(t, boardID, ""); int(counted.GetTotal()) != len(events) {
			t.Errorf("%s counts %d of %d events", boardID, counted.GetTotal(), len(events))
		}
	}
}

// projected returns how many events the projections have taken, all together.
func (s site) projected(t *testing.T) (events uint64) {
	for _, p := range servertest.Must(s.Operator.Admin.ListProjections(t.Context(),
		&boardlogv1.ListProjectionsRequest{})).GetProjections() {
		events += p.GetLive().GetEvents()
	}
	return events
}
