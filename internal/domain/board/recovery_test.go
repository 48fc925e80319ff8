package board_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// recovered is what a bulk undo or a rewind of the board "main" did.
type recovered struct {
	id        string
	events    int
	conflicts []*boardlogv1.RecoveryConflict
}

func (w *world) newRecovery() *recovered {
	w.requests++
	return &recovered{id: api.RecoveryPrefix + ids.Derived(fmt.Sprint(w.requests))}
}

// step decides and keeps a step, as the recovery service does. move may be nil.
func (w *world) step(
	t *testing.T, r *recovered, caller board.Caller, move *boardlogv1.Event,
	decide func(*board.State, board.Request, board.Half) (board.Step, error),
) board.Step {
	t.Helper()
	request, half := w.request(caller, "main", r.id+"-"+ids.New()), board.Half{}
	if link := move.GetOtherHalf(); link != nil {
		request.Other = board.Other{ID: link.GetBoardId(), State: w.state(link.GetBoardId())}
		half.Event = w.logs[link.GetBoardId()][link.GetSeq()-1]
	}
	step, err := decide(w.state("main"), request, half)
	if err != nil {
		t.Fatal(err)
	}
	w.keep("main", step.Outcome)
	w.keep(request.Other.ID, step.Other)
	r.events, r.conflicts = r.events+len(step.Events), append(r.conflicts, step.Conflicts...)
	return step
}

func (w *world) rewind(t *testing.T, seq int) *recovered {
	t.Helper()
	r, plan := w.newRecovery(), board.NewRewind(w.past(seq), nil)
	for _, event := range w.logs["main"][seq:] {
		plan.Scan(event)
	}
	for _, boardID := range plan.Visited() {
		plan.RedactLike(boardID, w.state(boardID))
	}
	if err := plan.Start(w.state("main")); err != nil {
		t.Fatal(err)
	}
	for plan.Remaining() > 0 {
		plan.Advance(w.step(t, r, ann, plan.NextMove(), plan.Decide))
	}
	return r
}

func (w *world) past(seq int) *board.State {
	return w.state("main").BlankPast(board.Empty().Apply(w.logs["main"][:seq]...))
}

// bulkUndo reverses one event in each step, and stops early after the given number of steps unless that is zero.
func (w *world) bulkUndo(t *testing.T, caller board.Caller, selection board.Selection, steps int) *recovered {
	t.Helper()
	r, log := w.newRecovery(), w.logs["main"]
	selection.OwnID = r.id
	plan := board.NewBulkUndo(selection, caller, uint64(len(log)))
	for _, event := range log {
		plan.Scan(event, "")
	}
	for _, event := range slices.Backward(log) {
		if plan.First() == 0 || event.GetSeq() < plan.First() || !plan.Look(event) {
			continue
		}
		step := w.step(t, r, caller, event, func(state *board.State, request board.Request, half board.Half) (board.Step, error) {
			return plan.Decide(state, request, []*boardlogv1.Event{event}, half)
		})
		plan.Observe(step.Events)
		if len(step.Conflicts) > 0 {
			plan.Leave(event.GetSeq())
		}
		if steps--; steps == 0 {
			break
		}
	}
	return r
}

func (r *recovered) requireNoConflicts(t *testing.T) {
	t.Helper()
	if len(r.conflicts) > 0 {
		t.Fatalf("%d conflicts, the first being %v", len(r.conflicts), r.conflicts[0])
	}
}

// filtered returns a state with the records that edit returns, which may be nil.
func filtered(state *board.State, edit func(*boardlogv1.Record) *boardlogv1.Record) *board.State {
	return board.Restore(func(yield func(board.Entry) bool) {
		for entry := range state.From("") {
			if entry.Record = edit(entry.Record); entry.Record != nil && !yield(entry) {
				return
			}
		}
	}, state.Seq(), state.Time())
}

func without(state *board.State, prefixes ...string) *board.State {
	return filtered(state, func(record *boardlogv1.Record) *boardlogv1.Record {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(record.GetKey(), prefix) }) {
			return nil
		}
		return record
	})
}

