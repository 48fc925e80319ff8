package replay

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/reply"
	"github.com/boardlog/boardlog/services/pipeline"
)

const jsonType = "application/json"

// Mount adds the routes for SSE and polls.
func (s *Service) Mount(p *pipeline.Pipeline) {
	p.Handle("GET /v1/boards/{board}/events", s.routeEvents)
	p.Handle("GET /v1/cursors", pipeline.Always(pipeline.Endpoint{
		Kind: pipeline.Call, Serve: pipeline.Validated(parseCursorsRequest, s.serveCursors), Refuse: s.writeFailure,
	}))
}

// routeEvents picks SSE, a long poll or a short poll.
func (s *Service) routeEvents(w http.ResponseWriter, r *http.Request) (pipeline.Endpoint, error) {
	query, err := parseQuery(r)
	request := eventsRequest{service: s, boardID: r.PathValue("board"), query: query}
	endpoint := pipeline.Endpoint{BoardID: request.boardID, Refuse: s.writeFailure}
	if query.Has("ticket") {
		endpoint.Ticket = new(query.Get("ticket"))
	}
	switch {
	case strings.Contains(r.Header.Get("Accept"), eventStreamType):
		out := &eventStream{ResponseWriter: w, request: request}
		endpoint.Kind, endpoint.Serve, endpoint.Refuse = pipeline.Stream, out.serve, out.refuse
	case query.Has("wait"):
		endpoint.Kind, endpoint.Serve = pipeline.Stream, request.serveLongPoll
	default:
		endpoint.Kind, endpoint.Serve = pipeline.Call, request.serveShortPoll
	}
	return endpoint, err
}

// eventsRequest is a request for one board's events.
type eventsRequest struct {
	service *Service
	boardID string
	query   url.Values
}

func parseQuery(r *http.Request) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "the URL's query is malformed")
	}
	return query, nil
}

// writeFailure answers with err, unless the client has gone.
func (s *Service) writeFailure(w http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() != nil {
		return
	}
	reply.Write(w, s.report(r.Context(), r.Pattern, err))
}

func (s *Service) report(ctx context.Context, call string, err error) *refusal.Error {
	return reply.Report(ctx, s.config.Logger, call, err)
}

// notModified answers 304 if the caller has this version already.
func notModified(w http.ResponseWriter, r *http.Request, version string) bool {
	for held := range strings.SplitSeq(r.Header.Get("If-None-Match"), ",") {
		// A proxy that compresses a response turns its ETag into a weak one, with the prefix W/.
		if strings.Trim(strings.TrimPrefix(strings.TrimSpace(held), "W/"), `"`) == version {
			setETag(w, version)
			w.WriteHeader(http.StatusNotModified)
			return true
		}
	}
	return false
}

var revalidate = []string{"private, no-cache"}

// setETag lets a browser keep an answer, so long as it asks again before each use.
func setETag(w http.ResponseWriter, version string) {
	w.Header()["Etag"], w.Header()["Cache-Control"] = []string{`"` + version + `"`}, revalidate
}

// writeJSON answers with a body that has a version.
func writeJSON(w http.ResponseWriter, version string, body []byte) {
	setETag(w, version)
	w.Header().Set("Content-Type", jsonType)
	_, _ = w.Write(body)
}
