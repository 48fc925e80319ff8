package board

import (
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Request is what a decision needs besides the state and the commands.
type Request struct {
	// ID is the request id, and Target the id of the board or workspace.
	ID     string
	Target string
	Caller Caller
	Now    time.Time
	// NewID returns an unused id, for the ones that commands leave out.
	NewID func() string
	// Other is the second board, if the request moves cards between two.
	Other Other
	// Undone holds, by command index, the request that each undo command names.
	Undone map[int]Undone
	// Past is for redact commands. The zero Past takes their keys on trust.
	Past Past
	// Moderation is for undo commands, by board id.
	Moderation map[string]Moderation
}

// Other is the second board of a request.
type Other struct {
	ID    string
	State *State
}

// Undone is the events of an earlier request, with redacted text blanked.
type Undone struct {
	Events []*boardlogv1.Event
	// OtherEvents are its events on the other board, if it moved cards between two.
	OtherEvents []*boardlogv1.Event
}

// Outcome is the events that a request gives on one board, and the state after them.
// The events are complete but for their tag.
type Outcome struct {
	Events []*boardlogv1.Event
	State  *State
}

// Decision is what an accepted request does. Other is empty unless cards move between boards.
type Decision struct {
	Outcome
	Other Outcome
}
