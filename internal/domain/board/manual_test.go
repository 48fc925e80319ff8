package board_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
)

const commandsPage = "../../../docs/commands.md"

var (
	commandRow = regexp.MustCompile("(?m)^\\| `(\\w+)` \\|(.*)\\|(.*)\\|(.*)\\|$")
	placeField = regexp.MustCompile(`^(first|(after|before)\w+Id)$`)
	eventType  = regexp.MustCompile(`Event\w+ += "(.+)"`)
)

type manualRow struct{ fields, role, events string }

func textOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func manualRows(t *testing.T) map[string]manualRow {
	rows := map[string]manualRow{}
	for _, cells := range commandRow.FindAllStringSubmatch(textOf(t, commandsPage), -1) {
		rows[cells[1]] = manualRow{cells[2], cells[3], cells[4]}
	}
	return rows
}

func TestTheManualListsEveryCommandWithItsFields(t *testing.T) {
	rows := manualRows(t)
	for _, union := range []proto.Message{new(boardlogv1.Command), new(boardlogv1.WorkspaceCommand)} {
		commands := union.ProtoReflect().Descriptor().Fields()
		for i := range commands.Len() {
			command, fields := commands.Get(i).JSONName(), commands.Get(i).Message().Fields()
			for j := range fields.Len() {
				want := "`" + fields.Get(j).JSONName() + "`"
				if placeField.MatchString(fields.Get(j).JSONName()) {
					want = "*place*"
				}
				if !strings.Contains(rows[command].fields, want) {
					t.Errorf("%s lacks %s of %s", commandsPage, want, command)
				}
			}
		}
	}
}

func TestTheManualListsEveryEventType(t *testing.T) {
	page, types := textOf(t, commandsPage), eventType.FindAllStringSubmatch(textOf(t, "../../../api/event_types.go"), -1)
	if len(types) == 0 {
		t.Fatal("found no event types")
	}
	for _, found := range types {
		if !strings.Contains(page, "`"+found[1]+"`") {
			t.Errorf("%s lacks %s", commandsPage, found[1])
		}
	}
}

func TestTheManualGivesTheRolesAndEventsThatTheRulesDo(t *testing.T) {
	rows := manualRows(t)
	for _, example := range cast.Examples() {
		if example.Command.GetUndo() != nil || example.Command.GetCreateBoard() != nil {
			continue // Neither has one role on an existing board.
		}
		row := rows[boardtest.KindOf(example.Command)]
		if role := strings.ToLower(strings.TrimPrefix(example.Need.String(), "ROLE_")); !strings.Contains(row.role, role) {
			t.Errorf("%s needs %s, and the manual says %q", example.Name, role, row.role)
		}
		decision, err := castWorld(t, example.Need).submit(bob, "main", "", example.Command)
		if err != nil {
			t.Fatal(err)
		}
		for _, event := range decision.Events {
			if !strings.Contains(row.events, "`"+event.GetType()+"`") {
				t.Errorf("%s gives %s, and the manual says %q", example.Name, event.GetType(), row.events)
			}
		}
	}
}
