package terminal

import (
	"cmp"
	"strings"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// Names holds what is needed to display ids as names, and times in the right zone. An id whose name is unknown
// is shown as it is.
type Names struct {
	Zone *time.Location
	// User returns a user's name, or "".
	User func(userID string) string
	// Record returns the board's record at a key, or nil.
	Record func(key string) *boardlogv1.Record
}

// Person returns the name of a user.
func (n Names) Person(userID string) string {
	if userID == "" {
		return "someone"
	}
	return Fit(cmp.Or(n.User(userID), userID), quoteWidth)
}

// name returns what the record at key is called.
func (n Names) name(key string) string {
	return Fit(cmp.Or(nameOf(n.Record(key)), api.IDOf(key)), quoteWidth)
}

// nameOf returns a record's display name: its first text field that is not empty.
func nameOf(record *boardlogv1.Record) string {
	switch value := record.GetValue().(type) {
	case *boardlogv1.Record_Description, *boardlogv1.Record_FieldValue:
		return "" // These records have no name. They are described by the card that they belong to.
	case *boardlogv1.Record_Board:
		return value.Board.GetName()
	case *boardlogv1.Record_Field:
		return value.Field.GetName()
	case *boardlogv1.Record_Rule:
		return value.Rule.GetName()
	case *boardlogv1.Record_Attachment:
		return cmp.Or(value.Attachment.GetName(), value.Attachment.GetUrl())
	}
	for value := range schema.Values(record) {
		if text, isText := value.Interface().(string); isText && text != "" && schema.IsErasable(value.Content) {
			return text
		}
	}
	return ""
}

// recordOf returns the record after a change or, if the change deleted it, the record before.
func recordOf(change *boardlogv1.Change) *boardlogv1.Record {
	return cmp.Or(change.GetAfter(), change.GetBefore())
}

// subject names the record of a change: `label "Bug"`, `comment "Done?" on "Ship it"`.
func (n Names) subject(change *boardlogv1.Change) string {
	key, record := change.GetKey(), recordOf(change)
	name := Quote(cmp.Or(nameOf(record), api.IDOf(key)))
	card := func() string { return `"` + n.name(api.CardKey(api.CardIDOf(key))) + `"` }
	switch record.GetValue().(type) {
	case *boardlogv1.Record_Board:
		return "the board " + name
	case *boardlogv1.Record_Workspace:
		return "the workspace " + name
	case *boardlogv1.Record_Member:
		return "member " + n.Person(api.IDOf(key))
	case *boardlogv1.Record_Card:
		return "card " + name
	case *boardlogv1.Record_Description:
		return "the description of " + card()
	case *boardlogv1.Record_Attachment:
		if record.GetAttachment().GetFileId() != "" {
			return "file " + name + " on " + card()
		}
		return "link " + name + " on " + card()
	case *boardlogv1.Record_FieldValue:
		return `field "` + n.name(api.FieldKey(api.IDOf(key))) + `" on ` + card()
	case *boardlogv1.Record_Data:
		name = `"` + Clean(dataName(key)) + `"`
	case *boardlogv1.Record_Redaction:
		return "the redaction of " + Clean(strings.TrimPrefix(key, api.RedactionKey("")))
	}
	noun := strings.ReplaceAll(string(schema.KindOf(record)), "_", " ")
	switch {
	case noun == "" || record.GetMovedCard() != nil:
		return Clean(key)
	case api.CardIDOf(key) != "":
		return noun + " " + name + " on " + card()
	default:
		return noun + " " + name
	}
}