func (w *world) requireSoundHistories(t *testing.T) {
	t.Helper()
	for boardID, log := range w.logs {
		if _, err := board.CheckHistory(log); err != nil {
			t.Fatalf("board %s: %v", boardID, err)
		}
	}
	for record := range w.state("main").WithPrefix(api.CardKey("")) {
		if w.state("other").Get(record.GetKey()) != nil {
			t.Fatalf("%s is on both boards", record.GetKey())
		}
	}
}

// shown leaves out access and redactions, and the empty records that blanking leaves in a past state.
func shown(state *board.State) *board.State {
	return filtered(without(state, api.MemberKey(""), api.RedactionKey("")), func(record *boardlogv1.Record) *boardlogv1.Record {
		if record.GetDescription() != nil && proto.Size(record.GetDescription()) == 0 ||
			record.GetFieldValue() != nil && proto.Size(record.GetFieldValue()) == 0 ||
			record.GetData() != nil && record.GetData().GetValue() == nil {
			return nil
		}
		return record
	})
}

func TestARewindGivesTheRecordsOfThatPointAndCanBeUndone(t *testing.T) {
	walk(t, []string{"moveCardToBoard"}, func(t *testing.T, w *world, step walkStep) {
		if !step.last {
			return
		}
		random := rand.New(rand.NewPCG(w.state("main").Seq(), 0))
		for range 2 {
			seq, before := 1+random.IntN(len(w.logs["main"])), w.state("main")
			rewound := w.rewind(t, seq)
			rewound.requireNoConflicts(t)
			requireSameRecords(t, fmt.Sprint("rewound to ", seq), shown(w.past(seq)), shown(w.state("main")))
			for change := range board.Diff(before, w.state("main"), "") {
				if strings.HasPrefix(change.GetKey(), api.MemberKey("")) || strings.HasPrefix(change.GetKey(), api.RedactionKey("")) {
					t.Fatalf("the rewind changed %s", change.GetKey())
				}
			}
			if again := w.rewind(t, seq); again.events > 0 {
				t.Fatalf("a second rewind wrote %d events", again.events)
			}
			undone := w.clone()
			undone.bulkUndo(t, ann, board.Selection{RecoveryIDs: []string{rewound.id}}, 0).requireNoConflicts(t)
			requireSameRecords(t, "after undoing the rewind", before, undone.state("main"))
		}
		w.requireSoundHistories(t)
	})
}

func TestARewindMovesCardsBackOrSaysWhyNot(t *testing.T) {
	walk(t, []string{"redact"}, func(t *testing.T, w *world, step walkStep) {
		if !step.last {
			return
		}
		for _, seq := range []int{len(w.logs["main"]) * 3 / 4, len(w.logs["main"]) / 4, len(w.logs["main"])} {
			left := []string{api.LabelKey(""), api.FieldKey("")} // A card that stays keeps its labels and fields.
			rewound := w.rewind(t, seq)
			if len(rewound.conflicts) == 0 {
				left = nil
			}
			for _, conflict := range rewound.conflicts {
				left = append(left, conflict.GetKey(), api.MovedCardKey(api.IDOf(conflict.GetKey())))
			}
			requireSameRecords(t, fmt.Sprint("rewound to ", seq), without(shown(w.past(seq)), left...), without(shown(w.state("main")), left...))
			w.requireSoundHistories(t)
		}
	})
}

// sharedKinds change what both actors depend on.
var sharedKinds = []string{
	"updateBoard", "renameList", "updateList", "moveList", "deleteList", "updateLabel", "deleteLabel", "updateField", "moveField",
	"deleteField", "setNamespace", "deleteNamespace", "undo", "redact",
}

