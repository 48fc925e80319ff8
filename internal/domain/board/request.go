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
	// NewID returns an unused id. It is called when a command does not supply an id.
	NewID func() string
	// Other is the second board, if the request moves cards between two.
	Other Other
	// Undone holds, by command index, the request that each undo command names.
	Undone map[int]Undone
	// Past holds the history that redact commands need. With the zero Past, their keys are not checked against it.
	Past Past
	// Files holds the files that addAttachment commands name, by id, if the board may have them.
	Files map[string]*boardlogv1.File
	// Moderation tells undo commands which comments only an admin may restore, by board id.
	Moderation map[string]Moderation
	// Removals holds the deletions that restoreCard and restoreList commands need.
	Removals Removals
	// Departed are the assignees who have left the board that is being copied. The copy leaves them out.
	Departed []string
}

// Other is the second board of a request.
type Other struct {
	ID    string
	State *State
}

// Undone holds the events of an earlier request that is to be undone, with redacted text blanked.
type Undone struct {
	Events []*boardlogv1.Event
	// OtherEvents are that request's events on the second board, if it moved cards between two boards.
	OtherEvents []*boardlogv1.Event
}

// Outcome holds the events that a request produces on one board, and the state after them. Every
// field of the events is set except the tag.
type Outcome struct {
	Events []*boardlogv1.Event
	State  *State
}

// Decision is what an accepted request does. Other is empty unless cards move between boards.
type Decision struct {
	Outcome
	Other Outcome
}
