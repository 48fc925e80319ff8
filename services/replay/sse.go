package replay

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

const eventStreamType = "text/event-stream"

// eventStream streams one board as server-sent events.
type eventStream struct {
	http.ResponseWriter
	request         eventsRequest
	started, broken bool
}

func (e *eventStream) serve(ctx context.Context, _ http.ResponseWriter, r *http.Request) error {
	s, query := e.request.service, e.request.query
	defer s.metrics.connected(overSSE)()
	after := cmp.Or(r.Header.Get("Last-Event-ID"), query.Get("after"))
	return s.stream(ctx, &boardlogv1.WatchRequest{
		Boards:   []*boardlogv1.WatchedBoard{{BoardId: e.request.boardID, After: after}},
		Presence: query.Get("presence") == "true",
	}, e.send)
}

// refuse sends a temporary refusal as an event. EventSource reconnects after a stream that ends, but
// never after a status other than 200.
func (e *eventStream) refuse(w http.ResponseWriter, r *http.Request, err error) {
	if e.broken || r.Context().Err() != nil {
		return
	}
	refused := e.request.service.report(r.Context(), r.Pattern, err)
	if !e.started && !refused.Passes() {
		e.request.service.writeFailure(w, r, refused)
		return
	}
	w.Header().Set("Retry-After", refused.RetryAfter())
	e.start()
	_, _ = fmt.Fprintf(w, "event: failure\ndata: %s\n\n", refused.FailureJSON())
}

func (e *eventStream) start() {
	if e.started {
		return
	}
	e.started = true
	e.Header().Set("Content-Type", eventStreamType)
	e.Header().Set("Cache-Control", "no-store, no-transform")
	e.Header().Set("X-Accel-Buffering", "no")
	// Each browser gets a delay of its own, so that they don't all come back at once.
	_, _ = fmt.Fprintf(e, "retry: %d\n\n", 500+rand.N(2000))
}

// send writes a frame as one message. JSON has no raw line breaks, so no text can end it early.
func (e *eventStream) send(frame *Frame) error {
	e.start()
	if cursor := frame.message.GetCursor(); cursor != "" {
		_, _ = io.WriteString(e, "id: "+cursor+"\n")
	}
	_, _ = io.WriteString(e, "data: ")
	err := frame.WriteJSON(e)
	_, _ = io.WriteString(e, "\n\n")
	if flushErr := http.NewResponseController(e.ResponseWriter).Flush(); err == nil {
		err = flushErr
	}
	e.broken = err != nil
	return err
}