// twoActors returns a world in which Ann and Bob have worked in turn, each on cards of their own, and one with only
// Ann's work. Bob's began at the time returned.
func twoActors(t *testing.T, seed uint64) (both, alone *world, since time.Time) {
	both = started(t)
	both.must(t, ann, "main", `{"createList": {"listId": "done", "name": "Done"}}`, `{"createLabel": {"labelId": "bug"}}`,
		`{"createField": {"fieldId": "cost", "name": "Cost", "type": "FIELD_TYPE_NUMBER"}}`)
	annsCards, bobsCards := fmt.Sprintf("cards/g%d-", 2*seed), fmt.Sprintf("cards/g%d-", 2*seed+1)
	for i := range 8 {
		both.must(t, ann, "main", fmt.Sprintf(`{"createCard": {"cardId": "g%d-old%d", "listId": "todo", "title": "Old"}}`, 2*seed+uint64(i%2), i))
	}
	alone, since = both.clone(), both.now.Add(time.Second)
	anns, bobs := boardtest.NewGenerator(2*seed), boardtest.NewGenerator(2*seed+1)
	anns.Without, bobs.Without = append([]string{"createList", "createField"}, sharedKinds...), sharedKinds
	anns.Users, bobs.Users = []string{ann.ID, bob.ID}, []string{ann.ID, bob.ID}
	shared := func(command *boardlogv1.Command) bool {
		data := command.GetPutData().GetCardId() + command.GetDeleteData().GetCardId()
		return command.GetSetMember() != nil || command.GetRemoveMember() != nil ||
			data == "" && (command.GetPutData() != nil || command.GetDeleteData() != nil)
	}
	for range 120 {
		bobs.Other = board.Other{ID: "other", State: both.state("other")}
		_, _ = both.submit(bob, "main", "", slices.DeleteFunc(bobs.Commands(without(both.state("main"), annsCards)), shared)...)
		commands := slices.DeleteFunc(anns.Commands(without(alone.state("main"), bobsCards)), shared)
		alone.now = both.now
		_, errBoth := both.submit(ann, "main", "", commands...)
		if _, errAlone := alone.submit(ann, "main", "", commands...); refusal.ReasonOf(errBoth) != refusal.ReasonOf(errAlone) {
			t.Fatalf("%v gives %v, but %v without Bob", commands, errBoth, errAlone)
		}
	}
	return both, alone, since
}

func TestBulkUndoOfOneOfTwoActorsGivesWhatTheOtherAloneWouldHaveMade(t *testing.T) {
	// A card's rank depends on its neighbours at the time, so the order of Ann's cards is compared instead.
	unranked := func(state *board.State) *board.State {
		return filtered(state, func(record *boardlogv1.Record) *boardlogv1.Record {
			if record = proto.CloneOf(record); record.GetCard() != nil {
				record.GetCard().Rank = ""
			}
			return record
		})
	}
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			both, alone, since := twoActors(t, seed)
			bobs := board.Selection{ActorIDs: []string{bob.ID}, Since: since}
			interrupted, rest := both.bulkUndo(t, ann, bobs, 1+int(seed*17%60)), both.bulkUndo(t, ann, bobs, 0)
			interrupted.requireNoConflicts(t)
			rest.requireNoConflicts(t)
			if rest.events < 20 {
				t.Fatalf("only %d events were left to undo", rest.events)
			}
			requireSameRecords(t, "without Bob", unranked(alone.state("main")), unranked(both.state("main")))
			bobsCards := fmt.Sprintf("cards/g%d-", 2*seed+1)
			for _, listID := range []string{"todo", "done"} {
				want, got := cardIDs(without(alone.state("main"), bobsCards), listID), cardIDs(without(both.state("main"), bobsCards), listID)
				if !slices.Equal(want, got) {
					t.Fatalf("list %s has %v, want %v", listID, got, want)
				}
			}
			if again := both.bulkUndo(t, ann, bobs, 0); again.events+len(again.conflicts) > 0 {
				t.Fatalf("a second run gave %+v", again)
			}
			both.requireSoundHistories(t)
		})
	}
}

func TestBulkUndoKeepsAnEditThatLooksLikeTheScripts(t *testing.T) {
	w := started(t)
	w.must(t, ann, "main", `{"createCard": {"cardId": "c", "listId": "todo", "title": "Card"}}`)
	w.must(t, bob, "main", `{"updateCard": {"cardId": "c", "done": true}}`, `{"updateCard": {"cardId": "c", "done": false}}`,
		`{"createLabel": {"labelId": "new", "name": "New"}}`, `{"updateCard": {"cardId": "c", "title": "Wrong"}}`)
	w.must(t, ann, "main", `{"updateCard": {"cardId": "c", "done": true}}`, `{"addCardLabel": {"cardId": "c", "labelId": "new"}}`)
	for range 2 {
		undone := w.bulkUndo(t, ann, board.Selection{ActorIDs: []string{bob.ID}}, 0)
		card := w.state("main").Get("cards/c").GetCard()
		if len(undone.conflicts) != 2 || !card.GetDone() || card.GetTitle() != "Card" || w.state("main").Get("labels/new") == nil {
			t.Fatalf("got %v, with the conflicts %v", card, undone.conflicts)
		}
	}
}

