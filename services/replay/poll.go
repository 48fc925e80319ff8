package replay

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/history"
)

type poll struct {
	boardID string
	after   api.Cursor
	limit   int
	// knownRole is the role that the caller believes they have. It is nil if they did not ask about roles.
	knownRole *boardlogv1.Role
}

// isNews reports whether the caller has asked about their role, and does not know that it is this one.
func (p poll) isNews(role boardlogv1.Role) bool { return p.knownRole != nil && *p.knownRole != role }

func (e eventsRequest) parsePoll() (poll, error) {
	after, err := parseCursor("after", e.query.Get("after"))
	if err != nil {
		return poll{}, err
	}
	limit, err := strconv.ParseUint(cmp.Or(e.query.Get("limit"), "0"), 10, 31)
	if err != nil {
		return poll{}, refusal.New(refusal.Invalid, "limit must be a number of events, such as 100")
	}
	asked := poll{boardID: e.boardID, after: after, limit: int(limit)}
	if e.query.Has("role") {
		role, known := boardlogv1.Role_value[e.query.Get("role")]
		if !known {
			return poll{}, refusal.New(refusal.Invalid, "role must be one such as ROLE_EDITOR, or ROLE_UNSPECIFIED at first")
		}
		asked.knownRole = new(boardlogv1.Role(role))
	}
	return asked, nil
}

func (e eventsRequest) serveShortPoll(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	s := e.service
	asked, err := e.parsePoll()
	if err != nil {
		return err
	}
	head, err := s.headOf(ctx, asked.boardID)
	if err != nil {
		return err
	}
	news, err := s.hasNewRole(ctx, asked)
	if err != nil {
		return err
	}
	// The ETag of an answer is its cursor. So a caller whose ETag is the board's latest cursor has seen every
	// event.
	version, current := head.String(), asked.after.Seq == head.Seq && history.HasTag(asked.after, head.Tag)
	if !news && (current || asked.after.Seq < head.Seq) && notModified(w, r, version) {
		return nil
	}
	if current && !news {
		writeJSON(w, version, []byte(`{"cursor":"`+version+`"}`))
		return nil
	}
	frame, err := s.await(ctx, asked, 0)
	if err != nil {
		return err
	}
	page, events := asked.pageOf(frame)
	setETag(w, page.GetCursor())
	writePage(w, page, events)
	return nil
}

func (s *Service) hasNewRole(ctx context.Context, asked poll) (bool, error) {
	if asked.knownRole == nil {
		return false, nil
	}
	view, caller, err := access.AuthorizeCaller(ctx, s.config.Boards.Cached, auth.UserOf(ctx), asked.boardID, boardlogv1.Role_ROLE_VIEWER)
	return err == nil && asked.isNews(caller.RoleOn(view.State)), err
}

func (e eventsRequest) serveLongPoll(ctx context.Context, w http.ResponseWriter, _ *http.Request) error {
	s := e.service
	defer s.metrics.connected(overLongPoll)()
	asked, err := e.parsePoll()
	if err != nil {
		return err
	}
	wait, err := time.ParseDuration(e.query.Get("wait"))
	if err != nil || wait < 0 {
		return refusal.New(refusal.Invalid, "wait must be a time with its unit, such as 30s")
	}
	idle := cmp.Or(e.query.Get("idle"), "504")
	if idle != "504" && idle != "204" {
		return refusal.New(refusal.Invalid, "idle must be 204 or 504")
	}
	frame, err := s.await(ctx, asked, min(wait, s.config.MaxWait))
	switch {
	case err != nil:
		return err
	case frame.hasEvents() || asked.isNews(frame.message.GetRole()):
		page, events := asked.pageOf(frame)
		writePage(w, page, events)
	case idle == "204":
		w.WriteHeader(http.StatusNoContent)
	default:
		w.WriteHeader(http.StatusGatewayTimeout)
	}
	return nil
}

// await returns the first frame with events after a cursor. If none comes in time, or the caller's role is news
// to them, it returns the frame that confirmed the cursor. The frame always has the role.
func (s *Service) await(ctx context.Context, asked poll, wait time.Duration) (*Frame, error) {
	deadline := time.Now().Add(wait)
	session := s.newSession(ctx)
	session.refusesResets = true
	defer session.Close()
	watched := &boardlogv1.WatchedBoard{BoardId: asked.boardID, After: asked.after.String()}
	if err := session.Subscribe(&boardlogv1.WatchRequest{Boards: []*boardlogv1.WatchedBoard{watched}}); err != nil {
		return nil, err
	}
	var confirmed *Frame
	var role boardlogv1.Role
	for {
		frame, err := session.next(ctx, deadline)
		if err == nil {
			err = frame.decodeLogged()
		}
		switch {
		case err != nil:
			return nil, err
		case frame.message.GetHeartbeat() != nil:
			return confirmed, nil
		}
		role = cmp.Or(frame.message.GetRole(), role)
		if confirmed == nil || frame.message.GetCursor() != "" {
			confirmed = frame
		}
		confirmed.message.Role = role
		if frame.hasEvents() || asked.isNews(role) {
			return confirmed, nil
		}
	}
}

func (f *Frame) hasEvents() bool { return len(f.events)+len(f.message.GetEvents()) > 0 }

// pageOf returns a frame as Replay's answer, and the shared events that belong in it.
func (p poll) pageOf(frame *Frame) (*boardlogv1.ReplayResponse, []*sharedEvent) {
	page := &boardlogv1.ReplayResponse{
		Events: frame.message.GetEvents(), Cursor: frame.message.GetCursor(), More: !frame.message.GetCaughtUp(),
	}
	if p.isNews(frame.message.GetRole()) {
		page.Role = frame.message.GetRole()
	}
	shared := frame.events
	switch {
	case p.limit == 0:
	case len(shared) > p.limit:
		shared = shared[:p.limit]
		page.Cursor, page.More = api.CursorAfter(shared[p.limit-1].Event).String(), true
	case len(page.GetEvents()) > p.limit:
		page.Events = page.GetEvents()[:p.limit]
		page.Cursor, page.More = api.CursorAfter(page.GetEvents()[p.limit-1]).String(), true
	}
	return page, shared
}

func writePage(w http.ResponseWriter, page *boardlogv1.ReplayResponse, events []*sharedEvent) {
	w.Header().Set("Content-Type", jsonType)
	_ = writeWithEvents(w, page, events) // Too late for an error status. The client will fail to parse the JSON.
}
