package refusal

import (
	"net/http"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/durationpb"
)

// WithRetryAfter records how long the caller should wait, rounded up to whole seconds.
func (e *Error) WithRetryAfter(wait time.Duration) *Error {
	e.Detail.RetryAfter = durationpb.New((wait + time.Second - 1).Truncate(time.Second))
	return e
}

// RetryAfter returns the Retry-After header of a refusal that passes.
func (e *Error) RetryAfter() string {
	return strconv.FormatInt(max(1, e.Detail.GetRetryAfter().GetSeconds()), 10)
}

// FailureJSON returns ToFailure as JSON.
func (e *Error) FailureJSON() []byte {
	encoded, err := protojson.Marshal(e.ToFailure())
	if err != nil {
		return []byte(`{"code":"internal"}`)
	}
	return encoded
}

// WriteHTTP answers a plain HTTP request with the refusal.
func (e *Error) WriteHTTP(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	if e.Passes() {
		w.Header().Set("Retry-After", e.RetryAfter())
	} else if e.Detail.GetReason() == Unauthenticated {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.WriteHeader(e.HTTPStatus())
	_, _ = w.Write(e.FailureJSON())
}
