package validate

import (
	"strings"
	"testing"

	"buf.build/go/protovalidate"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

func TestABadIDIsExplainedInWords(t *testing.T) {
	const form = `; an id is 1 to 64 ASCII letters, digits, "_" and "-"`
	long := strings.Repeat("x", 80)
	for text, want := range map[string]string{
		`{"boardId": "b", "commands": [{"deleteCard": {}}]}`:                                                       `commands[0].deleteCard.cardId: is missing` + form,
		`{"boardId": "My board", "commands": [{"deleteCard": {"cardId": "c"}}]}`:                                   `boardId: "My board" is not an id` + form,
		`{"boardId": "b", "commands": [{"createList": {"listId": "é", "name": "L"}}]}`:                             `listId: "é" is not an id` + form,
		`{"boardId": "b", "commands": [{"deleteCard": {"cardId": "` + long + `cut"}}]}`:                            `cardId: "` + long + `" is not an id` + form,
		`{"boardId": "b", "commands": [{"createCard": {"listId": "l", "title": "T", "labelIds": ["ok", "a/b"]}}]}`: `labelIds[1]: "a/b" is not an id` + form,
	} {
		request := new(boardlogv1.SubmitRequest)
		if err := protojson.Unmarshal([]byte(text), request); err != nil {
			t.Fatal(err)
		}
		if err := Request(request); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%s\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func TestABadRecoveryIDIsExplainedInWords(t *testing.T) {
	for _, request := range []*boardlogv1.BulkUndoRequest{
		{BoardId: "b", RecoveryId: "mine"},
		{BoardId: "b", UndoRecoveryIds: []string{"mine"}},
	} {
		if err := Request(request); err == nil || !strings.Contains(err.Error(), `"mine" is not the id of a recovery`) {
			t.Errorf("%v: %v", request, err)
		}
	}
}

// A pattern for anything else would need words of its own in explain.
func TestOnlyIDsHaveAPattern(t *testing.T) {
	protoregistry.GlobalFiles.RangeFilesByPackage("boardlog.v1", func(file protoreflect.FileDescriptor) bool {
		checkPatterns(t, file.Messages())
		return true
	})
}

func checkPatterns(t *testing.T, messages protoreflect.MessageDescriptors) {
	t.Helper()
	for i := range messages.Len() {
		checkPatterns(t, messages.Get(i).Messages())
		fields := messages.Get(i).Fields()
		for j := range fields.Len() {
			rules, err := protovalidate.ResolveFieldRules(fields.Get(j))
			if err != nil {
				t.Fatal(err)
			}
			switch pattern := rules.GetString().GetPattern() + rules.GetRepeated().GetItems().GetString().GetPattern(); pattern {
			case "", "^[A-Za-z0-9_-]{0,64}$", "^[A-Za-z0-9_-]{1,64}$",
				"^recovery-[a-z2-7]{16}$", "^(recovery-[a-z2-7]{16})?$":
			default:
				t.Errorf("%s has the pattern %s, which is not that of an id", fields.Get(j).FullName(), pattern)
			}
		}
	}
}
