package board_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

var (
	ann = board.Caller{ID: "usr_ann"}
	bob = board.Caller{ID: "usr_bob"}
)

var uploaded = boardtest.Files()

// world keeps logs in memory and does for the domain model what the command service does.
type world struct {
	states     map[string]*board.State
	logs       map[string][]*boardlogv1.Event
	workspaces map[string]*board.State
	now        time.Time
	ids        int
	requests   int
	isolated   bool
}

func newWorld() *world {
	return &world{
		states: map[string]*board.State{}, logs: map[string][]*boardlogv1.Event{}, workspaces: map[string]*board.State{},
		now: time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC),
	}
}

// clone returns a world that can be changed without changing this one.
func (w *world) clone() *world {
	cloned := *w
	cloned.states, cloned.logs = maps.Clone(w.states), maps.Clone(w.logs)
	for boardID, log := range cloned.logs {
		cloned.logs[boardID] = slices.Clip(log)
	}
	return &cloned
}

func (w *world) state(boardID string) *board.State { return cmp.Or(w.states[boardID], board.Empty()) }

func (w *world) request(caller board.Caller, target, requestID string) board.Request {
	w.now, w.requests, caller.Workspaces = w.now.Add(time.Second), w.requests+1, w.workspaces
	caller.Isolated = w.isolated
	return board.Request{
		ID: cmp.Or(requestID, fmt.Sprint("r", w.requests)), Target: target, Caller: caller, Now: w.now,
		NewID:  func() string { w.ids++; return fmt.Sprint("new", w.ids) },
		Undone: map[int]board.Undone{}, Files: uploaded,
	}
}

func (w *world) submit(caller board.Caller, boardID, requestID string, commands ...*boardlogv1.Command) (board.Decision, error) {
	request := w.request(caller, boardID, requestID)
	others := board.NeedsOf(commands).OtherBoards
	var undoneHere, undoneThere []*boardlogv1.Event
	for i, command := range commands {
		if command.GetUndo() == nil {
			continue
		}
		undone := board.Undone{Events: w.find(boardID, caller.ID, command.GetUndo())}
		for _, event := range undone.Events {
			if half := event.GetOtherHalf(); half != nil {
				undone.OtherEvents = w.find(half.GetBoardId(), "", undoOf(half.GetSeq()).GetUndo())
				others = append(others, half.GetBoardId())
			}
		}
		request.Undone[i] = undone
		undoneHere, undoneThere = append(undoneHere, undone.Events...), append(undoneThere, undone.OtherEvents...)
	}
	request.Moderation = map[string]board.Moderation{boardID: w.moderation(boardID, undoneHere)}
	if len(board.RestoredKeys(commands)) > 0 {
		request.Removals = board.Removals{}.With(w.logs[boardID])
	}
	if len(others) > 0 && others[0] != boardID {
		request.Other = board.Other{ID: others[0], State: w.state(others[0])}
		request.Moderation[others[0]] = w.moderation(others[0], undoneThere)
	}
	decision, err := board.Decide(w.state(boardID), request, commands)
	w.keep(boardID, decision.Outcome)
	w.keep(request.Other.ID, decision.Other)
	return decision, err
}

func (w *world) moderation(boardID string, undone []*boardlogv1.Event) board.Moderation {
	moderation := board.ModerationFor(undone)
	if moderation.From() == 0 {
		return moderation
	}
	return moderation.With(w.logs[boardID][moderation.From()-1:])
}

func (w *world) keep(boardID string, outcome board.Outcome) {
	if len(outcome.Events) > 0 {
		w.states[boardID], w.logs[boardID] = outcome.State, append(w.logs[boardID], outcome.Events...)
	}
}

// must submits commands, given as JSON, that have to be accepted.
func (w *world) must(tb testing.TB, caller board.Caller, boardID string, commands ...string) []*boardlogv1.Event {
	tb.Helper()
	decision, err := w.submit(caller, boardID, "", boardtest.Parse(commands...)...)
	if err != nil {
		tb.Fatalf("%.200s: %v", commands, err)
	}
	return decision.Events
}

func (w *world) find(boardID, actorID string, undo *boardlogv1.Undo) []*boardlogv1.Event {
	log, requestID := w.logs[boardID], undo.GetRequestId()
	if seq := undo.GetSeq(); seq > 0 && seq <= uint64(len(log)) {
		actorID, requestID = log[seq-1].GetActorId(), log[seq-1].GetRequestId()
	}
	var events []*boardlogv1.Event
	for _, event := range log {
		if event.GetRequestId() == requestID && event.GetActorId() == actorID {
			events = append(events, w.state(boardID).Blank(event))
		}
	}
	return events
}

// replay returns a board's history as readers get it.
func (w *world) replay(boardID string) []*boardlogv1.Event {
	var events []*boardlogv1.Event
	for _, event := range w.logs[boardID] {
		events = append(events, w.state(boardID).Blank(event))
	}
	return events
}

// started returns a world with the boards "main" and "other", each with the list "todo".
func started(tb testing.TB) *world {
	tb.Helper()
	w := newWorld()
	for _, id := range []string{"main", "other"} {
		w.must(tb, ann, id, `{"createBoard": {"name": "Board"}}`, `{"createList": {"listId": "todo", "name": "To do"}}`,
			`{"setMember": {"userId": "usr_bob", "role": "ROLE_ADMIN"}}`)
	}
	return w
}

func undoOf(seq uint64) *boardlogv1.Command {
	return &boardlogv1.Command{Kind: &boardlogv1.Command_Undo{Undo: &boardlogv1.Undo{Target: &boardlogv1.Undo_Seq{Seq: seq}}}}
}

func requireSameRecords(tb testing.TB, what string, want, got *board.State) {
	tb.Helper()
	for change := range board.Diff(want, got, "") {
		tb.Fatalf("%s: %s is %v, want %v", what, change.GetKey(), change.GetAfter(), change.GetBefore())
	}
}

func requireRefusal(tb testing.TB, err error, want boardlogv1.Reason) *boardlogv1.Refusal {
	tb.Helper()
	refused, ok := errors.AsType[*refusal.Error](err)
	if !ok || refused.Detail.GetReason() != want {
		tb.Fatalf("got %s (%v), want %s", refusal.ReasonOf(err), err, want)
	}
	return refused.Detail
}

// inject appends an event that no command gives, as another build or an import might.
func (w *world) inject(boardID string, changes ...*boardlogv1.Change) {
	state, request := w.state(boardID), w.request(ann, boardID, "")
	for _, change := range changes {
		change.Before = state.Get(change.GetKey())
	}
	event := &boardlogv1.Event{
		Seq: state.Seq() + 1, Type: "future.happened", Time: timestamppb.New(request.Now),
		ActorId: ann.ID, RequestId: request.ID, Changes: changes,
	}
	w.keep(boardID, board.Outcome{Events: []*boardlogv1.Event{event}, State: state.Apply(event)})
}

func put(record *boardlogv1.Record) *boardlogv1.Change {
	return &boardlogv1.Change{Key: record.GetKey(), After: record}
}
