package replay

import (
	"context"
	"sync/atomic"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/boardcache"
	"github.com/boardlog/boardlog/internal/eventlog"
	"github.com/boardlog/boardlog/internal/refusal"
)

// subscription is a session's place in one board. Only the session's reader touches it, but for
// the two flags.
type subscription struct {
	session         *session
	key             eventlog.Key
	ring            *ring
	queued, dropped atomic.Bool

	cursor api.Cursor
	// checked is true once the cursor has been compared with the head of the log. The ring was
	// joined before that, so from then on its silence means that there is nothing new.
	checked bool

	wantsRecords bool
	// sending is the board whose records are going out, and sentKey the last key that has.
	sending *boardcache.View
	sentKey string

	// What had happened when access was last judged.
	judgedAt         ringEpochs
	judgedWorkspaces uint64
	shared           bool
}

func (s *subscription) wake() {
	if s.queued.CompareAndSwap(false, true) {
		s.session.markReady(s)
	}
}

// next returns the board's next frame, or nil if there is nothing to send.
//
// The ring is read before access is judged, and the cache hears of each commit before the ring
// does. So nothing is sent that came after the commit which ended the caller's access.
func (s *subscription) next(ctx context.Context) (*Frame, error) {
	read := s.ring.after(s.cursor.Seq)
	workspaces := s.session.service.Hub.workspaceChanges.Load()
	if read.history != s.judgedAt.history {
		s.checked, s.sending = false, nil
	}
	fellOff := len(read.events) == 0 && s.cursor.Seq < read.last
	needsLog := !s.checked || s.wantsRecords || fellOff
	if needsLog || read.access != s.judgedAt.access || s.shared && workspaces != s.judgedWorkspaces {
		now, err := s.judge(ctx)
		if err != nil {
			return nil, err
		}
		s.judgedAt, s.judgedWorkspaces, s.shared = read.ringEpochs, workspaces, now.State.SharedWorkspace() != ""
		if needsLog {
			s.checked = true
			s.wake()
			if s.wantsRecords {
				return s.nextRecords(now), nil
			}
			return s.fromLog(ctx, now)
		}
	}
	if len(read.events) == 0 {
		return nil, nil
	}
	s.cursor = api.CursorAfter(read.events[len(read.events)-1].Event)
	caughtUp := s.cursor.Seq >= read.last
	if !caughtUp {
		s.wake()
	}
	return &Frame{message: s.resumable(caughtUp), events: read.events}, nil
}

func (s *subscription) judge(ctx context.Context) (boardcache.View, error) {
	authorize := s.session.service.Boards.AuthorizeCached
	if !s.checked {
		authorize = s.session.service.Boards.Authorize
	}
	return authorize(ctx, s.session.user, s.key.BoardID(), boardlogv1.Role_ROLE_VIEWER)
}

// fromLog returns a page from the log, which is empty if it only confirms the cursor, or a reset.
func (s *subscription) fromLog(ctx context.Context, now boardcache.View) (*Frame, error) {
	events, cursor, err := s.session.service.page(ctx, s.key, now, s.cursor, 0)
	if reason := refusal.ReasonOf(err); reason == refusal.CursorAhead || reason == refusal.CursorDiverged {
		s.wantsRecords = true
		return &Frame{message: &boardlogv1.WatchResponse{BoardId: s.key.BoardID(), Reset_: &boardlogv1.Reset{Reason: reason}}}, nil
	}
	if err != nil {
		return nil, err
	}
	s.cursor = cursor
	message := s.resumable(cursor.Seq == now.Head.Seq)
	message.Events = events
	return &Frame{message: message}, nil
}

// nextRecords returns the next chunk of the board as it was when the first chunk went out.
func (s *subscription) nextRecords(now boardcache.View) *Frame {
	if s.sending == nil {
		if s.sentKey != "" { // The log was replaced between two chunks.
			s.sentKey = ""
			return &Frame{message: &boardlogv1.WatchResponse{BoardId: s.key.BoardID(), Reset_: &boardlogv1.Reset{Reason: refusal.CursorDiverged}}}
		}
		s.sending = &now
	}
	records, more := recordsAfter(now.State.BlankPast(s.sending.State), s.sentKey, s.session.filter)
	if more {
		s.sentKey = records[len(records)-1].GetKey()
		return &Frame{message: &boardlogv1.WatchResponse{BoardId: s.key.BoardID(), Records: records}}
	}
	s.cursor = s.sending.Head.Cursor()
	s.wantsRecords, s.sending, s.sentKey = false, nil, ""
	message := s.resumable(s.cursor.Seq == now.Head.Seq)
	message.Records = records
	return &Frame{message: message}
}

func (s *subscription) resumable(caughtUp bool) *boardlogv1.WatchResponse {
	return &boardlogv1.WatchResponse{BoardId: s.key.BoardID(), Cursor: s.cursor.String(), CaughtUp: caughtUp}
}
