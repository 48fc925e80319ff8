package board

import (
	"slices"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// History builds the events of a new board from records, for imports. It applies no rules:
// pass its events to CheckHistory.
type History struct{ journal journal }

// ImportedEvent is an event before its place in a history is known.
type ImportedEvent struct {
	Type string
	// Time is moved up to that of the event before, if it is earlier.
	Time    time.Time
	ActorID string
	// RequestID joins neighbouring events of one actor into a request, unless it is empty.
	RequestID string
	// CardID names the card that the event is about, if any.
	CardID string
	// Put is stored as given, so its records must not be changed afterwards.
	Put []*boardlogv1.Record
	// Remove holds keys. Each takes everything under it along.
	Remove []string
}

// NewHistory returns a history with no events.
func NewHistory() *History { return &History{journal{state: Empty()}} }

// Add appends an event, unless it names records and changes none of them.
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

// Events returns the events so far, complete but for their tag.
func (h *History) Events() []*boardlogv1.Event { return h.journal.events }
