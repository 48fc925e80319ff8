package board_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

func importedHistory() *board.History {
	at := time.Date(2020, 7, 1, 12, 0, 0, 0, time.UTC)
	list := func(id string) *boardlogv1.Record {
		return &boardlogv1.Record{Key: api.ListKey(id), Value: &boardlogv1.Record_List{List: &boardlogv1.List{Name: strings.ToUpper(id), Rank: id}}}
	}
	card := func(listID string) *boardlogv1.Record {
		return &boardlogv1.Record{Key: "cards/c1", Value: &boardlogv1.Record_Card{Card: &boardlogv1.Card{Title: "One", ListId: listID, Rank: "V", LabelIds: []string{"gone"}}}}
	}
	history := board.NewHistory()
	for _, imported := range []board.ImportedEvent{
		{Type: api.EventBoardCreated, Time: at, RequestID: "first", Put: []*boardlogv1.Record{
			{Key: api.BoardKey, Value: &boardlogv1.Record_Board{Board: &boardlogv1.Board{Name: "Old", TimeZone: "Europe/Berlin"}}},
			{Key: api.MemberKey(ann.ID), Value: &boardlogv1.Record_Member{Member: &boardlogv1.Member{Role: boardlogv1.Role_ROLE_ADMIN}}},
		}},
		{Type: api.EventListCreated, Time: at, RequestID: "first", Put: []*boardlogv1.Record{list("a"), list("b")}},
		{Type: api.EventCardCreated, Time: at.Add(time.Hour), CardID: "c1", Put: []*boardlogv1.Record{
			card("a"), {Key: "cards/c1/description", Value: &boardlogv1.Record_Description{Description: &boardlogv1.Description{Text: "Text"}}},
		}},
		{Type: api.EventCardMoved, Time: at, CardID: "c1", Put: []*boardlogv1.Record{card("a")}},
		{Type: api.EventCardMoved, Time: at, CardID: "c1", Put: []*boardlogv1.Record{card("b")}},
		{Type: api.EventCardDeleted, Time: at.AddDate(0, 6, 0), CardID: "c1", Remove: []string{"cards/c1", "cards/c1/description"}},
	} {
		history.Add(imported)
	}
	return history
}

func TestHistoryCompletesEvents(t *testing.T) {
	history := importedHistory()
	events := history.Events()
	state, err := board.CheckHistory(events)
	if err != nil || len(events) != 5 {
		t.Fatalf("got %d events and %v; the move that changes nothing should give none", len(events), err)
	}
	requireSameRecords(t, "the history's state", state, history.State())
	moved, deleted := events[3], events[4]
	want := &boardlogv1.CardContext{Id: "c1", Title: "One", ListId: "b", ListName: "B", FromListId: "a", FromListName: "A"}
	if !proto.Equal(moved.GetCard(), want) || !proto.Equal(moved.GetTime(), events[2].GetTime()) {
		t.Errorf("the move is %v", moved)
	}
	if moved.GetUtcOffsetSeconds() != 7200 || deleted.GetUtcOffsetSeconds() != 3600 || deleted.GetCard().GetTitle() != "One" {
		t.Errorf("the move is %v and the delete %v", moved, deleted)
	}
	if !events[0].GetRequestContinues() || events[1].GetRequestContinues() || moved.GetRequestContinues() {
		t.Error("only the first two events are one request")
	}

	held := history.State()
	history.Add(board.ImportedEvent{Type: api.EventListDeleted, Remove: []string{"lists/a"}})
	requireSameRecords(t, "a state that was handed out", state, held)
}

