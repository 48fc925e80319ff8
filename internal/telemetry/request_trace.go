// Package telemetry explains requests. A RequestTrace travels with a request's context. It puts the
// request's id, user and board on every log line and span, and the time of each step in the answer.
//
// Work that no request asked for has a nil RequestTrace, on which every method does nothing.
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

// spent is when a step first began, and all the time in it.
type spent struct {
	from time.Time
	took time.Duration
}

// RequestTrace is what is known of one request. It is safe for concurrent use.
type RequestTrace struct {
	monitor *Monitor
	started time.Time
	// span is nil unless the request is being traced.
	span  trace.Span
	ended atomic.Bool

	mu sync.Mutex
	// callerID is the caller's X-Request-Id, which is also id until a write names another.
	id, callerID string
	user, board  string
	code         string
	stream       bool
	steps        [len(stepNames)]spent
}

type traceKey struct{}

// TraceOf returns the trace of the request that ctx works for, or nil.
func TraceOf(ctx context.Context) *RequestTrace {
	t, _ := ctx.Value(traceKey{}).(*RequestTrace)
	return t
}

// Shared returns a context for work that several requests share, and that may outlast them. Its
// log lines name the first of them. Each then takes the steps with Adopt.
func Shared(ctx context.Context, first *RequestTrace) (context.Context, *RequestTrace) {
	shared := &RequestTrace{}
	first.change(func() { shared.id, shared.user, shared.board = first.id, first.user, first.board })
	return context.WithValue(ctx, traceKey{}, shared), shared
}

// Adopt counts the steps of shared work, which is over, as the request's own.
func (t *RequestTrace) Adopt(shared *RequestTrace) {
	for step, spent := range shared.steps {
		if !spent.from.IsZero() {
			t.Add(Step(step), spent.from, spent.took)
		}
	}
}

// Spent counts the time since from as part of a step: defer telemetry.TraceOf(ctx).Spent(telemetry.Load, time.Now()).
func (t *RequestTrace) Spent(step Step, from time.Time) { t.Add(step, from, time.Since(from)) }

// Add counts some time as part of a step.
func (t *RequestTrace) Add(step Step, from time.Time, took time.Duration) {
	t.change(func() {
		t.steps[step].took += took
		if t.steps[step].from.IsZero() {
			t.steps[step].from = from
		}
	})
}

// SetUser names the caller.
func (t *RequestTrace) SetUser(userID string) { t.change(func() { t.user = userID }) }

// User returns the caller's id, or "" for work that no user asked for.
func (t *RequestTrace) User() (userID string) {
	t.change(func() { userID = t.user })
	return userID
}

// SetBoard names the board that the request is about.
func (t *RequestTrace) SetBoard(boardID string) { t.change(func() { t.board = boardID }) }

// SetID has a write go by the id that its events carry, so that a projector can name it too.
func (t *RequestTrace) SetID(requestID string) { t.change(func() { t.id = requestID }) }

// SetCode records the Connect code with which the request was refused.
func (t *RequestTrace) SetCode(code string) { t.change(func() { t.code = code }) }

// SetStream says that the request waits by design, so it is never slow.
func (t *RequestTrace) SetStream() { t.change(func() { t.stream = true }) }

func (t *RequestTrace) change(do func()) {
	if t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		do()
	}
}

// Headers returns the values of the answer's X-Request-Id and Server-Timing, as of now.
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

// appendTiming gives milliseconds to three places.
func appendTiming(text []byte, name string, took time.Duration) []byte {
	micros := took.Microseconds()
	text = strconv.AppendInt(append(append(text, name...), ";dur="...), micros/1000, 10)
	point := len(text)
	text = strconv.AppendInt(text, 1000+micros%1000, 10)
	text[point] = '.'
	return text
}

// attrs returns what is known of the request, as log lines and spans name it.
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
