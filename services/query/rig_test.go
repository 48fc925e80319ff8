package query

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/internal/storage/accounts"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/activity"
	"github.com/boardlog/boardlog/projections/boards"
	"github.com/boardlog/boardlog/projections/cards"
	"github.com/boardlog/boardlog/projections/runner"
	"github.com/boardlog/boardlog/projections/stats"
	"github.com/boardlog/boardlog/projections/store"
	"github.com/boardlog/boardlog/projections/workspaces"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/command"
	"github.com/boardlog/boardlog/services/users"
)

var allProjections = []string{documents.Cards, documents.Boards, documents.Workspaces, documents.Activities, documents.Stats}

// rig is a real log whose runners a test starts, stops and looks into.
type rig struct {
	*testenv.LogEnv
	commands command.Service
	admin    *boardlogv1.User
	position string
}

func newRig(t testing.TB) *rig {
	t.Helper()
	env := testenv.Log(t)
	stored, err := accounts.Open(t.Context(), env.Conn, env.Log)
	if err != nil {
		t.Fatal(err)
	}
	directory := users.NewDirectory(users.Config{Conn: env.Conn, Store: stored, Logger: testenv.Logger(t)})
	writer := command.NewWriter(env.Log, env.Boards, testenv.Logger(t))
	t.Cleanup(writer.Close)
	testenv.Background(t, directory.Run)
	r := &rig{LogEnv: env, commands: command.Service{Writer: writer, Users: directory}}
	r.admin = r.newUser(t, "admin")
	return r
}

func as(t testing.TB, user *boardlogv1.User) context.Context { return auth.WithUser(t.Context(), user) }

var operator = &boardlogv1.User{Id: "usr_operator", Role: boardlogv1.ServerRole_SERVER_ROLE_OPERATOR}

func (r *rig) newUser(t testing.TB, name string) *boardlogv1.User {
	t.Helper()
	created, err := auth.Service{Users: r.commands.Users}.CreateUser(as(t, operator), &boardlogv1.CreateUserRequest{Name: name})
	if err != nil {
		t.Fatal(err)
	}
	return created.GetUser()
}

func parse[M proto.Message](t testing.TB, message M, format string, args ...any) M {
	t.Helper()
	if err := protojson.Unmarshal(fmt.Appendf(nil, format, args...), message); err != nil {
		t.Fatal(err)
	}
	return message
}

func (r *rig) do(t testing.TB, boardID, commands string, args ...any) {
	t.Helper()
	request := parse(t, new(boardlogv1.SubmitRequest), `{"commands":[`+commands+`]}`, args...)
	request.BoardId = boardID
	response, err := r.commands.Submit(as(t, r.admin), request)
	if err != nil {
		t.Fatal(err)
	}
	r.position = response.GetPosition()
}

func (r *rig) create(t testing.TB, boardID string, events []*boardlogv1.Event) {
	t.Helper()
	head, err := r.commands.Writer.Create(t.Context(), boardID, events)
	if err != nil {
		t.Fatal(err)
	}
	r.position = head.Position().String()
}

func mongoStore(t testing.TB) store.Store {
	t.Helper()
	uri, database := testenv.Mongo(t)
	opened, err := store.OpenMongo(t.Context(), uri, database)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { opened.Close() })
	return opened
}

// project runs all built-in projectors, as projectOnly does.
func (r *rig) project(t testing.TB, into store.Store, batchCommits int) (service Service, stop func()) {
	t.Helper()
	return r.projectOnly(t, into, batchCommits,
		cards.Projector{}, boards.Projector{}, workspaces.Projector{}, activity.Projector{}, stats.Projector{})
}

// projectOnly starts a runner, and returns once each of its projections can answer a query.
func (r *rig) projectOnly(
	t testing.TB, into store.Store, batchCommits int, projectors ...projections.Projector,
) (service Service, stop func()) {
	t.Helper()
	service, stop = r.startRunner(t, into, batchCommits, projectors...)
	ctx, cancel := context.WithTimeout(t.Context(), 2*testenv.Patience)
	defer cancel()
	service.Runner.AwaitFirstGenerations(ctx)
	if ctx.Err() != nil {
		t.Fatal("gave up waiting until every projection has a live generation")
	}
	return service, stop
}

// startRunner runs projectors into a store until stop, or until the test ends. It waits for nothing.
func (r *rig) startRunner(
	t testing.TB, into store.Store, batchCommits int, projectors ...projections.Projector,
) (service Service, stop func()) {
	engine := runner.New(runner.Config{
		Log: r.Log, Feed: r.Feed, Boards: r.Boards, Store: into, Logger: testenv.Logger(t), BatchCommits: batchCommits,
		Projectors: projectors,
	})
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { engine.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return Service{Runner: engine, Log: r.Log, Boards: r.Boards, Summaries: r.Summaries}, stop
}

// stored waits for a projection to reach the last write, and returns up to limit documents.
func (r *rig) stored(t testing.TB, service Service, projection string, limit int) []store.Document {
	t.Helper()
	read, all := runner.Read{MinPosition: r.position}, store.Query{Sort: []string{store.FieldID}, Limit: limit}
	// Each attempt waits, but on a busy machine not for long enough.
	for attempt := 1; ; attempt++ {
		found, err := service.Runner.Find(t.Context(), projection, read, all)
		if err == nil {
			return found
		}
		if refusal.ReasonOf(err) != refusal.Unavailable || attempt == 12 {
			t.Fatal(err)
		}
	}
}

func (r *rig) catchUp(t testing.TB, service Service) {
	t.Helper()
	for _, projection := range allProjections {
		r.stored(t, service, projection, 1)
	}
}
