// Package reply sends a refusal to the caller, and logs the internal cause, which the caller does not see. It is
// separate from package refusal so that the domain model and the SDK do not depend on telemetry.
package reply

import (
	"context"
	"log/slog"
	"net/http"

	"connectrpc.com/connect/v2"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/telemetry"
)

// Report returns the refusal that a caller gets for err, and logs its cause.
func Report(ctx context.Context, logger *slog.Logger, call string, err error) *refusal.Error {
	refused := refusal.Of(err)
	telemetry.TraceOf(ctx).SetCode(refusal.Code(refused.Detail.GetReason()).String())
	if refused.Detail.GetReason() == refusal.Internal {
		logger.ErrorContext(ctx, "a call failed", "call", call, "error", err)
	} else if refused.Cause != nil {
		logger.DebugContext(ctx, "a call was refused", "call", call, "error", err)
	}
	return refused
}

// Write answers a plain HTTP request with a refusal.
func Write(w http.ResponseWriter, refused *refusal.Error) {
	w.Header().Set("Content-Type", "application/json")
	if refused.Passes() {
		w.Header().Set("Retry-After", refused.RetryAfter())
	} else if refused.Detail.GetReason() == refusal.Unauthenticated {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.WriteHeader(Status(refused))
	_, _ = w.Write(refused.FailureJSON())
}

// Status returns the HTTP status that Connect gives a refusal's code.
func Status(refused *refusal.Error) int {
	switch refusal.Code(refused.Detail.GetReason()) {
	case connect.CodeInvalidArgument, connect.CodeOutOfRange, connect.CodeFailedPrecondition:
		return http.StatusBadRequest
	case connect.CodeUnauthenticated:
		return http.StatusUnauthorized
	case connect.CodePermissionDenied:
		return http.StatusForbidden
	case connect.CodeNotFound:
		return http.StatusNotFound
	case connect.CodeAlreadyExists, connect.CodeAborted:
		return http.StatusConflict
	case connect.CodeResourceExhausted:
		return http.StatusTooManyRequests
	case connect.CodeUnavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}
