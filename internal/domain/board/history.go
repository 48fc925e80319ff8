package board

import (
	"slices"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// History builds the events of a new board from records, for imports. It validates nothing, so
// pass its events to CheckHistory.
type History struct{ journal journal }

// ImportedEvent describes an event to add to a History, which assigns its sequence number.
type ImportedEvent struct {
	Type string
	// Time is raised to the previous event's time if it is earlier than that.
	Time    time.Time
	ActorID string
	// RequestID groups consecutive events of one actor into a request. Events with an empty id are not grouped.
	RequestID string
	// CardID names the card that the event is about, if any.
	CardID string
	// Put is stored as given, so its records must not be changed afterwards.
	Put []*boardlogv1.Record
	// Remove holds the keys of the records to remove. All records under those keys are removed too.
	Remove []string
}

// NewHistory returns a history with no events.
func NewHistory() *History { return &History{journal{state: Empty()}} }

// Add appends an event. It skips an event whose Put and Remove name records but change none of them.
func (h *History) Add(imported ImportedEvent) {
	changes := h.journal.state.putting(imported.Put...)
	for _, key := range imported.Remove {
		changes = append(changes, h.journal.state.removing(key)...)
	}
	if len(changes) == 0 && len(imported.Put)+len(imported.Remove) > 0 {
		return
	}
	seen := make(map[string]bool, len(changes))
	changes = slices.DeleteFunc(changes, func(change *boardlogv1.Change) bool {
		removedTwice := seen[change.GetKey()] && change.GetAfter() == nil
		seen[change.GetKey()] = true
		return removedTwice
	})
	event := &boardlogv1.Event{Type: imported.Type, ActorId: imported.ActorID, RequestId: imported.RequestID, Changes: changes}
	h.journal.write(event, imported.Time, imported.CardID)
}

// State returns the board after the events so far. Later events don't change it.
func (h *History) State() *State { return h.journal.outcome().State }

// Events returns the events so far. Every field is set except the tag.
func (h *History) Events() []*boardlogv1.Event { return h.journal.events }
