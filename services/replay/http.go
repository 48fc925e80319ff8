package replay

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/reply"
	"github.com/boardlog/boardlog/internal/telemetry"
	"github.com/boardlog/boardlog/services/auth"
)

const jsonType = "application/json"

// ServeEvents serves GET /v1/boards/{board}/events: SSE, a long poll or a short one.
func (s *Service) ServeEvents(w http.ResponseWriter, r *http.Request) {
	request, err := s.parseEventsRequest(r)
	switch {
	case strings.Contains(r.Header.Get("Accept"), eventStreamType):
		s.serveSSE(w, r, request, err)
		return
	case err != nil:
	case request.query.Has("wait"):
		err = s.serveLongPoll(w, r, request)
	default:
		err = s.serveShortPoll(w, r, request)
	}
	s.writeFailure(w, r, err)
}

type eventsRequest struct {
	boardID    string
	query      url.Values
	credential auth.Credential
}

func (s *Service) parseEventsRequest(r *http.Request) (request eventsRequest, err error) {
	request.boardID = r.PathValue("board")
	if request.query, err = parseQuery(r); err != nil {
		return request, err
	}
	if request.query.Has("ticket") {
		request.credential, err = s.config.Users.ParseTicket(r.Context(), request.query.Get("ticket"), request.boardID)
	} else {
		request.credential, err = s.config.Users.CredentialOf(r)
	}
	if api.ValidID(request.boardID) {
		telemetry.TraceOf(r.Context()).SetBoard(request.boardID)
	} else if err == nil {
		err = refusal.New(refusal.Invalid, "%.80q is not a board id: ids have 1 to 64 letters, digits, _ and -", request.boardID)
	}
	return request, err
}

func parseQuery(r *http.Request) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "the URL's query is malformed")
	}
	return query, nil
}

// writeFailure answers with err, if there is one and anyone is left to hear it.
func (s *Service) writeFailure(w http.ResponseWriter, r *http.Request, err error) {
	if err == nil || r.Context().Err() != nil {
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
		// A proxy that compresses makes tags weak.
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
