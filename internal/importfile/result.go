package importfile

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/board"
	"github.com/boardlog/boardlog/internal/ids"
	"github.com/boardlog/boardlog/internal/limits"
	"github.com/boardlog/boardlog/internal/refusal"
)

// Target is who imports a board, when, and where to.
type Target struct {
	CallerID    string
	WorkspaceID string
	// TimeZone is a valid IANA name, or empty for the file's own or UTC.
	TimeZone string
	// RequestID goes on the last event, board.imported.
	RequestID string
	Now       time.Time
}

// Result is a history that the rules accept, and the report on it.
type Result struct {
	Events []*boardlogv1.Event
	State  *board.State
	// People are the users that the events name, without the caller.
	People []*boardlogv1.User
	Counts *boardlogv1.ImportCounts
	Notes  []*boardlogv1.ImportNote
}

// PeopleLimit bounds the users that one import adds.
var PeopleLimit = limits.Limit{Name: "people in an import file", Max: limits.Members.Max, Reason: refusal.TooLarge}

// Finish checks a history against the rules, and counts what it holds. People are names by user id.
func Finish(events []*boardlogv1.Event, people map[string]string, notes Notes) (*Result, error) {
	if err := PeopleLimit.Check(len(people)); err != nil {
		return nil, err
	}
	state, err := board.CheckHistory(events)
	if err != nil {
		return nil, err
	}
	result := &Result{Events: events, State: state, Counts: count(events, state), Notes: notes}
	result.Counts.People = uint32(len(people))
	for _, userID := range slices.Sorted(maps.Keys(people)) {
		result.People = append(result.People, &boardlogv1.User{Id: userID, Name: people[userID]})
	}
	return result, nil
}

// Admin returns the record that makes the caller an admin.
func (t Target) Admin() *boardlogv1.Record {
	member := &boardlogv1.Member{Role: boardlogv1.Role_ROLE_ADMIN}
	return &boardlogv1.Record{Key: api.MemberKey(t.CallerID), Value: &boardlogv1.Record_Member{Member: member}}
}

// StandIn returns the id of the imported user who stands for a person of a file. A caller's imports
// share it, and nobody else's do, so no file can add to what another importer's people said.
func (t Target) StandIn(idInFile, name string) string {
	return board.UserIDPrefix + ids.Derived("imported user", t.CallerID, idInFile, name)
}

// PersonName returns the first of names that is not blank, cut to what a user's name may be.
func PersonName(names ...string) string {
	const maxCharacters = 256
	for _, name := range names {
		if name = strings.TrimSpace(name); name != "" {
			return Cut(name, maxCharacters)
		}
	}
	return ""
}

// Cut returns the start of a text, up to a number of characters.
func Cut(text string, characters int) string {
	for offset := range text {
		if characters--; characters < 0 {
			return text[:offset]
		}
	}
	return text
}

// Notes is what an import left out or changed. Messages are constants, which bounds their number.
type Notes []*boardlogv1.ImportNote

// Add counts things under a message. The example names one of them, and may be empty.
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

func count(events []*boardlogv1.Event, state *board.State) *boardlogv1.ImportCounts {
	counts := &boardlogv1.ImportCounts{Events: uint32(len(events))}
	for _, event := range events {
		if event.GetType() == api.EventCardMoved && event.GetCard().GetFromListId() != "" {
			counts.Moves++
		}
	}
	for record := range state.WithPrefix("") {
		if counter := counterOf(counts, record); counter != nil {
			*counter++
		}
	}
	return counts
}

func counterOf(counts *boardlogv1.ImportCounts, record *boardlogv1.Record) *uint32 {
	switch record.GetValue().(type) {
	case *boardlogv1.Record_List:
		return &counts.Lists
	case *boardlogv1.Record_Card:
		return &counts.Cards
	case *boardlogv1.Record_Comment:
		return &counts.Comments
	case *boardlogv1.Record_Label:
		return &counts.Labels
	case *boardlogv1.Record_Checklist:
		return &counts.Checklists
	case *boardlogv1.Record_Item:
		return &counts.ChecklistItems
	case *boardlogv1.Record_Attachment:
		return &counts.Attachments
	case *boardlogv1.Record_Field:
		return &counts.Fields
	case *boardlogv1.Record_FieldValue:
		return &counts.FieldValues
	}
	return nil
}
