package board_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"buf.build/go/protovalidate"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

var seeds = flag.Uint64("seeds", 3, "how many seeds each property is tried with")

// walk sends random requests to two boards, and calls check after each that changes something.
func walk(t *testing.T, without []string, check func(t *testing.T, w *world, step walkStep)) {
	t.Helper()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w, generator := started(t), boardtest.NewGenerator(seed)
			generator.Users, generator.Without = []string{"usr_cy", "usr_dee"}, without
			generator.Files = boardtest.FileIDs
			const requests = 400
			changed := 0
			for i := range requests {
				step := walkStep{caller: []board.Caller{ann, ann, bob}[i%3], boardID: "main", otherID: "other", last: i >= requests-1}
				if i%4 == 0 {
					step.boardID, step.otherID = "other", "main"
				}
				step.before, step.otherBefore = w.state(step.boardID), w.state(step.otherID)
				generator.Other = board.Other{ID: step.otherID, State: step.otherBefore}
				var err error
				step.commands = generator.Commands(step.before)
				step.decision, err = w.submit(step.caller, step.boardID, "", step.commands...)
				if err != nil && refusal.ReasonOf(err) == boardlogv1.Reason_REASON_UNSPECIFIED {
					t.Fatalf("%v: %v", step.commands, err)
				}
				if len(step.decision.Events) > 0 {
					changed++
				}
				if len(step.decision.Events) > 0 || step.last {
					check(t, w, step)
				}
			}
			if changed < requests/2 {
				t.Fatalf("only %d of %d requests changed anything", changed, requests)
			}
		})
	}
}

type walkStep struct {
	caller              board.Caller
	boardID, otherID    string
	before, otherBefore *board.State
	commands            []*boardlogv1.Command
	decision            board.Decision
	last                bool
}

func TestUndoRestoresTheRecordsAndRedoTheChange(t *testing.T) {
	walk(t, []string{"redact"}, func(t *testing.T, w *world, step walkStep) {
		if len(step.decision.Events) == 0 {
			return
		}
		after, otherAfter := w.state(step.boardID), w.state(step.otherID)
		for _, want := range [][2]*board.State{{step.before, step.otherBefore}, {after, otherAfter}} {
			if _, err := w.submit(step.caller, step.boardID, "", undoOf(w.state(step.boardID).Seq())); err != nil {
				t.Fatalf("undoing %v: %v", step.commands, err)
			}
			requireSameRecords(t, fmt.Sprint(step.commands), want[0], w.state(step.boardID))
			requireSameRecords(t, fmt.Sprint(step.commands), want[1], w.state(step.otherID))
		}
	})
}

func TestEveryHistoryIsWellFormed(t *testing.T) {
	walk(t, nil, func(t *testing.T, w *world, step walkStep) {
		for i, event := range step.decision.Events {
			if event.GetRequestContinues() != (i < len(step.decision.Events)-1) || event.GetActorId() != step.caller.ID {
				t.Fatalf("event %d of %d: %v", i, len(step.decision.Events), event)
			}
			if half := event.GetOtherHalf(); half != nil && w.logs[step.otherID][half.GetSeq()-1].GetOtherHalf().GetSeq() != event.GetSeq() {
				t.Fatalf("the other half of %v doesn't link back", event)
			}
		}
		if !step.last {
			return
		}
		for boardID, log := range w.logs {
			for name, events := range map[string][]*boardlogv1.Event{"as stored": log, "as replayed": w.replay(boardID)} {
				state, err := board.CheckHistory(events)
				if err != nil {
					t.Fatalf("%s %s: %v", boardID, name, err)
				}
				requireSameRecords(t, name, w.state(boardID), state)
			}
			copied, err := board.Copy(w.state(boardID), w.request(bob, "copy", ""), "", "")
			if err == nil {
				_, err = board.CheckHistory(copied.Events)
			}
			if err != nil || copied.State.CardCount() != w.state(boardID).CardCount() {
				t.Fatalf("the copy of %s: %v", boardID, err)
			}
		}
	})
}

func TestDecidingChangesNoEarlierStateOrEvent(t *testing.T) {
	type kept struct {
		state  *board.State
		events []*boardlogv1.Event
	}
	copies := map[*world][]*boardlogv1.Event{}
	earlier := map[*world][]kept{}
	walk(t, nil, func(t *testing.T, w *world, step walkStep) {
		for _, event := range w.logs["main"][len(copies[w]):] {
			copies[w] = append(copies[w], proto.CloneOf(event))
		}
		if w.requests%20 == 0 {
			earlier[w] = append(earlier[w], kept{w.state("main"), copies[w]})
		}
		if !step.last {
			return
		}
		replayed := w.replay("main")
		for _, then := range earlier[w] {
			blanked := w.state("main").BlankPast(then.state)
			requireSameRecords(t, "the blanked past", board.Empty().Apply(replayed[:len(then.events)]...), blanked)
			requireSameRecords(t, "an earlier state", board.Empty().Apply(then.events...), then.state)
		}
		if !slices.EqualFunc(copies[w], w.logs["main"], func(a, b *boardlogv1.Event) bool { return proto.Equal(a, b) }) {
			t.Fatal("a stored event was changed")
		}
	})
}

func TestACardIsOnOneBoardAndHasARankOfItsOwn(t *testing.T) {
	walk(t, nil, func(t *testing.T, w *world, step walkStep) {
		state := w.state(step.boardID)
		for list := range state.Lists() {
			listID, last, open := api.IDOf(list.GetKey()), "", 0
			for card := range state.Cards(listID) {
				if card.GetCard().GetRank() <= last || w.state(step.otherID).Get(card.GetKey()) != nil {
					t.Fatalf("after %v: %v follows rank %q, or is on both boards", step.commands, card, last)
				}
				last = card.GetCard().GetRank()
				if !card.GetCard().GetArchived() {
					open++
				}
			}
			if open != state.OpenCards(listID) {
				t.Fatalf("list %s has %d open cards, and its tally is %d", listID, open, state.OpenCards(listID))
			}
		}
	})
}

func TestDiffTurnsOneStateIntoAnotherFromAnyKeyOn(t *testing.T) {
	walk(t, nil, func(t *testing.T, w *world, step walkStep) {
		if !step.last {
			return
		}
		log, to := w.logs["main"], w.state("main")
		from := board.Empty().Apply(log[:len(log)/2]...)
		changes := slices.Collect(board.Diff(from, to, ""))
		got, want := slices.Collect(from.Apply(&boardlogv1.Event{Changes: changes}).WithPrefix("")), slices.Collect(to.WithPrefix(""))
		if !slices.EqualFunc(got, want, func(a, b *boardlogv1.Record) bool { return proto.Equal(a, b) }) {
			t.Fatal("applying the diff gives another state")
		}
		for i, change := range changes {
			if rest := slices.Collect(board.Diff(from, to, change.GetKey())); len(rest) != len(changes)-i-1 {
				t.Fatalf("%d changes after number %d of %d", len(rest), i, len(changes))
			}
		}
	})
}

func TestRandomCommandsPassValidation(t *testing.T) {
	walk(t, nil, func(t *testing.T, _ *world, step walkStep) {
		for _, command := range step.commands {
			if err := protovalidate.Validate(command); err != nil {
				t.Fatalf("%v: %v", command, err)
			}
		}
	})
}
