// Package refusal defines the only error type that API callers see. A refusal has a reason code, a
// message for people, and a typed detail. Any other error appears only in the server's log.
package refusal

import (
	"errors"
	"fmt"
	"strings"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Short names for the API's reasons.
const (
	Invalid         = boardlogv1.Reason_REASON_INVALID
	TooLarge        = boardlogv1.Reason_REASON_TOO_LARGE
	CursorMalformed = boardlogv1.Reason_REASON_CURSOR_MALFORMED
	CursorAhead     = boardlogv1.Reason_REASON_CURSOR_AHEAD
	CursorDiverged  = boardlogv1.Reason_REASON_CURSOR_DIVERGED
	Unauthenticated = boardlogv1.Reason_REASON_UNAUTHENTICATED
	Forbidden       = boardlogv1.Reason_REASON_FORBIDDEN
	BoardNotFound   = boardlogv1.Reason_REASON_BOARD_NOT_FOUND
	NotFound        = boardlogv1.Reason_REASON_NOT_FOUND
	CardMoved       = boardlogv1.Reason_REASON_CARD_MOVED
	IDTaken         = boardlogv1.Reason_REASON_ID_TAKEN
	RequestIDReused = boardlogv1.Reason_REASON_REQUEST_ID_REUSED
	Conflict        = boardlogv1.Reason_REASON_CONFLICT
	SeqMismatch     = boardlogv1.Reason_REASON_SEQ_MISMATCH
	Full            = boardlogv1.Reason_REASON_FULL
	WIPLimit        = boardlogv1.Reason_REASON_WIP_LIMIT
	Archived        = boardlogv1.Reason_REASON_ARCHIVED
	NotEmpty        = boardlogv1.Reason_REASON_NOT_EMPTY
	LastAdmin       = boardlogv1.Reason_REASON_LAST_ADMIN
	NotUndoable     = boardlogv1.Reason_REASON_NOT_UNDOABLE
	Busy            = boardlogv1.Reason_REASON_BUSY
	Unavailable     = boardlogv1.Reason_REASON_UNAVAILABLE
	UpgradeNeeded   = boardlogv1.Reason_REASON_UPGRADE_NEEDED
	Quarantined     = boardlogv1.Reason_REASON_QUARANTINED
	Internal        = boardlogv1.Reason_REASON_INTERNAL
)

// Error is a refusal.
type Error struct {
	// Message names the cause and, where there is one, the next step.
	Message string
	Detail  *boardlogv1.Refusal
	// Cause is for the server's log, and never reaches the caller.
	Cause error
}

// New returns a refusal. Quote users' text in the message with %q.
func New(reason boardlogv1.Reason, format string, args ...any) *Error {
	// A parser's error may hold raw input, and protobuf cannot send text that is not UTF-8.
	message := strings.ToValidUTF8(fmt.Sprintf(format, args...), "\uFFFD")
	refused := &Error{Message: message, Detail: &boardlogv1.Refusal{Reason: reason}}
	if reason == Busy {
		return refused.WithRetryAfter(time.Second)
	}
	return refused
}

// NoBoard returns the refusal for a board that doesn't exist or that the caller may not see. Both
// cases get the same refusal, so that the caller cannot tell them apart.
func NoBoard(boardID string) *Error {
	return New(BoardNotFound, "board %q does not exist, or you have no access to it", boardID)
}

// PurgedID returns the refusal for a new board with the id of a purged one. Clients may still hold cursors of that board.
func PurgedID(boardID string) *Error {
	return New(IDTaken, "the id %q was used by a board that has been purged, and cannot be used again; choose another", boardID)
}

// WithCause records the error behind the refusal.
func (e *Error) WithCause(cause error) *Error {
	e.Cause = cause
	return e
}

// WithCurrent attaches the current version of the record that caused the refusal.
func (e *Error) WithCurrent(record *boardlogv1.Record) *Error {
	e.Detail.Current = record
	return e
}

// AtCommand records which of a request's commands was refused.
func (e *Error) AtCommand(index int) *Error {
	e.Detail.CommandIndex = new(uint32(index))
	return e
}

func (e *Error) Error() string {
	if e.Cause != nil {
		return e.Message + ": " + e.Cause.Error()
	}
	return e.Message
}

func (e *Error) Unwrap() error { return e.Cause }

// ReasonOf returns the reason of the refusal in err's chain, or REASON_UNSPECIFIED.
func ReasonOf(err error) boardlogv1.Reason {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.Detail.GetReason()
	}
	return boardlogv1.Reason_REASON_UNSPECIFIED
}
