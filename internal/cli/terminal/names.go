package terminal

import (
	"cmp"
	"strings"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Names is what it takes to show ids and instants as people know them. An id whose name is unknown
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

// nameOf returns the text that stands for a record.
func nameOf(r *boardlogv1.Record) string {
	return cmp.Or(r.GetCard().GetTitle(), r.GetList().GetName(), r.GetBoard().GetName(), r.GetWorkspace().GetName(),
		r.GetLabel().GetName(), r.GetLabel().GetColor(), r.GetField().GetName(), r.GetChecklist().GetName(),
		r.GetItem().GetText(), r.GetComment().GetText(), r.GetAttachment().GetName(), r.GetAttachment().GetUrl())
}

// recordOf returns a change's record as it was left, or as it last stood.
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
	case *boardlogv1.Record_List:
		return "list " + name
	case *boardlogv1.Record_Label:
		return "label " + name
	case *boardlogv1.Record_Field:
		return "field " + name
	case *boardlogv1.Record_Card:
		return "card " + name
	case *boardlogv1.Record_Description:
		return "the description of " + card()
	case *boardlogv1.Record_Comment:
		return "comment " + name + " on " + card()
	case *boardlogv1.Record_Attachment:
		return "link " + name + " on " + card()
	case *boardlogv1.Record_Checklist:
		return "checklist " + name + " on " + card()
	case *boardlogv1.Record_Item:
		return "item " + name + " on " + card()
	case *boardlogv1.Record_FieldValue:
		return `field "` + n.name(api.FieldKey(api.IDOf(key))) + `" on ` + card()
	case *boardlogv1.Record_Redaction:
		return "the redaction of " + Clean(strings.TrimPrefix(key, api.RedactionKey("")))
	}
	return Clean(key)
}
