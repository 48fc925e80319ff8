package terminal

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rivo/uniseg"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata")

// story runs the commands of testdata/story.jsonl through the real rules, with each ¤ replaced.
// It returns the events, and the state just before the deletions start.
func story(t *testing.T, replacement string) (events []*boardlogv1.Event, full *board.State) {
	t.Helper()
	text, err := os.ReadFile("testdata/story.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	quoted, _ := JSON(replacement)
	commands, err := ReadCommands(strings.NewReader(strings.ReplaceAll(string(text), "¤", string(quoted[1:len(quoted)-2]))))
	if err != nil {
		t.Fatal(err)
	}
	state := board.Empty()
	for i, command := range commands {
		if command.GetDeleteItem() != nil {
			full = state
		}
		decision, err := board.Decide(state, board.Request{
			ID: fmt.Sprint("r", i), Target: "b", Now: time.Date(2026, 3, 1, 12, i, 0, 0, time.UTC),
			Caller: board.Caller{ID: "usr_a", Role: boardlogv1.ServerRole_SERVER_ROLE_OPERATOR},
			NewID:  func() string { return fmt.Sprint("id", i) },
		}, []*boardlogv1.Command{command})
		if err != nil {
			t.Fatalf("%v: %v", command, err)
		}
		events, state = append(events, decision.Events...), decision.State
	}
	return events, full
}

func namesFor(state *board.State, suffix string) Names {
	users := map[string]string{"usr_a": "admin" + suffix, "usr_b": "bot" + suffix}
	return Names{Zone: time.FixedZone("CET", 3600), User: func(id string) string { return users[id] }, Record: state.Get}
}

// rare are events that no command on a single board gives, and those of a newer build.
var rare = []string{
	`{"type": "board.imported"}`,
	`{"type": "board.copied"}`,
	`{"type": "board.purged"}`,
	`{"type": "workspace.created", "changes": [{"after": {"workspace": {"name": "Ops"}}}]}`,
	`{"type": "workspace.renamed", "changes": [{"before": {"workspace": {"name": "Ops"}}, "after": {"workspace": {"name": "Infra"}}}]}`,
	`{"type": "card.moved_out", "card": {"title": "Ship", "listName": "Done"}, "otherHalf": {"boardId": "b2"}}`,
	`{"type": "card.moved_in", "card": {"title": "Ship", "listName": "Inbox"}, "otherHalf": {"boardId": "b1"}, "undoesSeq": 7}`,
	`{"type": "ranks.respread", "changes": [{}, {}]}`,
	`{"type": "card.snoozed", "actorId": "usr_erased", "changes": [{"before": {"card": {"title": "Ship"}}, "after": {"card": {"title": "Ship", "archived": true}}}]}`,
	`{"type": "poll.opened", "changes": [{"key": "polls/p1", "after": {"key": "polls/p1"}}]}`,
	`{"type": "{card}"}`,
}

func narrate(events []*boardlogv1.Event, suffix string) string {
	narrator := NewNarrator(namesFor(board.Empty(), suffix))
	var lines strings.Builder
	for _, event := range events {
		lines.WriteString(narrator.Line(event) + "\n")
	}
	return lines.String()
}

func TestEveryTypeOfEventIsTold(t *testing.T) {
	events, _ := story(t, "")
	for _, text := range rare {
		event := &boardlogv1.Event{}
		if err := protojson.Unmarshal([]byte(text), event); err != nil {
			t.Fatal(err)
		}
		event.Time = events[0].GetTime()
		events = append(events, event)
	}
	checkGolden(t, "story.txt", narrate(events, ""))
}

func TestEverySentenceUsesKnownPlaceholders(t *testing.T) {
	for _, name := range schema.EventTypes() {
		names := Names{Record: func(string) *boardlogv1.Record { return nil }, User: func(string) string { return "" }}
		told := telling{Names: names, event: &boardlogv1.Event{Type: name}}.sentence()
		if sentencePart.MatchString(told) || !schema.KnownType(name) {
			t.Errorf("%s is told as %q", name, told)
		}
	}
}

// between returns the changes that turn one state into another.
func between(from, to *board.State) []*boardlogv1.Change {
	var keys []string
	for _, record := range slices.AppendSeq(slices.Collect(from.WithPrefix("")), to.WithPrefix("")) {
		keys = append(keys, record.GetKey())
	}
	slices.Sort(keys)
	var changes []*boardlogv1.Change
	for _, key := range slices.Compact(keys) {
		if from.Get(key) != to.Get(key) {
			changes = append(changes, &boardlogv1.Change{Key: key, Before: from.Get(key), After: to.Get(key)})
		}
	}
	return changes
}

func TestDiff(t *testing.T) {
	events, full := story(t, "")
	edit := slices.IndexFunc(events, func(event *boardlogv1.Event) bool { return event.GetType() == api.EventBoardUpdated })
	early, last := board.Empty().Apply(events[:edit]...), board.Empty().Apply(events...)
	checkGolden(t, "diff.txt", Diff(between(early, full), namesFor(full, ""))+"\n"+Diff(between(full, last), namesFor(last, "")))
}

func TestColumns(t *testing.T) {
	_, full := story(t, "")
	checkGolden(t, "columns.txt", Columns(full, namesFor(full, ""), Layout{Width: 60})+"\n"+
		Columns(full, namesFor(full, ""), Layout{Width: 80, Archived: true, IDs: true}))
}

func TestColumnsFitEveryWidth(t *testing.T) {
	const wide = " 看板👩\u200d💻한글 e\u0301 🇳🇵 ｗｉｄｅ averyveryverylongwordwithnobreakinit"
	_, full := story(t, wide)
	for width := MinWidth; width <= 160; width++ {
		for line := range strings.Lines(Columns(full, namesFor(full, wide), Layout{Width: width, Archived: true, IDs: true})) {
			if got := uniseg.StringWidth(line); got > width {
				t.Fatalf("a line takes %d cells of %d: %s", got, width, line)
			}
		}
	}
}

func TestUsersTextIsInertEverywhere(t *testing.T) {
	events, full := story(t, hostile)
	lines := narrate(events, hostile)
	if got := strings.Count(lines, "\n"); got != len(events) {
		t.Errorf("%d events take %d lines", len(events), got)
	}
	checkInert(t, lines)
	checkInert(t, Columns(full, namesFor(full, hostile), Layout{Width: 200, Archived: true}))
	for _, event := range events {
		checkInert(t, Diff(event.GetChanges(), namesFor(full, hostile)))
	}
}

func TestFilter(t *testing.T) {
	events, _ := story(t, "")
	at := func(seq int) time.Time { return events[seq-1].GetTime().AsTime() }
	for name, test := range map[string]struct {
		filter Filter
		want   string
	}{
		"both ends count":   {Filter{Since: at(2), Until: at(3)}, "list.created list.created"},
		"type or kind":      {Filter{Types: []string{"comment", "list.moved", "car"}}, "list.moved comment.added comment.edited comment.deleted"},
		"card and type":     {Filter{CardID: "c2", Types: []string{"card.created", "record"}}, "card.created record.redacted"},
		"someone else only": {Filter{Actor: func(id string) bool { return id == "usr_b" }}, ""},
	} {
		var types []string
		for _, event := range events {
			if test.filter.Match(event) {
				types = append(types, event.GetType())
			}
		}
		want := strings.Fields(test.want)
		slices.Sort(want)
		if slices.Sort(types); !slices.Equal(types, want) {
			t.Errorf("%s: got %v", name, types)
		}
	}
}

func TestProgress(t *testing.T) {
	for _, bar := range []bool{false, true} {
		var shown strings.Builder
		progress := Progress{Out: &shown, Bar: bar, Verb: "rebuilt"}
		for done := range uint64(1000) {
			progress.Show(&boardlogv1.RebuildResponse{Projection: "cards", CommitsDone: done, CommitsTotal: 1000, Events: done})
		}
		progress.Show(&boardlogv1.RebuildResponse{Projection: "cards", Done: true, Events: 1000, Parked: []*boardlogv1.ParkedBoard{{BoardId: "b", Seq: 4, Cause: "too big"}}})
		text := shown.String()
		lines := map[bool]int{false: 11, true: 2}[bar]
		if strings.Contains(text, "\r") != bar || strings.Count(text, "\n") != lines ||
			!strings.HasSuffix(text, "cards: rebuilt from 1000 events\n  board b is parked at event 4: too big\n") {
			t.Errorf("with bar %v: %q", bar, text[max(len(text)-400, 0):])
		}
	}
}

func checkGolden(t *testing.T, name, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile("testdata/"+name, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile("testdata/" + name)
	if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
		t.Errorf("%s differs; -update rewrites it: %v\n%s", name, err, diff)
	}
}
