// Package projectiontest tests a projector with the real domain model, log and runner, and keeps the documents in
// memory. It needs no server.
//
// It also checks the projector's contract: the documents must be the same however the events are split into
// batches, and when a batch is delivered twice.
package projectiontest

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/validate"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/runner"
	"github.com/boardlog/boardlog/projections/store"
)

// Bench is a private event log for one test, with one projector that follows it. Its methods fail the test on any
// error.
type Bench struct {
	// UserID and Now are the actor and the time of the requests that follow. The actor is an
	// admin of every board.
	UserID string
	Now    time.Time

	t      testing.TB
	env    *testenv.LogEnv
	runner *runner.Runner
	name   string
	read   runner.Read
	// repeat causes the next batch to be delivered twice.
	repeat atomic.Bool
}

// New returns a Bench that ends with the test.
func New(t testing.TB, projector projections.Projector) *Bench {
	t.Helper()
	b := &Bench{UserID: "usr_test", Now: time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC), t: t, name: projector.Spec().Name}
	b.check(runner.Check(projector))
	b.env = testenv.Log(t)
	b.runner = runner.New(runner.Config{
		Log: b.env.Log, Feed: b.env.Feed, Boards: b.env.Boards, Store: repeating{store.NewMemory(), &b.repeat},
		Projectors: []projections.Projector{projector}, Logger: slog.New(slog.DiscardHandler),
	})
	testenv.Background(t, b.runner.Run)
	b.read.MinPosition = "0"
	b.find(store.Query{})
	return b
}

// Submit makes one request, of commands in the API's JSON, and waits until it is projected.
// It takes every command but undo.
func (b *Bench) Submit(boardID string, commands ...string) {
	b.t.Helper()
	ctx, submitted := b.t.Context(), &boardlogv1.SubmitRequest{BoardId: boardID}
	request := board.Request{
		ID: ids.New(), Target: boardID, Now: b.Now, NewID: ids.New,
		Caller: board.Caller{ID: b.UserID, Role: boardlogv1.ServerRole_SERVER_ROLE_OPERATOR},
	}
	for _, text := range commands {
		command := new(boardlogv1.Command)
		b.check(protojson.Unmarshal([]byte(text), command))
		submitted.Commands = append(submitted.Commands, command)
		if move := command.GetMoveCardToBoard(); move != nil {
			request.Other.ID = move.GetToBoardId()
		}
	}
	b.check(validate.Request(submitted))
	view, err := b.env.Boards.Current(ctx, eventlog.Board(boardID))
	b.check(err)
	other := view
	if request.Other.ID != "" {
		other, err = b.env.Boards.Current(ctx, eventlog.Board(request.Other.ID))
		b.check(err)
		request.Other.State = other.State
	}
	decision, err := board.Decide(view.State, request, submitted.GetCommands())
	b.check(err)
	b.append(boardID, view.Head, decision.Events)
	b.append(request.Other.ID, other.Head, decision.Other.Events)
}

func (b *Bench) append(boardID string, after eventlog.Mark, events []*boardlogv1.Event) {
	b.t.Helper()
	if len(events) == 0 {
		return
	}
	commit, err := eventlog.NewCommit(eventlog.Board(boardID), after, events, nil)
	b.check(err)
	b.repeat.Store(true)
	b.check(b.env.Log.Append(b.t.Context(), commit))
	b.read = runner.Read{MinPosition: commit.Position().String(), BoardIDs: []string{boardID}}
	b.find(store.Query{Limit: 1})
	b.repeat.Store(false)
}

// Documents returns the documents by id, after checking that a rebuild gives the same ones.
func (b *Bench) Documents() map[string]store.Document {
	b.t.Helper()
	b.check(b.runner.Rebuild(b.t.Context(), &boardlogv1.RebuildRequest{NoSwitch: true},
		func(step *boardlogv1.RebuildResponse) error {
			for _, difference := range step.GetDifferences() {
				b.t.Errorf("document %s is not as a rebuild makes it, so it depends on how batches are cut or repeated: %s",
					difference.GetId(), difference.GetDetail())
			}
			for _, parked := range step.GetParked() {
				b.t.Errorf("a rebuild parks board %s: %s", parked.GetBoardId(), parked.GetCause())
			}
			return nil
		}))
	byID := map[string]store.Document{}
	for _, document := range b.find(store.Query{Omit: []string{store.FieldOwner, store.FieldGuard}}) {
		byID[document.Lookup(store.FieldID).StringValue()] = document
	}
	return byID
}

func (b *Bench) find(query store.Query) []store.Document {
	b.t.Helper()
	documents, err := b.runner.Find(b.t.Context(), b.name, b.read, query)
	b.check(err)
	return documents
}

func (b *Bench) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// repeating is a store that takes a write and then fails it, so that the runner
// repeats the batch, as it would after a crash.
type repeating struct {
	store.Store
	repeat *atomic.Bool
}

func (s repeating) Collection(name string) store.Collection {
	return repeatingCollection{s.Store.Collection(name), s.repeat}
}

type repeatingCollection struct {
	store.Collection
	repeat *atomic.Bool
}

func (c repeatingCollection) Apply(ctx context.Context, term int64, rows []store.Row) ([]store.Rejection, error) {
	rejections, err := c.Collection.Apply(ctx, term, rows)
	if err == nil && c.repeat.Swap(false) {
		return nil, store.ErrFenced
	}
	return rejections, err
}
