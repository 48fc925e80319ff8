package board_test

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// fromTheFuture is a field that no message of this build has.
func fromTheFuture(value string) []byte {
	return protowire.AppendString(protowire.AppendTag(nil, 900, protowire.BytesType), value)
}

func futureRecord(key string) *boardlogv1.Record {
	record := &boardlogv1.Record{Key: key}
	record.ProtoReflect().SetUnknown(fromTheFuture("kind"))
	return record
}

func contentOf(record *boardlogv1.Record) protoreflect.Message {
	message := record.ProtoReflect()
	if field := message.WhichOneof(message.Descriptor().Oneofs().ByName("value")); field != nil {
		return message.Get(field).Message()
	}
	return nil
}

func withFutureFields(record *boardlogv1.Record, value string) *boardlogv1.Record {
	record = proto.CloneOf(record)
	record.ProtoReflect().SetUnknown(fromTheFuture("outer"))
	contentOf(record).SetUnknown(fromTheFuture(value))
	return record
}

// futureWorld has unknown fields in every record, and a record of an unknown kind under the card.
func futureWorld(t *testing.T) *world {
	t.Helper()
	w := castWorld(t, boardlogv1.Role_ROLE_ADMIN)
	w.must(t, ann, "main", `{"editDescription": {"cardId": "c1", "text": "New"}}`,
		`{"setFieldValue": {"cardId": "c1", "fieldId": "cost", "value": {"number": 1}}}`)
	changes := []*boardlogv1.Change{put(futureRecord("cards/c1/votes/v1")), put(futureRecord("views/v1"))}
	for record := range w.state("main").WithPrefix("") {
		changes = append(changes, put(withFutureFields(record, "inner")))
	}
	w.inject("main", changes...)
	return w
}

func TestUnknownFieldsSurviveEveryCommandAndItsUndo(t *testing.T) {
	examples := cast.Examples()[1:] // All but createBoard.
	examples = append(examples, boardtest.Example{
		Name: "description", Command: boardtest.Parse(`{"editDescription": {"cardId": "c1", "text": "Newer"}}`)[0],
	})
	for _, example := range examples {
		t.Run(example.Name, func(t *testing.T) {
			w := futureWorld(t)
			before := w.state("main")
			decision, err := w.submit(bob, "main", "", example.Command)
			if example.Command.GetUndo().GetRequestId() == "commented" {
				requireRefusal(t, err, refusal.Conflict) // The comment has gained fields since.
				return
			} else if err != nil {
				t.Fatal(err)
			}
			for change := range board.Diff(before, w.state("main"), "") {
				if was, is := change.GetBefore(), change.GetAfter(); was != nil && is != nil && !proto.Equal(is, withFutureFields(is, "inner")) {
					t.Errorf("%s lost its unknown fields", change.GetKey())
				}
			}
			if len(decision.Events) == 0 || example.Command.GetRedact() != nil {
				return
			}
			undoer := bob
			if example.Command.GetRemoveMember() != nil {
				undoer = ann
			}
			if _, err := w.submit(undoer, "main", "", undoOf(w.state("main").Seq())); err != nil {
				t.Fatal(err)
			}
			requireSameRecords(t, "after the undo", before, w.state("main"))
		})
	}
}

func TestUnknownRecordsGoWhereTheirCardGoes(t *testing.T) {
	w := futureWorld(t)
	has := func(state *board.State, cardID string) bool {
		card := state.Get(api.CardKey(cardID))
		return proto.Equal(state.Get("cards/"+cardID+"/votes/v1"), futureRecord("cards/"+cardID+"/votes/v1")) &&
			proto.Equal(card, withFutureFields(card, "inner"))
	}
	copied, err := board.Copy(w.state("main"), w.request(bob, "copy", ""), "", "")
	if err != nil || !has(copied.State, "c1") || copied.State.Get("views/v1") == nil {
		t.Errorf("the board's copy lacks them: %v", err)
	}
	w.must(t, bob, "main", `{"copyCard": {"cardId": "c1", "newCardId": "c2"}}`)
	w.must(t, bob, "main", `{"moveCardToBoard": {"cardId": "c2", "toBoardId": "other", "listId": "inbox"}}`, `{"deleteCard": {"cardId": "c1"}}`)
	if !has(w.state("other"), "c2") {
		t.Error("the card's moved copy lacks them")
	}
	if left := slices.Collect(w.state("main").WithPrefix("cards/")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	for boardID, log := range w.logs {
		if _, err := board.CheckHistory(log); err != nil {
			t.Errorf("%s: %v", boardID, err)
		}
	}
}

func TestAChangeToAnUnknownFieldCanBeUndone(t *testing.T) {
	w := futureWorld(t)
	change := func(value string) uint64 {
		w.inject("main", put(withFutureFields(w.state("main").Get("cards/c1"), value)))
		return w.state("main").Seq()
	}
	first, second := change("first"), change("second")
	w.must(t, ann, "main", `{"updateCard": {"cardId": "c1", "title": "Renamed"}}`)
	_, err := w.submit(ann, "main", "", undoOf(first))
	requireRefusal(t, err, refusal.Conflict)
	if _, err := w.submit(ann, "main", "", undoOf(second), undoOf(first)); err != nil {
		t.Fatal(err)
	}
	if card := w.state("main").Get("cards/c1"); card.GetCard().GetTitle() != "Renamed" || !proto.Equal(card, withFutureFields(card, "inner")) {
		t.Errorf("got %v", card)
	}
}
