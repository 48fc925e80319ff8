package runner

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
	"github.com/boardlog/boardlog/projections/store"
)

// titles projects each card's title.
type titles struct {
	name      string
	version   int
	fromState bool
	// before runs at the start of each batch, and may fail it.
	before func(projections.Batch) error
}

func (p titles) Spec() projections.Spec {
	return projections.Spec{
		Name: cmp.Or(p.name, "titles"), Version: cmp.Or(p.version, 1), Indexes: []store.Index{{"title"}}, FromState: p.fromState,
	}
}

func (p titles) Project(_ context.Context, batch projections.Batch) iter.Seq2[store.Write, error] {
	return func(yield func(store.Write, error) bool) {
		if p.before != nil {
			if err := p.before(batch); err != nil {
				yield(store.Write{}, err)
				return
			}
		}
		var keys []string
		for _, event := range batch.Events {
			keys = append(keys, event.GetChanges()[0].GetKey())
		}
		if len(batch.Events) == 0 {
			for record := range batch.State.WithPrefix(api.CardKey("")) {
				keys = append(keys, record.GetKey())
			}
		}
		for _, key := range keys {
			write := store.Write{ID: batch.BoardID + "/" + api.IDOf(key)}
			if card := batch.State.Get(key).GetCard(); card != nil {
				write.Document = bson.M{"title": card.GetTitle(), "_length": len(card.GetTitle())}
			}
			if !yield(write, nil) {
				return
			}
		}
	}
}

// world is a real log, a store, and the titles that the store should come to hold.
type world struct {
	*testenv.LogEnv
	t     testing.TB
	store store.Store
	// database is nil for the store in memory.
	database *mongo.Database

	heads    map[string]eventlog.Mark
	want     map[string]string
	position string
}

func newWorld(t testing.TB, env *testenv.LogEnv) *world {
	return &world{LogEnv: env, t: t, store: store.NewMemory(), heads: map[string]eventlog.Mark{}, want: map[string]string{}}
}

func mongoWorld(t testing.TB) *world {
	w := newWorld(t, testenv.Log(t))
	uri, database := testenv.Mongo(t)
	w.store = openMongo(t, uri, database)
	client, err := mongo.Connect(options.Client().ApplyURI(uri))
	check(t, err)
	t.Cleanup(func() { check(t, client.Disconnect(context.Background())) })
	w.database = client.Database(database)
	return w
}

func openMongo(t testing.TB, uri, database string) store.Store {
	opened, err := store.OpenMongo(t.Context(), uri, database)
	check(t, err)
	t.Cleanup(func() { _ = opened.Close() })
	return opened
}

func eachStore(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) {
		t.Parallel()
		test(t, newWorld(t, testenv.Log(t)))
	})
	t.Run("mongo", func(t *testing.T) {
		t.Parallel()
		test(t, mongoWorld(t))
	})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t testing.TB, err error, want boardlogv1.Reason) {
	t.Helper()
	if refusal.ReasonOf(err) != want {
		t.Fatalf("got %v, want %v", err, want)
	}
}

// titled returns the event that sets a card's title or, given "", deletes the card.
func (w *world) titled(boardID, cardID, title string) *boardlogv1.Event {
	change := &boardlogv1.Change{Key: api.CardKey(cardID)}
	delete(w.want, boardID+"/"+cardID)
	if title != "" {
		w.want[boardID+"/"+cardID] = title
		change.After = &boardlogv1.Record{
			Key: change.GetKey(), Value: &boardlogv1.Record_Card{Card: &boardlogv1.Card{Title: title}},
		}
	}
	return &boardlogv1.Event{Type: api.EventCardCreated, Changes: []*boardlogv1.Change{change}}
}

func (w *world) put(boardID, cardID, title string) {
	w.append(w.commit(boardID, w.titled(boardID, cardID, title)))
}

func (w *world) commit(boardID string, events ...*boardlogv1.Event) *eventlog.Commit {
	head := w.heads[boardID]
	for i, event := range events {
		event.Seq, event.Time = head.Seq+uint64(i)+1, timestamppb.Now()
	}
	commit, err := eventlog.NewCommit(eventlog.Board(boardID), head, events, nil)
	check(w.t, err)
	w.heads[boardID] = commit.Mark
	return commit
}

func (w *world) append(commits ...*eventlog.Commit) {
	check(w.t, w.Log.Append(w.t.Context(), commits...))
	for _, commit := range commits {
		w.heads[commit.Key.BoardID()], w.position = commit.Mark, commit.Position().String()
	}
}

func (w *world) purge(boardID string) {
	w.append(w.commit(boardID, &boardlogv1.Event{Type: api.EventBoardPurged}))
	check(w.t, w.Log.Purge(w.t.Context(), eventlog.Board(boardID), w.heads[boardID]))
	w.forget(boardID)
}

func (w *world) forget(boardID string) {
	maps.DeleteFunc(w.want, func(id, _ string) bool { return strings.HasPrefix(id, boardID+"/") })
}

