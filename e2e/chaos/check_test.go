//go:build cluster

package chaos_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/e2e/cluster"
)

// register is a board as its writers can know it.
type register struct {
	seq   uint64
	title string
}

// registerModel says what one machine with no faults would answer: a write gets the next seq and
// replaces the title before it, and is refused exactly if its ifSeq is not the board's.
var registerModel = porcupine.Model{
	Init: func() any { return register{setUpEvents, "start"} },
	Step: func(state, input, _ any) (bool, any) {
		now, w := state.(register), input.(write)
		holds := w.request.IfSeq == nil || w.request.GetIfSeq() == now.seq
		if w.err != nil || len(w.response.GetEvents()) != 1 {
			return !holds && w.mismatched(), now
		}
		event := w.response.GetEvents()[0]
		replaced := event.GetChanges()[0].GetBefore().GetCard().GetTitle()
		return holds && event.GetSeq() == now.seq+1 && replaced == now.title, register{event.GetSeq(), w.request.GetRequestId()}
	},
}

// findings maps each broken promise to its instances.
type findings map[string][]string

func (f findings) add(promise, format string, args ...any) {
	f[promise] = append(f[promise], fmt.Sprintf(format, args...))
}

const (
	notLinearizable = "not linearizable"
	lost            = "acknowledged and lost"
	doubled         = "applied twice, or though refused"
	refusedWrongly  = "refused for no reason"
	unreadable      = "unreadable"
	watchedWrongly  = "watched wrongly"
	deniedWrongly   = "said to be missing or damaged"
)

// check holds a stopped load against the boards' histories.
func (l *load) check() findings {
	found := findings{}
	l.reader.check(found)
	for _, w := range l.writes {
		if w.err != nil && !w.mismatched() {
			found.add(refusedWrongly, "%s at %s: %v", w.request.GetRequestId(), w.answered.Format(time.TimeOnly), w.err)
		}
	}
	for _, board := range registers {
		if result := l.linearize(board); result != porcupine.Ok {
			found.add(notLinearizable, "%s: %s", board, result)
		}
	}
	sdk := l.dial(0, client.Config{})
	for _, board := range boards {
		history, err := readHistory(l.ctx, sdk, board)
		if err != nil {
			found.add(unreadable, "%s: %v", board, err)
			continue
		}
		l.checkWrites(found, board, history)
		for _, w := range l.watchers {
			if w.board == board {
				w.check(l.ctx, found, history)
			}
		}
	}
	return found
}

func (l *load) linearize(board string) porcupine.CheckResult {
	var operations []porcupine.Operation
	for _, w := range l.writes {
		if w.request.GetBoardId() == board && (w.err == nil || w.mismatched()) {
			origin := l.writes[0].sent // Differences use the monotonic clock.
			operations = append(operations, porcupine.Operation{
				ClientId: w.writer, Input: w, Call: int64(w.sent.Sub(origin)), Return: int64(w.answered.Sub(origin)),
			})
		}
	}
	return porcupine.CheckOperationsTimeout(registerModel, operations, time.Minute)
}

func readHistory(ctx context.Context, sdk *client.Client, board string) (events []*boardlogv1.Event, err error) {
	for request := (&boardlogv1.ReplayRequest{BoardId: board}); ; {
		page, err := sdk.Replay.Replay(ctx, request)
		events, request.After = append(events, page.GetEvents()...), page.GetCursor()
		if !page.GetMore() {
			return events, err
		}
	}
}

// checkWrites demands one event for each accepted request that touches the board, and no other.
func (l *load) checkWrites(found findings, board string, history []*boardlogv1.Event) {
	for _, extra := range matchWrites(found, l.writes, board, history) {
		for _, event := range extra {
			found.add(doubled, "%s on %s", describe(event), board)
		}
	}
}

// matchWrites demands an event for each accepted request that touches the board. It returns the
// other events, by request.
func matchWrites(found findings, writes []write, board string, history []*boardlogv1.Event) map[string][]*boardlogv1.Event {
	stored := map[string][]*boardlogv1.Event{}
	for _, event := range history[min(setUpEvents, len(history)):] {
		if !event.GetHousekeeping() {
			stored[event.GetRequestId()] = append(stored[event.GetRequestId()], event)
		}
	}
	for _, w := range writes {
		id, own := w.request.GetRequestId(), w.request.GetBoardId() == board
		if w.err != nil || !own && w.request.GetCommands()[0].GetMoveCardToBoard().GetToBoardId() != board {
			continue
		}
		if events := stored[id]; len(events) == 0 || own && describe(events[0]) != describe(w.response.GetEvents()[0]) {
			found.add(lost, "%s on %s", id, board)
		} else {
			stored[id] = events[1:]
		}
	}
	return stored
}

func (w *watcher) check(ctx context.Context, found findings, history []*boardlogv1.Event) {
	err := cluster.Await(ctx, "it has caught up", func(context.Context) error {
		if events, faults := w.seen(); len(events) < len(history) && len(faults) == 0 {
			return fmt.Errorf("it has %d events of %d", len(events), len(history))
		}
		return nil
	})
	if err != nil {
		w.fail(err)
	}
	events, faults := w.seen()
	for i, event := range events {
		if i >= len(history) || event != describe(history[i]) {
			faults = append(slices.Clone(faults), fmt.Sprintf("it was given %s as event %d", event, i+1))
			break
		}
	}
	for _, fault := range faults {
		found.add(watchedWrongly, "%s: %s", w.name, fault)
	}
}

func (f findings) report(t *testing.T) {
	t.Helper()
	for promise, instances := range f {
		t.Errorf("%d times %s: %q", len(instances), promise, instances[:min(len(instances), 10)])
	}
}

// mustHold fails the test at any broken promise, and logs the run's figures.
func (l *load) mustHold() {
	l.t.Helper()
	l.check().report(l.t)
	accepted, longest := 0, time.Duration(0)
	for _, w := range l.writes {
		longest = max(longest, w.answered.Sub(w.sent))
		if w.err == nil {
			accepted++
		}
	}
	l.t.Logf("%d writes accepted and %d refused, the slowest in %v; %d watchers; %s",
		accepted, len(l.writes)-accepted, longest.Round(100*time.Millisecond), len(l.watchers), l.reader)
}
