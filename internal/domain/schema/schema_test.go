package schema

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

func TestEveryTextFieldSaysWhatItHolds(t *testing.T) {
	for field := range FieldsUnder(eventDescriptor) {
		declared := ContentOf(field) != boardlogv1.Content_CONTENT_UNSPECIFIED
		isText := field.Kind() == protoreflect.StringKind || field.Kind() == protoreflect.BytesKind
		if isText && !declared {
			t.Errorf("%s needs the option (holds), which says whether redaction erases it", field.FullName())
		}
		if field.IsMap() {
			t.Errorf("%s is a map, which Values cannot walk: use a repeated message", field.FullName())
		}
	}
}

func TestEveryCommandDeclaresARoleAndAUsableTarget(t *testing.T) {
	for _, field := range commandFields() {
		body := field.Message()
		declared, command := option[*boardlogv1.CommandKind](body, boardlogv1.E_CommandKind), commands[body.FullName()]
		if declared.GetRole() == boardlogv1.CommandRole_COMMAND_ROLE_UNSPECIFIED {
			t.Errorf("%s needs the option (command_kind) with a role", body.Name())
		}
		if _, known := kindsByName[command.Target]; known != (command.Effect != boardlogv1.Effect_EFFECT_UNSPECIFIED) {
			t.Errorf("%s needs both an effect and a target that is a field of Record, or neither", body.Name())
		}
		for _, part := range command.key {
			if part.placeholder != "" && body.Fields().ByName(protoreflect.Name(part.placeholder)) == nil {
				t.Errorf("%s has no field %s for its target's key", body.Name(), part.placeholder)
			}
		}
	}
}

func TestEveryEventTypeIsDescribedOnce(t *testing.T) {
	for _, kind := range declaredEvents() {
		described := eventKinds[kind.GetType()]
		switch {
		case described.GetSentence() == "":
			t.Errorf("%s needs a sentence", kind.GetType())
		case kind != described && kind.GetSentence()+kind.GetUndoneBy() != "":
			t.Errorf("%s is described twice", kind.GetType())
		case eventKinds[UndoneBy(kind.GetType())] == nil:
			t.Errorf("%s is undone by %s, which no command emits", kind.GetType(), kind.GetUndoneBy())
		}
	}
}

func TestNoKeyBelongsToTwoKinds(t *testing.T) {
	for _, kind := range recordKinds {
		var parts []string
		for _, part := range kind.key {
			parts = append(parts, part.literal+part.placeholder)
		}
		key := strings.Join(parts, "/")
		for _, other := range recordKinds {
			if other.key.matches(key) != (other.kind == kind.kind) {
				t.Errorf("%s, a key of %s: matching it with the pattern of %s gives %v", key, kind.kind, other.kind, other.key.matches(key))
			}
		}
	}
}

func TestKindAt(t *testing.T) {
	for key, want := range map[string]Kind{
		"board": "board", "cards/c": "card", "cards/description": "card", "cards/c/description": "description",
		"cards/c/checklists/k/items/i": "item", "redactions/cards/c/comments/m": "redaction",
		"cards/c/data/n/k": "data", "data/n/k": "data", "data/n": "", "cards/c/data/n": "",
		"": "", "board/x": "", "cards": "", "cards/c/comments": "", "cards/c/comments/m/x": "", "redactions": "",
	} {
		if got := KindAt(key); got != want {
			t.Errorf("KindAt(%q) = %q, want %q", key, got, want)
		}
	}
}

func TestValuesFindsUsersAtEveryDepth(t *testing.T) {
	event := new(boardlogv1.Event)
	parse(t, event, `{"actorId": "a", "card": {"assigneeIds": ["b", "c"]}, "changes": [
		{"before": {"comment": {"authorId": "d", "text": "x"}}}, {"after": {"item": {"assigneeId": "e"}}}]}`)
	var found []string
	for value := range Values(event) {
		if value.Content == boardlogv1.Content_CONTENT_USER_ID {
			found = append(found, value.String())
			value.SetString(strings.ToUpper(value.String()))
		}
	}
	slices.Sort(found)
	if got := strings.Join(found, ""); got != "abcde" || event.GetCard().GetAssigneeIds()[1] != "C" || event.GetActorId() != "A" {
		t.Errorf("found %q, and left %v", got, event)
	}
}

func parse(t *testing.T, message proto.Message, text string) {
	t.Helper()
	if err := protojson.Unmarshal([]byte(text), message); err != nil {
		t.Fatal(err)
	}
}

// eventWithLevels returns the descriptor of Event in a schema where some fields of records declare a level.
func eventWithLevels(t *testing.T, declared map[string]uint32) protoreflect.MessageDescriptor {
	records := protodesc.ToFileDescriptorProto(boardlogv1.File_boardlog_v1_records_proto)
	for _, message := range records.GetMessageType() {
		for _, field := range message.GetField() {
			if level := declared[message.GetName()+"."+field.GetName()]; level > 0 {
				field.Options = new(descriptorpb.FieldOptions)
				proto.SetExtension(field.GetOptions(), boardlogv1.E_FormatLevel, level)
			}
		}
	}
	set := &descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{records}}
	for _, path := range []string{
		"boardlog/v1/events.proto", "boardlog/v1/options.proto", "google/protobuf/descriptor.proto", "google/protobuf/timestamp.proto",
		"google/protobuf/struct.proto",
	} {
		file, err := protoregistry.GlobalFiles.FindFileByPath(path)
		if err != nil {
			t.Fatal(err)
		}
		set.File = append(set.File, protodesc.ToFileDescriptorProto(file))
	}
	files, err := protodesc.NewFiles(set)
	if err != nil {
		t.Fatal(err)
	}
	event, err := files.FindDescriptorByName(eventDescriptor.FullName())
	if err != nil {
		t.Fatal(err)
	}
	return event.(protoreflect.MessageDescriptor)
}

func TestAnEventNeedsTheHighestLevelOfTheFieldsThatItSets(t *testing.T) {
	descriptor := eventWithLevels(t, map[string]uint32{"Record.checklist": 102, "FieldOption.color": 103})
	table := readLevels(descriptor)
	if table.newest != 103 {
		t.Errorf("the newest level is %d", table.newest)
	}
	for changes, want := range map[string]uint32{
		`{"after": {"field": {"options": [{"id": "a"}]}}}`:                                                 1,
		`{"after": {"card": {}}}, {"before": {"checklist": {}}}`:                                           102,
		`{"after": {"field": {"options": [{"id": "a"}, {"color": "red"}]}}}, {"after": {"checklist": {}}}`: 103,
	} {
		event := dynamicpb.NewMessage(descriptor)
		parse(t, event, `{"changes": [`+changes+`]}`)
		if got := table.neededBy(event); got != want {
			t.Errorf("%s needs level %d, want %d", changes, got, want)
		}
	}
}
