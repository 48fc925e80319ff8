package replay

import (
	"context"
	"sync/atomic"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/history"
)

// subscription is a session's place in one board.
type subscription struct {
	source
	key    eventlog.Key
	ring   *ring
	filter *boardlogv1.RecordFilter

	cursor api.Cursor
	// checked is true once the cursor has been validated against the board. The subscription joined the ring buffer
	// before that. So from then on, an empty ring means that there are no new events.
	checked bool
	// head is the board's newest seq when it was last read. It is needed because a ring buffer does not know about
	// commits from before it was created.
	head uint64

	wantsRecords bool
	// sending is set only while the board's records are being sent in chunks.
	sending *sending

	// authorizedAt holds the ring's epochs when access was last checked.
	authorizedAt ringEpochs
	// role is the user's role at the last check, and toldRole the last one that a frame has held.
	role, toldRole boardlogv1.Role
	// workspaceID is the workspace on which that role depends, or empty. A commit to it sets workspaceChanged.
	workspaceID      string
	workspaceChanged atomic.Bool

	presenceChanged atomic.Bool
	stopPresence    func()
}

func newSubscription(
	owner *Session, watched *boardlogv1.WatchedBoard, filter *boardlogv1.RecordFilter,
) (*subscription, error) {
	cursor, err := parseCursor("after", watched.GetAfter())
	made := &subscription{
		key: eventlog.Board(watched.GetBoardId()), filter: filter, cursor: cursor,
		wantsRecords: watched.GetAfter() == "",
	}
	made.session = owner
	made.next = func(ctx context.Context) (*Frame, error) {
		frame, err := made.nextFrame(ctx)
		if err != nil {
			return owner.fail(made.key, err)
		}
		return made.withRole(frame), nil
	}
	return made, err
}

// withRole adds the user's role to a frame, if they have not been told it. It then makes a frame if there is none.
func (s *subscription) withRole(frame *Frame) *Frame {
	if s.role == s.toldRole {
		return frame
	}
	if frame == nil {
		frame = s.frame(new(boardlogv1.WatchResponse))
	}
	frame.message.Role, s.toldRole = s.role, s.role
	return frame
}

func (s *subscription) followPresence() {
	s.presenceChanged.Store(true)
	s.stopPresence = s.session.service.config.Presence.Follow(s.key.BoardID(), func() {
		s.presenceChanged.Store(true)
		s.wake()
	})
}

func (s *subscription) end() {
	s.dropped = true
	s.stopSending()
	s.session.service.hub.leave(s)
	if s.stopPresence != nil {
		s.stopPresence()
	}
}

// nextFrame returns the board's next frame, or nil if there is nothing to send.
//
// The ring is read before access is checked, and the cache hears of each commit before the ring
// does. So nothing is sent that came after the commit which ended the caller's access.
func (s *subscription) nextFrame(ctx context.Context) (*Frame, error) {
	service := s.session.service
	read := s.ring.after(s.cursor.Seq, service.config.FrameBytes)
	workspaceChanged := s.workspaceChanged.Swap(false)
	if read.history != s.authorizedAt.history {
		s.checked = false
		s.stopSending()
	}
	stale := read.access != s.authorizedAt.access || workspaceChanged
	s.authorizedAt = read.ringEpochs
	if !s.checked {
		s.wake()
		return s.resume(ctx, read)
	}

	needsLog := s.wantsRecords || len(read.events) == 0 && s.cursor.Seq < max(read.last, s.head)
	if needsLog || stale {
		now, err := s.authorize(ctx, service.config.Boards.Cached)
		if err != nil {
			return nil, err
		}
		if needsLog {
			s.wake()
			return s.fromLog(ctx, now)
		}
	}
	if s.presenceChanged.Swap(false) {
		s.wake()
		return s.frame(&boardlogv1.WatchResponse{Presence: service.config.Presence.On(s.key.BoardID())}), nil
	}
	return s.fromRing(read), nil
}

