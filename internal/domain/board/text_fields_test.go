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
)

type fieldClass int

const (
	// redacted fields take free text, and redaction blanks it.
	redacted fieldClass = iota + 1
	// restricted fields refuse free text: ids, keys, ranks and names from a fixed list.
	restricted
	// neverStored fields are cleared before an event is stored.
	neverStored
	// inWorkspace fields take free text in a workspace's log, which has no redaction.
	inWorkspace
)

// stringFields classifies every string and bytes field that an event can hold.
var stringFields = map[fieldClass]string{
	redacted: `Board.name Board.description List.name Label.name Label.color Field.name FieldOption.name FieldOption.color
		FieldValue.text Card.title Description.text Comment.text Attachment.url Attachment.name Checklist.name
		ChecklistItem.text CardContext.title CardContext.list_name CardContext.from_list_name`,
	restricted: `Event.type Event.actor_id Event.request_id EventLink.board_id Change.key Record.key Board.time_zone
		Board.workspace_id List.rank Field.rank FieldOption.id FieldValue.option_id Card.list_id Card.rank Card.label_ids
		Card.assignee_ids Card.creator_id Comment.author_id Attachment.creator_id Checklist.rank ChecklistItem.rank
		ChecklistItem.assignee_id MovedCard.board_id CardContext.id CardContext.list_id CardContext.label_ids
		CardContext.assignee_ids CardContext.from_list_id`,
	neverStored: `Event.tag`,
	inWorkspace: `Workspace.name`,
}

func nameOf(field protoreflect.FieldDescriptor) string {
	return strings.TrimPrefix(string(field.FullName()), "boardlog.v1.")
}

func TestEveryStringFieldIsClassified(t *testing.T) {
	unmet := map[string]bool{}
	for _, names := range stringFields {
		for name := range strings.FieldsSeq(names) {
			unmet[name] = true
		}
	}
	seen := map[protoreflect.FullName]bool{}
	var visit func(protoreflect.MessageDescriptor)
	visit = func(message protoreflect.MessageDescriptor) {
		if seen[message.FullName()] {
			return
		}
		seen[message.FullName()] = true
		for i := range message.Fields().Len() {
			switch field := message.Fields().Get(i); field.Kind() {
			case protoreflect.MessageKind:
				visit(field.Message())
			case protoreflect.StringKind, protoreflect.BytesKind:
				if !unmet[nameOf(field)] {
					t.Errorf("%s is not in stringFields: have blank erase it, or CheckHistory refuse free text in it", nameOf(field))
				}
				delete(unmet, nameOf(field))
			default:
			}
		}
	}
	visit(new(boardlogv1.Event).ProtoReflect().Descriptor())
	if len(unmet) > 0 {
		t.Errorf("there are no such fields as %v", slices.Sorted(maps.Keys(unmet)))
	}
}

// everyField returns a world whose board "main" has used every field of every record.
func everyField(t *testing.T) *world {
	w := started(t)
	for _, command := range []string{
		`{"updateBoard": {"description": "Text"}}`,
		`{"createList": {"listId": "done", "name": "Text"}}`,
		`{"createLabel": {"labelId": "l", "name": "Text", "color": "red"}}`,
		`{"createField": {"fieldId": "f", "name": "Text", "type": "FIELD_TYPE_CHOICE", "options": [{"id": "o", "name": "Text", "color": "red"}]}}`,
		`{"createField": {"fieldId": "t", "name": "Text", "type": "FIELD_TYPE_TEXT"}}`,
		`{"createCard": {"cardId": "c", "listId": "todo", "title": "Text", "description": "Text"}}`,
		`{"addCardLabel": {"cardId": "c", "labelId": "l"}}`,
		`{"addAssignee": {"cardId": "c", "userId": "usr_bob"}}`,
		`{"moveCard": {"cardId": "c", "listId": "done"}}`,
		`{"addComment": {"cardId": "c", "text": "Text"}}`,
		`{"addAttachment": {"cardId": "c", "url": "https://example.com", "name": "Text"}}`,
		`{"addChecklist": {"cardId": "c", "checklistId": "k", "name": "Text"}}`,
		`{"addItem": {"cardId": "c", "checklistId": "k", "text": "Text", "assigneeId": "usr_bob"}}`,
		`{"setFieldValue": {"cardId": "c", "fieldId": "t", "value": {"text": "Text"}}}`,
		`{"setFieldValue": {"cardId": "c", "fieldId": "f", "value": {"optionId": "o"}}}`,
		`{"moveCardToBoard": {"cardId": "c", "toBoardId": "other", "listId": "todo"}}`,
	} {
		w.must(t, ann, "main", command)
	}
	return w
}

const freeText = "https://example.com/the password is SECRET"

// withFreeText returns a copy of events with freeText wherever a field is set.
func withFreeText(t *testing.T, events []*boardlogv1.Event, name string) []*boardlogv1.Event {
	var changed []*boardlogv1.Event
	for _, event := range events {
		changed = append(changed, proto.CloneOf(event))
		_ = protorange.Range(changed[len(changed)-1].ProtoReflect(), func(at protopath.Values) error {
			last := at.Index(-1)
			switch field := last.Step.FieldDescriptor(); {
			case field == nil || nameOf(field) != name:
			case field.IsList():
				last.Value.List().Set(0, protoreflect.ValueOfString(freeText))
			default:
				at.Index(-2).Value.Message().Set(field, protoreflect.ValueOfString(freeText))
			}
			return nil
		})
	}
	if !strings.Contains(fmt.Sprint(changed), "SECRET") {
		t.Fatalf("everyField does not set %s", name)
	}
	return changed
}

func TestRestrictedFieldsRefuseFreeText(t *testing.T) {
	log := everyField(t).logs["main"]
	if _, err := board.CheckHistory(log); err != nil {
		t.Fatal(err)
	}
	for name := range strings.FieldsSeq(stringFields[restricted]) {
		if _, err := board.CheckHistory(withFreeText(t, log, name)); err == nil {
			t.Errorf("%s takes free text", name)
		}
	}
}

func TestRedactionReachesEveryFieldOfFreeText(t *testing.T) {
	log := everyField(t).logs["main"]
	for name := range strings.FieldsSeq(stringFields[redacted]) {
		w, events := newWorld(), withFreeText(t, log, name)
		state, err := board.CheckHistory(events)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		w.keep("main", board.Outcome{Events: events, State: state})
		for _, key := range []string{"board", "lists/todo", "lists/done", "labels/l", "fields/f", "fields/t", "cards/c"} {
			w.must(t, ann, "main", fmt.Sprintf(`{"redact": {"key": %q}}`, key))
		}
		requireNoSecret(t, name, w)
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
