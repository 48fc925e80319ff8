package board

import (
	"fmt"
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

const maxKeyBytes = 512

// kind is the name of a field of Record's value, or "" for a kind that this build doesn't know.
type kind string

const (
	kindBoard       kind = "board"
	kindMember      kind = "member"
	kindList        kind = "list"
	kindCard        kind = "card"
	kindDescription kind = "description"
	kindComment     kind = "comment"
	kindItem        kind = "item"
	kindMovedCard   kind = "moved_card"
	kindRedaction   kind = "redaction"
	kindWorkspace   kind = "workspace"
	kindFieldValue  kind = "field_value"
)

// kindsByShape gives the kind of record at each key, with * in place of the ids.
var kindsByShape = map[string]kind{
	api.BoardKey:                kindBoard,
	api.WorkspaceKey:            kindWorkspace,
	api.MemberKey("*"):          kindMember,
	api.ListKey("*"):            kindList,
	api.LabelKey("*"):           "label",
	api.FieldKey("*"):           "field",
	api.CardKey("*"):            kindCard,
	api.DescriptionKey("*"):     kindDescription,
	api.CommentKey("*", "*"):    kindComment,
	api.AttachmentKey("*", "*"): "attachment",
	api.ChecklistKey("*", "*"):  "checklist",
	api.ItemKey("*", "*", "*"):  kindItem,
	api.FieldValueKey("*", "*"): kindFieldValue,
	api.MovedCardKey("*"):       kindMovedCard,
}

var recordValue = new(boardlogv1.Record).ProtoReflect().Descriptor().Oneofs().ByName("value")

// kindAt returns the kind of record that belongs at key.
func kindAt(key string) kind {
	if strings.HasPrefix(key, api.RedactionKey("")) {
		return kindRedaction
	}
	parts := strings.Split(key, "/")
	for i := 1; i < len(parts); i += 2 {
		parts[i] = "*"
	}
	return kindsByShape[strings.Join(parts, "/")]
}

func kindOf(record *boardlogv1.Record) kind {
	if field := record.ProtoReflect().WhichOneof(recordValue); field != nil {
		return kind(field.Name())
	}
	return ""
}

// parentOf returns the key of the record that key lies directly under, or "" if there is none.
// Keys alternate between a collection and an id, and a parent's ends in an id.
func parentOf(key string) string {
	if api.CardIDOf(key) == "" {
		return ""
	}
	parts := strings.Split(key, "/")
	return strings.Join(parts[:(len(parts)-1)/2*2], "/")
}

// describe names the record at key in a message.
func describe(key string) string {
	switch what := kindAt(key); {
	case what == kindBoard || what == kindWorkspace:
		return "the " + key
	case what == kindDescription:
		return fmt.Sprintf("the description of card %q", api.CardIDOf(key))
	case what == kindFieldValue:
		return fmt.Sprintf("the value of field %q on card %q", api.IDOf(key), api.CardIDOf(key))
	case what == "" || strings.Count(key, "/")%2 == 0:
		return fmt.Sprintf("record %q", key)
	default:
		return fmt.Sprintf("%s %q", what, api.IDOf(key))
	}
}

func isKey(key string) bool {
	for part := range strings.SplitSeq(key, "/") {
		if !api.ValidID(part) {
			return false
		}
	}
	return len(key) <= maxKeyBytes
}

func checkIDs(ids ...string) error {
	for _, id := range ids {
		if !api.ValidID(id) {
			return invalid("%.80q is not an id: use 1 to 64 letters, digits, _ and -", id)
		}
	}
	return nil
}

func checkOptionalIDs(ids ...string) error {
	for _, id := range ids {
		if id != "" && !api.ValidID(id) {
			return checkIDs(id)
		}
	}
	return nil
}
