package refusal

import (
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
)

// WithRetryAfter records how long the caller should wait, rounded up to whole seconds.
func (e *Error) WithRetryAfter(wait time.Duration) *Error {
	e.Detail.RetryAfter = durationpb.New((wait + time.Second - 1).Truncate(time.Second))
	return e
}

// RetryAfter returns the value of the Retry-After header for a temporary refusal.
func (e *Error) RetryAfter() string {
	return strconv.FormatInt(max(1, e.Detail.GetRetryAfter().GetSeconds()), 10)
}