// node is a Runner with short waits.
type node struct {
	*Runner
	*projection
	w    *world
	stop func()
}

// node returns a runner that is not started.
func (w *world) node(projector projections.Projector, changes ...func(*projection)) *node {
	runner := New(Config{
		Log: w.Log, Feed: w.Feed, Boards: w.Boards, Store: w.store, Projectors: []projections.Projector{projector},
		Logger: slog.New(slog.DiscardHandler),
	})
	n := &node{Runner: runner, projection: runner.projections[0], w: w}
	n.timing.lease.Renew = 100 * time.Millisecond
	n.timing.lease.Poll = 20 * time.Millisecond
	n.timing.lease.Expiry = testenv.Patience
	n.timing.retry = 20 * time.Millisecond
	n.timing.batchDelay = 20 * time.Millisecond
	n.timing.cleanup = 200 * time.Millisecond
	n.timing.positionWait = testenv.Patience / 2
	n.timing.rebuildWait, n.timing.cacheAge = 0, 0
	n.timing.progress = 25 * time.Millisecond
	n.timing.unattended, n.timing.failing = testenv.Patience, testenv.Patience
	for _, change := range changes {
		change(n.projection)
	}
	return n
}

func (w *world) start(projector projections.Projector, changes ...func(*projection)) *node {
	n := w.node(projector, changes...)
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	running.Go(func() { n.Run(ctx) })
	n.stop = func() {
		cancel()
		running.Wait()
	}
	w.t.Cleanup(n.stop)
	return n
}

// useStore replaces the store of a projection that has not started.
func (p *projection) useStore(replacement store.Store) {
	p.store, p.checkpoints = replacement, checkpoint.NewStore(replacement, checkpoint.ID(p.spec))
}

func impatient(p *projection) { p.timing.lease.Expiry = 300 * time.Millisecond }

func batchesOf(commits int) func(*projection) {
	return func(p *projection) { p.batchCommits = commits }
}

func titlesOf(documents []store.Document) map[string]string {
	found := map[string]string{}
	for _, document := range documents {
		found[document.Lookup(store.FieldID).StringValue()] = document.Lookup("title").StringValue()
	}
	return found
}

func (n *node) titles(read Read) (map[string]string, error) {
	documents, err := n.Find(n.w.t.Context(), n.spec.Name, read, store.Query{})
	return titlesOf(documents), err
}

// agrees checks that a read of the last write finds exactly what the log says.
func (n *node) agrees() {
	n.w.t.Helper()
	got, err := n.titles(Read{MinPosition: cmp.Or(n.w.position, "0")})
	check(n.w.t, err)
	if !maps.Equal(got, n.w.want) {
		n.w.t.Fatalf("the documents are %v, want %v", got, n.w.want)
	}
}

func (n *node) described() *boardlogv1.Projection {
	all, err := n.Status(n.w.t.Context())
	check(n.w.t, err)
	return all[0]
}

// rebuild returns the last report.
func (n *node) rebuild() (last *boardlogv1.RebuildResponse) {
	check(n.w.t, n.Rebuild(n.w.t.Context(), &boardlogv1.RebuildRequest{Keep: durationpb.New(0)},
		func(progress *boardlogv1.RebuildResponse) error {
			last = progress
			return nil
		}))
	return last
}

// askAndHangUp asks for a rebuild, and hangs up.
func (n *node) askAndHangUp() {
	hungUp := errors.New("hung up")
	if err := n.Rebuild(n.w.t.Context(), &boardlogv1.RebuildRequest{},
		func(*boardlogv1.RebuildResponse) error { return hungUp }); !errors.Is(err, hungUp) {
		n.w.t.Fatal(err)
	}
}

func (w *world) collections() []string {
	names, err := w.store.Collections(w.t.Context(), "titles")
	check(w.t, err)
	return names
}

// inView returns what an outside reader of MongoDB sees.
func (w *world) inView() []store.Document {
	cursor, err := w.database.Collection("titles").Find(w.t.Context(), bson.D{})
	const collectionDropped = 175
	if failure, ok := errors.AsType[mongo.ServerError](err); ok && failure.HasErrorCode(collectionDropped) {
		return w.inView()
	}
	check(w.t, err)
	var documents []store.Document
	check(w.t, cursor.All(w.t.Context(), &documents))
	return documents
}

// gate holds up the first goroutine that passes it once it is armed.
type gate struct {
	t                 testing.TB
	armed             atomic.Bool
	reached, released chan struct{}
}

func newGate(t testing.TB) *gate {
	return &gate{t: t, reached: make(chan struct{}), released: make(chan struct{})}
}

func (g *gate) pass() {
	if g.armed.Swap(false) {
		close(g.reached)
		select {
		case <-g.released:
		case <-g.t.Context().Done():
		}
	}
}

func (g *gate) await() {
	g.t.Helper()
	select {
	case <-g.reached:
	case <-time.After(testenv.Patience):
		g.t.Fatal("nothing reached the gate")
	}
}
