package replay

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/services/auth"
)

const eventStreamType = "text/event-stream"

// serveSSE streams one board, unless err already refuses the request.
func (s *Service) serveSSE(w http.ResponseWriter, r *http.Request, request eventsRequest, err error) {
	out := &eventStream{ResponseWriter: w}
	if err == nil {
		err = s.config.Users.Hold(r.Context(), request.credential, func(ctx context.Context, _ *auth.Stream) error {
			defer s.metrics.connected(overSSE)()
			after := cmp.Or(r.Header.Get("Last-Event-ID"), request.query.Get("after"))
			return s.stream(ctx, &boardlogv1.WatchRequest{
				Boards:   []*boardlogv1.WatchedBoard{{BoardId: request.boardID, After: after}},
				Presence: request.query.Get("presence") == "true",
			}, out.send)
		})
	}
	if out.broken || r.Context().Err() != nil {
		return
	}
	// EventSource reconnects after a stream that ends, but never after a status other than 200.
	if refused := s.report(r.Context(), r.Pattern, err); out.started || refused.Passes() {
		w.Header().Set("Retry-After", refused.RetryAfter())
		out.start()
		_, _ = fmt.Fprintf(w, "event: failure\ndata: %s\n\n", refused.FailureJSON())
	} else {
		s.writeFailure(w, r, refused)
	}
}

type eventStream struct {
	http.ResponseWriter
	started, broken bool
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
	err = cmp.Or(err, http.NewResponseController(e.ResponseWriter).Flush())
	e.broken = err != nil
	return err
}
