package board_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// stringFields returns the string fields that a board's events can hold, with or without free text.
func stringFields(erasable bool) (fields []protoreflect.FieldDescriptor) {
	for field := range schema.FieldsUnder(new(boardlogv1.Event).ProtoReflect().Descriptor()) {
		content := schema.ContentOf(field)
		inBoardLog := content != boardlogv1.Content_CONTENT_NOT_STORED && field.ContainingMessage().Name() != "Workspace"
		// Redaction erases the facts about a file too, but they are not free text.
		free := schema.IsErasable(content) && content != boardlogv1.Content_CONTENT_FILE
		if field.Kind() == protoreflect.StringKind && inBoardLog && free == erasable {
			fields = append(fields, field)
		}
	}
	return fields
}

// transcriptLogs returns the history of every board in the transcripts, every_field.txt's first.
func transcriptLogs(t *testing.T) [][]*boardlogv1.Event {
	var logs [][]*boardlogv1.Event
	for _, path := range append([]string{"testdata/every_field.txt"}, transcriptPaths(t)...) {
		played := play(t, readFile(t, path))
		for _, boardID := range slices.Sorted(maps.Keys(played.logs)) {
			logs = append(logs, played.logs[boardID])
		}
	}
	// Only an import sets a short link.
	imported := play(t, `createBoard {"name": "B"}
& createList {"listId": "l", "name": "L"}
& createCard {"listId": "l", "title": "C"}
`).logs["main"]
	imported[2].GetChanges()[0].GetAfter().GetCard().ShortLink = "AbCd1234"
	return append(logs, imported)
}

const freeText = "https://example.com/the password is SECRET"

// withFreeText returns a copy of the first log that sets a field, with freeText wherever it does.
func withFreeText(t *testing.T, logs [][]*boardlogv1.Event, field protoreflect.FieldDescriptor) []*boardlogv1.Event {
	for _, log := range logs {
		var changed []*boardlogv1.Event
		found := false
		for _, event := range log {
			event = proto.CloneOf(event)
			found = setFreeText(event, field) || found
			changed = append(changed, event)
		}
		if found {
			return changed
		}
	}
	t.Fatalf("no transcript sets %s", field.FullName())
	return nil
}

func setFreeText(event *boardlogv1.Event, field protoreflect.FieldDescriptor) (found bool) {
	_ = protorange.Range(event.ProtoReflect(), func(at protopath.Values) error {
		last := at.Index(-1)
		if last.Step.FieldDescriptor() != field {
			return nil
		}
		found = true
		if field.IsList() {
			last.Value.List().Set(0, protoreflect.ValueOfString(freeText))
		} else {
			at.Index(-2).Value.Message().Set(field, protoreflect.ValueOfString(freeText))
		}
		return nil
	})
	return found
}

func TestFieldsThatRedactionKeepsRefuseFreeText(t *testing.T) {
	logs := transcriptLogs(t)
	for _, field := range stringFields(false) {
		if _, err := board.CheckHistory(withFreeText(t, logs, field)); err == nil {
			t.Errorf("%s takes free text", field.FullName())
		}
	}
}

func TestRedactionReachesEveryFieldOfFreeText(t *testing.T) {
	logs := transcriptLogs(t)
	operator := board.Caller{ID: "usr_operator", Role: boardlogv1.ServerRole_SERVER_ROLE_OPERATOR}
	for _, field := range stringFields(true) {
		w, events := newWorld(), withFreeText(t, logs, field)
		state, err := board.CheckHistory(events)
		if err != nil {
			t.Fatalf("%s: %v", field.FullName(), err)
		}
		w.keep("main", board.Outcome{Events: events, State: state})
		for _, event := range events {
			for _, change := range event.GetChanges() {
				if change.GetBefore() == nil && schema.KindAt(change.GetKey()).HasText() {
					w.must(t, operator, "main", fmt.Sprintf(`{"redact": {"key": %q}}`, change.GetKey()))
				}
			}
		}
		requireNoSecret(t, string(field.FullName()), w)
	}
}

// requireNoSecret looks in every event and every state of the board "main".
func requireNoSecret(t *testing.T, what string, w *world) {
	t.Helper()
	for i, event := range w.replay("main") {
		past := w.state("main").BlankPast(board.Empty().Apply(w.logs["main"][:i+1]...))
		if strings.Contains(fmt.Sprint(event, slices.Collect(past.WithPrefix(""))), "SECRET") {
			t.Errorf("%s: text is left at event %d", what, event.GetSeq())
			return
		}
	}
}
