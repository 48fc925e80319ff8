package importfile

import (
	"maps"
	"slices"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/limits"
)

// Checker checks a history against the domain model, an event at a time, and counts what it holds.
type Checker struct {
	history board.HistoryChecker
	blanks  blanks
	checked Checked
}

// NewChecker returns a Checker that expects event 1.
func NewChecker() *Checker {
	return &Checker{history: board.NewHistoryChecker(), checked: Checked{Counts: new(boardlogv1.ImportCounts)}}
}

// Add checks the next event.
func (c *Checker) Add(event *boardlogv1.Event) error {
	if err := c.history.Add(event); err != nil {
		return err
	}
	if err := c.blanks.add(event); err != nil {
		return err
	}
	c.checked.Last = event
	c.checked.Bytes += limits.EventBytes(event)
	c.checked.Counts.Events++
	c.checked.Files.Add(event)
	if event.GetType() == api.EventCardMoved && event.GetCard().GetFromListId() != "" {
		c.checked.Counts.Moves++
	}
	return nil
}

// Finish returns the checked history and its report. history must yield the events that were
// passed to Add. people maps user ids to names.
func (c *Checker) Finish(history History, people map[string]string, notes Notes) (*Checked, error) {
	if err := PeopleLimit.Check(len(people)); err != nil {
		return nil, err
	}
	if err := limits.NewBoardEventBytes.Check(c.checked.Bytes); err != nil {
		return nil, err
	}
	if err := c.blanks.finish(); err != nil {
		return nil, err
	}
	state, err := c.history.Finish()
	if err != nil {
		return nil, err
	}
	checked := &c.checked
	checked.History, checked.State, checked.Notes = history, state, notes
	for record := range state.WithPrefix("") {
		if counter := counterOf(checked.Counts, record); counter != nil {
			*counter++
		}
	}
	checked.Counts.Files = uint32(len(checked.Files.Files()))
	checked.Counts.People = uint32(len(people))
	for _, userID := range slices.Sorted(maps.Keys(people)) {
		checked.People = append(checked.People, &boardlogv1.User{Id: userID, Name: people[userID]})
	}
	return checked, nil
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
