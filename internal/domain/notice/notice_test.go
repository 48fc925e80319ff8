package notice

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/stored"
)

var start = time.Date(2030, 3, 1, 12, 0, 0, 0, time.UTC)

// story is a board on which usr_own acts, and whose other members are usr_a and usr_b.
type story struct {
	testing.TB
	state *board.State
	last  []*boardlogv1.Event
}

func newStory(t testing.TB) *story {
	s := &story{TB: t, state: board.Empty()}
	s.do(`{"createBoard":{"name":"Plans"}}`, `{"createList":{"listId":"todo","name":"To do"}}`,
		`{"setMember":{"userId":"usr_a","role":"ROLE_EDITOR"}}`, `{"setMember":{"userId":"usr_b","role":"ROLE_EDITOR"}}`)
	return s
}

func (s *story) do(commands ...string) []*boardlogv1.Event {
	s.Helper()
	request := board.Request{
		ID: fmt.Sprint("r", s.state.Seq()), Target: "b", Caller: board.Caller{ID: "usr_own"}, Now: start,
		NewID: func() string { return fmt.Sprint("id", s.state.Seq()) }, Undone: map[int]board.Undone{0: {Events: s.last}},
	}
	decision, err := board.Decide(s.state, request, boardtest.Parse(commands...))
	if err != nil {
		s.Fatal(commands, err)
	}
	s.state, s.last = decision.State, decision.Events
	return decision.Events
}

func describe(notices []Notice) string {
	var words []string
	for _, next := range notices {
		words = append(words, next.UserID+" "+next.Entry.GetReason())
	}
	return strings.Join(words, ", ")
}

func TestWhoIsToldAboutAnEvent(t *testing.T) {
	s := newStory(t)
	watchers := Watchers{
		"usr_own": {AfterSeq: map[string]uint64{"": 0}}, "usr_b": {AfterSeq: map[string]uint64{"w": 0}},
		"usr_late": {AfterSeq: map[string]uint64{"": 1000}},
	}
	const undo = `{"undo":{"requestId":"last"}}`
	for _, step := range [][2]string{
		{`{"createCard":{"cardId":"c","listId":"todo","title":"<@usr_b>","assigneeIds":["usr_a","usr_own"]}}`, "usr_a assignment"},
		{`{"updateCard":{"cardId":"c","title":"Renamed"}}`, ""},
		{`{"addComment":{"cardId":"c","commentId":"m","text":"<@usr_a> <@usr_own> <@usr_a>"}}`, "usr_a mention"},
		{`{"editComment":{"cardId":"c","commentId":"m","text":"<@usr_a> and <@usr_b>"}}`, "usr_b mention"},
		{`{"editDescription":{"cardId":"c","text":"Ask <@usr_b>"}}`, "usr_b mention"},
		{`{"addChecklist":{"cardId":"c","checklistId":"k","name":"Steps"}}`, ""},
		{`{"addItem":{"cardId":"c","checklistId":"k","itemId":"i","text":"One"}}`, ""},
		{`{"updateItem":{"cardId":"c","checklistId":"k","itemId":"i","assigneeId":"usr_b"}}`, "usr_b assignment"},
		{`{"copyCard":{"cardId":"c","newCardId":"copy"}}`, ""},
		{`{"deleteCard":{"cardId":"c"}}`, ""},
		{undo, ""},
		{`{"updateBoard":{"description":"Led by <@usr_a>"}}`, "usr_a mention"},
		{`{"updateBoard":{"name":"More plans"}}`, ""},
		{`{"createCard":{"cardId":"w","listId":"todo","title":"Watched"}}`, "usr_b watching"},
		{`{"addAssignee":{"cardId":"w","userId":"usr_b"}}`, "usr_b assignment"},
		{`{"addComment":{"cardId":"w","commentId":"m","text":"<@usr_a>"}}`, "usr_a mention, usr_b watching"},
		{`{"redact":{"key":"cards/w/comments/m"}}`, ""},
	} {
		var notices []Notice
		for _, event := range s.do(step[0]) {
			notices = append(notices, OfEvent("b", event, watchers)...)
			if len(OfEvent("b", event, nil)) > 0 && !MayAddress(event) {
				t.Errorf("%s is passed over", step[0])
			}
		}
		if got := describe(notices); got != step[1] {
			t.Errorf("%s tells %q, want %q", step[0], got, step[1])
		}
	}
}

func TestMentions(t *testing.T) {
	for text, want := range map[string]string{
		"<@usr_a>,<@usr_b> <@usr_a>":                    "usr_a usr_b",
		"@usr_a <@pat> <@usr_a.b> <@usr_> <@usr_a":      "",
		"`<@usr_a>` \\<@usr_b> ```\n<@usr_c>\n``` done": "",
		"It's ` odd\n<@usr_a> `code`":                   "usr_a",
	} {
		if got := strings.Join(Mentions(text), " "); got != want {
			t.Errorf("%q mentions %q, want %q", text, got, want)
		}
	}
	var crowd strings.Builder
	for i := range 2 * maxMentions {
		fmt.Fprintf(&crowd, "<@usr_%d> ü ", i)
	}
	if got := len(Mentions(crowd.String())); got != maxMentions {
		t.Errorf("a crowd gives %d mentions", got)
	}
	if got := excerpt(crowd.String(), "usr_90"); !strings.Contains(got, "<@usr_90>") || len([]rune(got)) != excerptCharacters {
		t.Errorf("the excerpt is %q", got)
	}
}