// resume gives the first frame: from memory if the cursor can be checked there, or else from the
// head of the log.
func (s *subscription) resume(ctx context.Context, read ringRead) (*Frame, error) {
	service, from := s.session.service, s.cursor
	if !s.wantsRecords && service.config.Feed.Check() == nil {
		now, err := s.authorize(ctx, service.config.Boards.Cached)
		current := err == nil && from.Seq == now.Head.Seq && history.HasTag(from, now.Head.Tag)
		inRing := err == nil && len(read.events) > 0 && read.last >= now.Head.Seq &&
			history.HasTag(from, read.events[0].tagBefore)
		if current || inRing {
			s.checked = true
			service.metrics.resumed(fromRing, max(read.last, now.Head.Seq)-from.Seq)
			if current {
				return s.fromLog(ctx, now)
			}
			return s.fromRing(read), nil
		}
	}
	now, err := s.authorize(ctx, service.config.Boards.Current)
	if err != nil {
		return nil, err
	}
	s.checked = true
	resuming := !s.wantsRecords
	frame, err := s.fromLog(ctx, now)
	if err == nil && resuming && !s.wantsRecords {
		service.metrics.resumed(fromLog, now.Head.Seq-from.Seq)
	}
	return frame, err
}

// authorize checks the user's access. It follows the board's workspace before that workspace is read. So each commit
// to the workspace is either seen by this check, or causes another one.
func (s *subscription) authorize(ctx context.Context, from boardcache.Source) (boardcache.View, error) {
	following := func(ctx context.Context, key eventlog.Key) (boardcache.View, error) {
		view, err := from(ctx, key)
		if err == nil && key == s.key {
			s.session.service.hub.workspaces.follow(s, access.WorkspaceOf(ctx, view.State))
		}
		return view, err
	}
	now, caller, err := access.AuthorizeCaller(ctx, following, s.session.user, s.key.BoardID(), boardlogv1.Role_ROLE_VIEWER)
	if err == nil {
		s.head, s.role = now.Head.Seq, caller.RoleOn(now.State)
	}
	return now, err
}

func (s *subscription) fromRing(read ringRead) *Frame {
	if len(read.events) == 0 {
		return nil
	}
	s.cursor = api.CursorAfter(read.events[len(read.events)-1].Event)
	caughtUp := s.cursor.Seq >= read.last
	if !caughtUp {
		s.wake()
	}
	frame := s.frame(&boardlogv1.WatchResponse{Cursor: s.cursor.String(), CaughtUp: caughtUp})
	frame.events = read.events
	return frame
}

// fromLog returns the next frame without using the ring buffer. If the subscriber needs the board's records, that
// is a chunk of records. If its cursor does not match the log, it is a reset. Otherwise it is a page of events,
// which is empty if the cursor is up to date.
func (s *subscription) fromLog(ctx context.Context, now boardcache.View) (*Frame, error) {
	if s.wantsRecords {
		return s.nextRecords(ctx, now)
	}
	service := s.session.service
	events, cursor, err := service.page(ctx, s.key, now, s.cursor, 0)
	if reason := refusal.ReasonOf(err); reason == refusal.CursorAhead || reason == refusal.CursorDiverged {
		service.metrics.reset(reason)
		if !s.session.refusesResets {
			s.wantsRecords = true
			return s.frame(&boardlogv1.WatchResponse{Reset_: &boardlogv1.Reset{Reason: reason}}), nil
		}
	}
	if err != nil {
		return nil, err
	}
	s.cursor = cursor
	frame := s.frame(&boardlogv1.WatchResponse{Cursor: cursor.String(), CaughtUp: cursor.Seq == now.Head.Seq})
	frame.logged = events
	return frame, nil
}

func (s *subscription) frame(message *boardlogv1.WatchResponse) *Frame {
	message.BoardId = s.key.BoardID()
	return &Frame{message: message}
}
