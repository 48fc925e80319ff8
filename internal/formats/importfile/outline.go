package importfile

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// outline holds the top-level keys that identify the kind of export.
type outline struct {
	Format                         any
	Lists, Cards, IDList, IDBoards present
	WekanFormat                    present `json:"_format"`
	UserStories                    present `json:"user_stories"`
	Swimlanes, Issues, MaxResults  present
	Expand, Stacks, Item, Included present
	Boards, DisplayName            present
	Data                           hasGID
}

// note records that the file has a key.
func (o *outline) note(key string) {
	// A key that this cannot quote as JSON is none of the outline's.
	_ = json.Unmarshal(fmt.Appendf(nil, "{%.40q:0}", key), o)
}

// otherKind returns the cause for Kind.Refuse if the file is recognised as one that cannot be imported, or else "".
// Some of those have "lists" and "cards", as a Trello export does.
func (o *outline) otherKind() string {
	from := func(product string) string {
		return "is an export of " + product + ", which boardlog cannot import"
	}
	switch {
	case bool(o.IDList):
		return "is the export of a single Trello card"
	case bool(o.WekanFormat || o.Swimlanes && o.Lists && o.Cards):
		return from("WeKan")
	case bool(o.Lists && o.Cards):
		return ""
	case bool(o.IDBoards || o.Boards && o.DisplayName):
		return "describes a whole Trello workspace or account, so export each of its boards"
	case bool(o.Issues && (o.MaxResults || o.Expand)):
		return from("Jira")
	case bool(o.Data):
		return from("Asana")
	case bool(o.UserStories):
		return from("Taiga")
	case bool(o.Stacks):
		return from("Nextcloud Deck")
	case bool(o.Item && o.Included):
		return from("Planka")
	}
	return ""
}

// csvKind names a CSV file by its header.
func csvKind(header []byte) string {
	has := func(column string) bool { return bytes.Contains(header, []byte(column)) }
	switch {
	case has("Card ID") && has("Card Name"):
		return "Trello's CSV export"
	case has("Card ID") && has("List archived"):
		return "boardlog's CSV export"
	case has("Issue key"):
		return "Jira's CSV export"
	case has("Task ID") && has("Section/Column"):
		return "Asana's CSV export"
	}
	return "CSV"
}

// present decodes to true if its JSON key exists, whatever the value.
type present bool

func (p *present) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}

// hasGID decodes to true if its value has the key that Asana uses for ids.
type hasGID bool

func (h *hasGID) UnmarshalJSON(value []byte) error {
	*h = hasGID(bytes.Contains(value, []byte(`"gid"`)))
	return nil
}
