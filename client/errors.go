package client

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectproto"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// The errors that end an iterator, a replica or an outbox; test for them with errors.Is. On every
// transport, api.RefusalOf and connect.CodeOf give the details of what the server refused.
var (
	// ErrUnauthenticated means that the token is unknown or revoked, or its user is disabled.
	ErrUnauthenticated = errors.New("the token was refused")
	// ErrBoardNotFound means that the board doesn't exist, or that the user may no longer see it.
	ErrBoardNotFound = errors.New("the board was not found")
	// ErrReset means that a cursor is from another history, or lies past the end of this one.
	ErrReset = errors.New("the cursor cannot be resumed")
	// ErrClosed means that Close was called.
	ErrClosed = errors.New("closed")
	// ErrOutboxFull means that an outbox accepts no new requests until some are sent or discarded.
	ErrOutboxFull = errors.New("the outbox is full")
)

// finalError is a permanent refusal. errors.Is matches it with the exported error for its reason, such as
// ErrBoardNotFound.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

func (e finalError) Is(target error) bool {
	switch target {
	case ErrUnauthenticated:
		return connect.CodeOf(e.error) == connect.CodeUnauthenticated
	case ErrBoardNotFound:
		return api.RefusalOf(e.error).GetReason() == boardlogv1.Reason_REASON_BOARD_NOT_FOUND
	case ErrReset:
		return needsReset(e.error)
	}
	return false
}

func needsReset(err error) bool {
	reason := api.RefusalOf(err).GetReason()
	return reason == boardlogv1.Reason_REASON_CURSOR_AHEAD || reason == boardlogv1.Reason_REASON_CURSOR_DIVERGED
}

// isRefusal reports whether the request was refused, and a retry would be refused too. A 403 or 404 without a
// refusal detail does not count: it comes from an intermediary, such as a proxy whose backend is restarting.
func isRefusal(err error) bool {
	switch connect.CodeOf(err) {
	case connect.CodeUnauthenticated:
		return true
	case connect.CodeUnavailable, connect.CodeResourceExhausted, connect.CodeInternal,
		connect.CodeUnknown, connect.CodeDeadlineExceeded, connect.CodeCanceled:
		return false
	default:
		return api.RefusalOf(err) != nil
	}
}

// refusalError returns the error that a Connect call would give for the same refusal.
func refusalError(code connect.Code, message string, refusal *boardlogv1.Refusal) error {
	wire := connect.NewError(code, message)
	if refusal == nil {
		return wire
	}
	detail, err := connectproto.NewErrorDetail(refusal)
	if err != nil {
		return wire.WithCause(err)
	}
	return wire.WithDetail(detail)
}

func failureError(failure *boardlogv1.Failure) error {
	var code connect.Code
	if code.UnmarshalText([]byte(failure.GetCode())) != nil {
		code = connect.CodeUnknown
	}
	return refusalError(code, failure.GetMessage(), failure.GetRefusal())
}

func failureOf(err error) *boardlogv1.Failure {
	failure := &boardlogv1.Failure{Code: connect.CodeOf(err).String(), Message: err.Error(), Refusal: api.RefusalOf(err)}
	if wire, ok := errors.AsType[*connect.Error](err); ok {
		failure.Message = wire.Message()
	}
	return failure
}

// closedError returns the error for a `closed` frame.
func closedError(boardID string, refusal *boardlogv1.Refusal) error {
	code, why := connect.CodeFailedPrecondition, "was closed: "+refusal.GetReason().String()
	switch refusal.GetReason() {
	case boardlogv1.Reason_REASON_BOARD_NOT_FOUND:
		code, why = connect.CodeNotFound, "does not exist, or you have no access to it"
	case boardlogv1.Reason_REASON_QUARANTINED:
		code, why = connect.CodeDataLoss, "is quarantined, since its history has a break"
	case boardlogv1.Reason_REASON_UPGRADE_NEEDED:
		code, why = connect.CodeUnavailable, "needs a newer build of the server"
	default:
	}
	return refusalError(code, fmt.Sprintf("board %q %s", boardID, why), refusal)
}

// resetError returns the error for a `reset` frame. It is for callers that keep no copy of the board, and so
// cannot recover by loading the board again.
func resetError(cursor api.Cursor, reset *boardlogv1.Reset) error {
	code, why := connect.CodeFailedPrecondition, "comes from another history, such as another server or the time before a restore"
	if reset.GetReason() == boardlogv1.Reason_REASON_CURSOR_AHEAD {
		code, why = connect.CodeOutOfRange, "lies past the end of the board"
	}
	return refusalError(code, fmt.Sprintf("cursor %s %s", cursor, why), &boardlogv1.Refusal{Reason: reset.GetReason()})
}

// lenientJSON ignores unknown fields, so that messages from a newer server can be read.
var lenientJSON = protojson.UnmarshalOptions{DiscardUnknown: true}

// statusError converts a failed plain HTTP response to an error.
func statusError(response *http.Response) error {
	failure := new(boardlogv1.Failure)
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if lenientJSON.Unmarshal(body, failure) == nil && failure.GetRefusal() != nil {
		return failureError(failure)
	}
	code := connect.CodeUnavailable
	if response.StatusCode == http.StatusUnauthorized {
		code = connect.CodeUnauthenticated
	}
	return connect.Errorf(code, "HTTP status %d", response.StatusCode)
}
