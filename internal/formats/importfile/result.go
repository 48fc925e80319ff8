package importfile

import (
	"slices"
	"strings"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// Target says who imports a board, when, and into which workspace.
type Target struct {
	CallerID    string
	WorkspaceID string
	// TimeZone is a valid IANA name. If it is empty, the board gets the file's time zone, or else UTC.
	TimeZone string
	// Visibility is that of a board from Trello. If it is unspecified, the board is private.
	Visibility boardlogv1.Visibility
	// RequestID is the request id of the last event, board.imported.
	RequestID string
	Now       time.Time
	// People is nil if everyone in the file becomes an imported user.
	People *People
}

// People says which real users the people in a file become.
type People struct {
	// Users holds the user ids that the importer has chosen for people, by their ids in the file.
	Users map[string]string
	// Roles holds the roles that those users get on the board, by user id.
	Roles map[string]boardlogv1.Role
	// Real holds the ids of the real users that the import names, through Users or through Redirect.
	Real map[string]bool
	// Redirect returns the id to use in place of an imported user's, since that user may have become a real one.
	Redirect func(standInID string) string
}

// Mapped returns the user that the importer has chosen for a person in the file, or "".
func (t Target) Mapped(idInFile string) string {
	if t.People == nil {
		return ""
	}
	return t.People.Users[idInFile]
}

// IsReal reports whether an id from StandIn is that of a real user.
func (t Target) IsReal(userID string) bool { return t.People != nil && t.People.Real[userID] }

// Checked is a history that the domain model accepts, and the report on it.
type Checked struct {
	History History
	// Bytes is the sum of the events' limits.EventBytes, and Last is the last event.
	Bytes int
	Last  *boardlogv1.Event
	State *board.State
	// Files knows the uploaded files that the history can show.
	Files board.FileHistory
	// People are the users that the events name, without the caller.
	People []*boardlogv1.User
	Counts *boardlogv1.ImportCounts
	Notes  []*boardlogv1.ImportNote
}

// Result is a checked history that is in memory.
type Result struct {
	*Checked
	Events []*boardlogv1.Event
}

// PeopleLimit bounds the users that one import adds.
var PeopleLimit = limits.Limit{Name: "people in an import file", Max: limits.Members.Max, Reason: refusal.TooLarge}

// Finish runs a Checker over a history that is in memory.
func Finish(events []*boardlogv1.Event, people map[string]string, notes Notes) (*Result, error) {
	checker := NewChecker()
	for _, event := range events {
		if err := checker.Add(event); err != nil {
			return nil, err
		}
	}
	checked, err := checker.Finish(HistoryOf(events), people, notes)
	if err != nil {
		return nil, err
	}
	return &Result{Checked: checked, Events: events}, nil
}

// Admin returns the record that makes the caller an admin.
func (t Target) Admin() *boardlogv1.Record {
	member := &boardlogv1.Member{Role: boardlogv1.Role_ROLE_ADMIN}
	return &boardlogv1.Record{Key: api.MemberKey(t.CallerID), Value: &boardlogv1.Record_Member{Member: member}}
}

// StandIn returns the id of the imported user that represents a person in a file. The id is the
// same in all of one caller's imports, and differs between callers. So a file cannot attribute
// content to a user that someone else imported.
func (t Target) StandIn(idInFile, name string) string {
	standInID := board.UserIDPrefix + ids.Derived("imported user", t.CallerID, idInFile, name)
	if t.People == nil {
		return standInID
	}
	return t.People.Redirect(standInID)
}

// PersonName returns the first of names that is not blank, truncated to the maximum length of a user's name.
func PersonName(names ...string) string {
	const maxCharacters = 256
	for _, name := range names {
		name = strings.TrimSpace(name)
		if name != "" {
			return Cut(name, maxCharacters)
		}
	}
	return ""
}

// Cut returns the start of a text, up to a number of characters.
func Cut(text string, characters int) string {
	for offset := range text {
		characters--
		if characters < 0 {
			return text[:offset]
		}
	}
	return text
}

// Notes lists what an import left out or changed. There is one note per message, and the messages
// are constants, so the list stays short.
type Notes []*boardlogv1.ImportNote

// Add adds count to the note with the given message. example names one affected item, and may be empty.
func (n *Notes) Add(message string, count int, example string) {
	const maxExamples, exampleCharacters = 5, 100
	if count <= 0 {
		return
	}
	at := slices.IndexFunc(*n, func(note *boardlogv1.ImportNote) bool { return note.GetMessage() == message })
	if at < 0 {
		at, *n = len(*n), append(*n, &boardlogv1.ImportNote{Message: message})
	}
	note := (*n)[at]
	note.Count = uint32(min(uint64(note.GetCount())+uint64(count), 1<<32-1))
	example = Cut(example, exampleCharacters)
	if example != "" && len(note.GetExamples()) < maxExamples && !slices.Contains(note.GetExamples(), example) {
		note.Examples = append(note.Examples, example)
	}
}