func TestBulkUndoKeepsTheLabelsAndOptionsThatOthersHaveUsed(t *testing.T) {
	const options = `{"updateField": {"fieldId": "size", "options": {"options": [{"id": "s", "name": "Small"}, %s]}}}`
	w := started(t)
	w.must(t, ann, "main", `{"createCard": {"cardId": "c", "listId": "todo", "title": "Card"}}`,
		`{"createField": {"fieldId": "size", "name": "Size", "type": "FIELD_TYPE_CHOICE", "options": [{"id": "s", "name": "Small"}]}}`)
	w.must(t, ann, "other", `{"createLabel": {"labelId": "theirs", "name": "New"}}`,
		`{"createCard": {"cardId": "guest", "listId": "todo", "title": "Guest", "labelIds": ["theirs"]}}`)
	w.must(t, bob, "main", `{"createLabel": {"labelId": "new", "name": "New"}}`, fmt.Sprintf(options, `{"id": "l", "name": "Large"}`),
		fmt.Sprintf(options, `{"id": "l", "name": "Large"}, {"id": "x", "name": "Unused"}`))
	w.must(t, ann, "main", `{"setFieldValue": {"cardId": "c", "fieldId": "size", "value": {"optionId": "l"}}}`)
	w.must(t, ann, "other", `{"moveCardToBoard": {"cardId": "guest", "toBoardId": "main", "listId": "todo"}}`)
	undone := w.bulkUndo(t, ann, board.Selection{ActorIDs: []string{bob.ID}}, 0)
	left := w.state("main").Get(api.FieldKey("size")).GetField().GetOptions()
	if undone.events != 1 || len(undone.conflicts) != 2 || len(left) != 2 || w.state("main").Get("labels/new") == nil {
		t.Fatalf("got the options %v after %+v", left, undone)
	}
}

func TestBulkUndoGivesAnEditorNoMoreRights(t *testing.T) {
	w, cy := started(t), board.Caller{ID: "usr_cy"}
	w.must(t, ann, "main", `{"setMember": {"userId": "usr_cy", "role": "ROLE_EDITOR"}}`,
		`{"createCard": {"cardId": "c", "listId": "todo", "title": "Card"}}`)
	w.must(t, cy, "main", `{"addComment": {"cardId": "c", "commentId": "rude", "text": "Rude"}}`)
	w.must(t, bob, "main", `{"deleteComment": {"cardId": "c", "commentId": "rude"}}`, `{"updateBoard": {"name": "Renamed"}}`,
		`{"setMember": {"userId": "usr_dee", "role": "ROLE_VIEWER"}}`)
	undone := w.bulkUndo(t, cy, board.Selection{ActorIDs: []string{bob.ID}, WithAccess: true}, 0)
	if undone.events != 0 || len(undone.conflicts) != 3 {
		t.Fatalf("got %+v", undone)
	}
}

func TestARewindKeepsBlankWhatAnotherBoardRedacted(t *testing.T) {
	w := started(t)
	w.must(t, ann, "main", `{"createCard": {"cardId": "c", "listId": "todo", "title": "Card", "description": "Secret"}}`)
	seq := len(w.logs["main"])
	w.must(t, ann, "main", `{"moveCardToBoard": {"cardId": "c", "toBoardId": "other", "listId": "todo"}}`)
	w.must(t, ann, "other", `{"redact": {"key": "cards/c/description"}}`)
	w.rewind(t, seq).requireNoConflicts(t)
	if state := w.state("main"); state.Get("cards/c") == nil || state.Get("cards/c/description") != nil {
		t.Fatalf("got %v", slices.Collect(state.WithPrefix("cards/")))
	}
}
