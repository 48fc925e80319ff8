// Package telemetry provides logs, metrics and traces for requests. Each request's context carries
// a RequestTrace. The trace adds the request's id, user and board to every log line and span, and
// the duration of each step to the response.
//
// Background work has a nil RequestTrace, on which the methods that record data do nothing.
package telemetry

import (
	"context"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
)

// Step is a part of a request's work. Steps may overlap: a query may load a board.
type Step int

// The steps, in the order in which they are shown.
const (
	Auth Step = iota
	Load
	Queue
	Decide
	Append
	Query
)

var stepNames = [...]string{"auth", "load", "queue", "decide", "append", "query"}

// spent holds when a step first began, and the total time spent in the step.
type spent struct {
	from time.Time
	took time.Duration
}

// RequestTrace holds the ids and timings of one request. It is safe for concurrent use.
type RequestTrace struct {
	monitor *Monitor
	started time.Time
	// span is nil unless the request is being traced.
	span  trace.Span
	ended atomic.Bool

	mu sync.Mutex
	// callerID is the caller's X-Request-Id header. If it is given, id has the same value until SetID is called.
	id, callerID string
	user, board  string
	code         string
	stream       bool
	steps        [len(stepNames)]spent
}

type traceKey struct{}

// TraceOf returns the trace of the request that ctx belongs to, or nil.
func TraceOf(ctx context.Context) *RequestTrace {
	t, _ := ctx.Value(traceKey{}).(*RequestTrace)
	return t
}

// Shared returns a context and trace for work that is done for several requests and may outlast them. The
// work's log lines carry the ids of first. When the work is done, each request copies its timings with Adopt.
func Shared(ctx context.Context, first *RequestTrace) (context.Context, *RequestTrace) {
	shared := &RequestTrace{}
	first.change(func() { shared.id, shared.user, shared.board = first.id, first.user, first.board })
	return context.WithValue(ctx, traceKey{}, shared), shared
}

// Adopt adds the step timings of shared work to the request's trace. The shared work must have finished.
func (t *RequestTrace) Adopt(shared *RequestTrace) {
	for step, spent := range shared.steps {
		if !spent.from.IsZero() {
			t.Add(Step(step), spent.from, spent.took)
		}
	}
}

// Spent adds the time since from to a step. It is typically deferred:
//
//	defer telemetry.TraceOf(ctx).Spent(telemetry.Load, time.Now())
func (t *RequestTrace) Spent(step Step, from time.Time) { t.Add(step, from, time.Since(from)) }

// Add adds the duration took, which began at from, to a step.
func (t *RequestTrace) Add(step Step, from time.Time, took time.Duration) {
	t.change(func() {
		t.steps[step].took += took
		if t.steps[step].from.IsZero() {
			t.steps[step].from = from
		}
	})
}

// SetUser records the caller's user id.
func (t *RequestTrace) SetUser(userID string) { t.change(func() { t.user = userID }) }

// User returns the caller's id, or "" for work that no user asked for.
func (t *RequestTrace) User() (userID string) {
	t.change(func() { userID = t.user })
	return userID
}

// SetBoard records the board that the request is about.
func (t *RequestTrace) SetBoard(boardID string) { t.change(func() { t.board = boardID }) }

// SetID sets the trace's id to the request id that is stored in a write's events, so that a
// projector can report the same id.
func (t *RequestTrace) SetID(requestID string) { t.change(func() { t.id = requestID }) }

// SetCode records the Connect code with which the request was refused.
func (t *RequestTrace) SetCode(code string) { t.change(func() { t.code = code }) }

// SetStream marks a request that is expected to wait, such as a stream, so that it is never reported as slow.
func (t *RequestTrace) SetStream() { t.change(func() { t.stream = true }) }

func (t *RequestTrace) change(do func()) {
	if t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		do()
	}
}

// Headers returns the current values for the X-Request-Id and Server-Timing response headers.
func (t *RequestTrace) Headers() (requestID, serverTiming string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.callerID != "" {
		return t.callerID, t.timing()
	}
	return t.id, t.timing()
}

func (t *RequestTrace) timing() string {
	text := make([]byte, 0, 128)
	for step, spent := range t.steps {
		if !spent.from.IsZero() {
			text = append(appendTiming(text, stepNames[step], spent.took), ", "...)
		}
	}
	return string(appendTiming(text, "total", time.Since(t.started)))
}

// appendTiming appends one Server-Timing entry, in milliseconds with three decimal places.
func appendTiming(text []byte, name string, took time.Duration) []byte {
	micros := took.Microseconds()
	text = strconv.AppendInt(append(append(text, name...), ";dur="...), micros/1000, 10)
	point := len(text)
	text = strconv.AppendInt(text, 1000+micros%1000, 10)
	text[point] = '.'
	return text
}

// attrs returns the request's non-empty ids as attributes for log lines and spans.
func (t *RequestTrace) attrs() []slog.Attr {
	t.mu.Lock()
	defer t.mu.Unlock()
	attrs := make([]slog.Attr, 0, 5)
	known := func(key, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(key, value))
		}
	}
	known(requestIDKey, t.id)
	known(userKey, t.user)
	known(boardKey, t.board)
	if t.callerID != t.id {
		known("x_request_id", t.callerID)
	}
	if t.span != nil {
		known("trace_id", t.span.SpanContext().TraceID().String())
	}
	return attrs
}

const (
	requestIDKey = "request_id"
	userKey      = "user"
	boardKey     = "board"
)