func TestCheckHistoryNamesTheFault(t *testing.T) {
	last := func(events []*boardlogv1.Event, changes ...*boardlogv1.Change) { events[4].Changes = changes }
	removal := func(record *boardlogv1.Record) *boardlogv1.Change {
		return &boardlogv1.Change{Key: record.GetKey(), Before: record}
	}
	after := func(event *boardlogv1.Event, i int) *boardlogv1.Record { return event.GetChanges()[i].GetAfter() }
	for want, spoil := range map[string]func(e []*boardlogv1.Event){
		"event 3: its seq is 4":          func(e []*boardlogv1.Event) { e[2].Seq = 4 },
		"event 2: its time is missing":   func(e []*boardlogv1.Event) { e[1].Time = nil },
		"event 4: its time is before":    func(e []*boardlogv1.Event) { e[3].Time = e[0].GetTime() },
		"is not a type of event":         func(e []*boardlogv1.Event) { e[4].Type = api.EventBoardPurged },
		"its UTC offset":                 func(e []*boardlogv1.Event) { e[4].UtcOffsetSeconds = 1 << 20 },
		"is not an earlier one":          func(e []*boardlogv1.Event) { e[4].UndoesSeq = 5 },
		`"a b" is not an id`:             func(e []*boardlogv1.Event) { e[1].ActorId = "a b" },
		`"$x" is not an id`:              func(e []*boardlogv1.Event) { e[3].Card.LabelIds = []string{"$x"} },
		`"cards//x" is not a key`:        func(e []*boardlogv1.Event) { last(e, put(futureRecord("cards//x"))) },
		"not what earlier events left":   func(e []*boardlogv1.Event) { e[3].Changes[0].Before = nil },
		"twice":                          func(e []*boardlogv1.Event) { e[3].Changes = slices.Repeat(e[3].GetChanges(), 2) },
		"which is not there":             func(e []*boardlogv1.Event) { last(e, &boardlogv1.Change{Key: "lists/z"}) },
		`"cards/c2" does not belong`:     func(e []*boardlogv1.Event) { last(e, put(futureRecord("cards/c2"))) },
		`"lists/a" does not belong`:      func(e []*boardlogv1.Event) { after(e[1], 0).Key = "lists/b" },
		"the rank of list":               func(e []*boardlogv1.Event) { after(e[1], 0).GetList().Rank = "" },
		"too many characters in a title": func(e []*boardlogv1.Event) { after(e[1], 0).GetList().Name = strings.Repeat("x", 16_385) },
		"is not a time zone":             func(e []*boardlogv1.Event) { after(e[0], 0).GetBoard().TimeZone = "Europe//Berlin" },
		"role must be":                   func(e []*boardlogv1.Event) { after(e[0], 1).GetMember().Role = 9 },
		`lies in list "z"`:               func(e []*boardlogv1.Event) { after(e[3], 0).GetCard().ListId = "z" },
		`lies in card "c9"`:              func(e []*boardlogv1.Event) { last(e, put(futureRecord("cards/c9/votes/v1/marks/m1"))) },
		`card "c1" is removed while`:     func(e []*boardlogv1.Event) { e[4].Changes = e[4].GetChanges()[:1] },
		`list "b" is removed while`:      func(e []*boardlogv1.Event) { last(e, removal(after(e[1], 1))) },
		"leaves no board record":         func(e []*boardlogv1.Event) { last(e, removal(after(e[0], 0))) },
		"that has an admin":              func(e []*boardlogv1.Event) { last(e, removal(after(e[0], 1))) },
		"both on the board and moved": func(e []*boardlogv1.Event) {
			last(e, put(&boardlogv1.Record{Key: "moved/c1", Value: &boardlogv1.Record_MovedCard{MovedCard: &boardlogv1.MovedCard{BoardId: "other"}}}))
		},
		"names another event": func(e []*boardlogv1.Event) {
			last(e, put(&boardlogv1.Record{Key: "redactions/board", Value: &boardlogv1.Record_Redaction{Redaction: &boardlogv1.Redaction{Seq: 99}}}))
		},
	} {
		events := importedHistory().Events()
		spoil(events)
		if _, err := board.CheckHistory(events); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	_, err := board.CheckHistory(nil)
	requireRefusal(t, err, refusal.Invalid)
}

func TestAMoveFromBeforeAnImportCannotBeUndone(t *testing.T) {
	w := started(t)
	w.must(t, ann, "main", createAfter("c1", ""))
	moved := w.must(t, ann, "main", `{"moveCardToBoard": {"cardId": "c1", "toBoardId": "other", "listId": "todo"}}`)
	w.keep("imported", board.Outcome{Events: w.logs["main"], State: w.state("main")})
	_, err := w.submit(ann, "imported", "", undoOf(moved[0].GetSeq()))
	requireRefusal(t, err, refusal.NotUndoable)
}

func TestATombstoneFollowsTheLastEventAndHoldsNoContent(t *testing.T) {
	w := started(t)
	state := w.state("main")
	got := board.PurgeEvent(state, board.Request{ID: "purge", Caller: ann, Now: state.Time().Add(-time.Hour)})
	want := &boardlogv1.Event{Seq: state.Seq() + 1, Type: api.EventBoardPurged, Time: timestamppb.New(state.Time()), ActorId: ann.ID, RequestId: "purge"}
	if !proto.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