func TestReminders(t *testing.T) {
	s, day := newStory(t), 24*time.Hour
	due := start.Add(3 * day)
	card := func(id string) string {
		return fmt.Sprintf(`{"createCard":{"cardId":%q,"listId":"todo","title":"T","assigneeIds":["usr_own"],"due":%q}}`,
			id, due.Format(time.RFC3339))
	}
	made := s.do(card("open"))[0]
	s.do(card("done"), card("archived"), `{"updateCard":{"cardId":"done","done":true}}`, `{"updateCard":{"cardId":"archived","archived":true}}`)
	if renamed := s.do(`{"updateCard":{"cardId":"open","title":"Renamed"}}`)[0]; !FirstReminder(renamed, start).IsZero() {
		t.Error("a renaming sets a timer")
	}
	for after, want := range map[time.Time]time.Time{start: due.Add(-day), due.Add(-day): due, due: {}} {
		if first, next := FirstReminder(made, after), NextReminder(s.state, after); !first.Equal(want) || !next.Equal(want) {
			t.Errorf("after %v come %v and %v, want %v", after, first, next, want)
		}
	}
	watchers := Watchers{"usr_a": {AfterSeq: map[string]uint64{"open": 9}}, "usr_b": {AfterSeq: map[string]uint64{"": 0}}}
	for span, want := range map[[2]time.Time]string{
		{start, due.Add(-day - 1)}:           "",
		{due.Add(-day), due.Add(-day)}:       "usr_a due_soon, usr_own due_soon",
		{due.Add(-day + 1), due.Add(-1)}:     "",
		{start, due.Add(day)}:                "usr_a due, usr_own due",
		{due.Add(time.Second), due.Add(day)}: "",
	} {
		if got := describe(Reminders("b", s.state, watchers, span[0], span[1])); got != want {
			t.Errorf("%v gives %q, want %q", span, got, want)
		}
	}
}

func TestAnAllDayDateRemindsAsItsDayBeginsAndEnds(t *testing.T) {
	s := newStory(t)
	s.do(`{"updateBoard":{"timeZone":"Asia/Tokyo"}}`,
		`{"createCard":{"cardId":"c","listId":"todo","title":"T","assigneeIds":["usr_a"],"dueDay":"2030-03-05"}}`,
		`{"addChecklist":{"cardId":"c","checklistId":"k","name":"K"}}`,
		`{"addItem":{"cardId":"c","checklistId":"k","text":"I","assigneeId":"usr_b","dueDay":"2030-03-05"}}`)
	begins := time.Date(2030, 3, 4, 14, 59, 59, 0, time.UTC)
	ends := begins.Add(24 * time.Hour)
	var notices []Notice
	for at, want := range map[time.Time]string{begins: "usr_a due_soon, usr_b due_soon", ends: "usr_a due, usr_b due"} {
		notices = Reminders("b", s.state, nil, at, at)
		if got := describe(notices); got != want {
			t.Fatalf("%v gives %q, want %q", at, got, want)
		}
		for _, next := range notices {
			if shown := Show(next.Entry, next.UserID, s.state); shown.GetDueDay() != "2030-03-05" {
				t.Errorf("the reminder is shown as %v", shown)
			}
		}
	}
	s.do(`{"updateCard":{"cardId":"c","dueDay":"2030-04-01"}}`)
	if shown := Show(notices[0].Entry, "usr_a", s.state); shown.GetDueDay() != "" {
		t.Errorf("an old reminder has the card's new day: %v", shown)
	}
}

func TestAnInboxJoinsChangesAndKeepsWhatMatters(t *testing.T) {
	inbox, soon := new(stored.Inbox), timestamppb.New(start)
	add := func(reason, cardID string, seq uint64, mailAt *timestamppb.Timestamp) {
		Add(inbox, &stored.InboxEntry{Reason: reason, BoardId: "b", CardId: cardID, Seq: seq, Count: 1}, mailAt)
	}
	for range 2 { // The second round is a repeated delivery.
		add(Mention, "c", 1, nil)
		add(Watching, "c", 2, soon)
		add(Watching, "c", 3, timestamppb.New(start.Add(time.Hour)))
	}
	if entries := inbox.GetEntries(); len(entries) != 2 || entries[1].GetCount() != 2 || !NextMail(inbox).Equal(start) {
		t.Fatalf("got %v", inbox)
	}
	inbox.Entries[1].Read = true
	add(Watching, "c", 4, nil)
	if got := len(inbox.GetEntries()); got != 3 {
		t.Errorf("a change after reading leaves %d entries", got)
	}
	for i := range uint64(2 * InboxEntries) {
		add(Watching, fmt.Sprint(i), 5+i, nil)
	}
	if entries := inbox.GetEntries(); len(entries) != InboxEntries || entries[0].GetReason() != Mention ||
		slices.ContainsFunc(entries, (*stored.InboxEntry).GetRead) {
		t.Errorf("a full inbox has %d entries, and starts with %v", len(entries), entries[:2])
	}
}

// BenchmarkPassingOver measures what the consumers spend on an event that notifies nobody.
func BenchmarkPassingOver(b *testing.B) {
	s := newStory(b)
	s.do(`{"createCard":{"cardId":"c","listId":"todo","title":"T","assigneeIds":["usr_a"],"due":"2031-01-01T00:00:00Z"}}`)
	event := s.do(`{"updateCard":{"cardId":"c","title":"Renamed"}}`)[0]
	for b.Loop() {
		if MayAddress(event) || !FirstReminder(event, start).IsZero() {
			b.Fatal("the event is wanted")
		}
	}
}
