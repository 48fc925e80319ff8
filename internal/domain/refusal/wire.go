package refusal

import (
	"context"
	"errors"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectproto"
	"google.golang.org/protobuf/encoding/protojson"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

var codes = map[boardlogv1.Reason]connect.Code{
	Invalid:         connect.CodeInvalidArgument,
	TooLarge:        connect.CodeInvalidArgument,
	CursorMalformed: connect.CodeInvalidArgument,
	CursorAhead:     connect.CodeOutOfRange,
	CursorDiverged:  connect.CodeFailedPrecondition,
	Unauthenticated: connect.CodeUnauthenticated,
	Forbidden:       connect.CodePermissionDenied,
	BoardNotFound:   connect.CodeNotFound,
	NotFound:        connect.CodeNotFound,
	CardMoved:       connect.CodeNotFound,
	IDTaken:         connect.CodeAlreadyExists,
	RequestIDReused: connect.CodeAlreadyExists,
	Conflict:        connect.CodeAborted,
	SeqMismatch:     connect.CodeAborted,
	Full:            connect.CodeFailedPrecondition,
	WIPLimit:        connect.CodeFailedPrecondition,
	Archived:        connect.CodeFailedPrecondition,
	NotEmpty:        connect.CodeFailedPrecondition,
	LastAdmin:       connect.CodeFailedPrecondition,
	NotUndoable:     connect.CodeFailedPrecondition,
	Busy:            connect.CodeResourceExhausted,
	Unavailable:     connect.CodeUnavailable,
	UpgradeNeeded:   connect.CodeUnavailable,
	Quarantined:     connect.CodeDataLoss,
	Internal:        connect.CodeInternal,
}

// Code returns the Connect code of a reason, or CodeUnknown if this build doesn't know it.
func Code(reason boardlogv1.Reason) connect.Code {
	if code, ok := codes[reason]; ok {
		return code
	}
	return connect.CodeUnknown
}

// Of converts err to the refusal that the caller sees. A timeout or cancellation becomes Unavailable.
// Any other error that is not a refusal becomes Internal, and its text is kept only in Cause.
func Of(err error) *Error {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return New(Unavailable, "the server could not finish in time; try again").WithCause(err)
	}
	return New(Internal, "the server failed; its log has the cause").WithCause(err)
}

// Passes reports whether the refusal is temporary, so that the same call may succeed later.
func (e *Error) Passes() bool {
	code := Code(e.Detail.GetReason())
	return code == connect.CodeUnavailable || code == connect.CodeResourceExhausted
}

// ToFailure returns the refusal in the form that transports other than Connect send.
func (e *Error) ToFailure() *boardlogv1.Failure {
	return &boardlogv1.Failure{Code: Code(e.Detail.GetReason()).String(), Message: e.Message, Refusal: e.Detail}
}

// FailureJSON returns ToFailure as JSON.
func (e *Error) FailureJSON() []byte {
	encoded, err := protojson.Marshal(e.ToFailure())
	if err != nil {
		return []byte(`{"code":"internal"}`)
	}
	return encoded
}

// ToConnect returns the refusal as a Connect error. The detail is also included as JSON, so that
// callers who use curl can read it.
func (e *Error) ToConnect() *connect.Error {
	wire := connect.NewError(Code(e.Detail.GetReason()), e.Message)
	detail, err := connectproto.NewErrorDetail(e.Detail)
	if err != nil {
		return wire.WithCause(err)
	}
	detail.Debug, err = protojson.Marshal(e.Detail)
	return wire.WithDetail(detail).WithCause(err)
}
