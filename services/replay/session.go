package replay

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/auth"
)

// Session is one client's subscriptions. Every transport uses one to catch up and stay current.
// It has no goroutine and no queue of frames: it reads when asked.
// Its methods are for one goroutine at a time.
type Session struct {
	service *Service
	user    *boardlogv1.User
	// mayBeEmpty keeps the session going when its last board is closed.
	mayBeEmpty bool
	// refusesResets answers a cursor that cannot be resumed with an error instead of records.
	refusesResets bool

	subscriptions map[eventlog.Key]*subscription
	// home is nil unless the client watches its home channel.
	home *homeSource

	// notify, if it is set, is called in place of ending next's wait. It must not block.
	notify func()
	woken  chan struct{}
	mu     sync.Mutex
	// ready lists the sources that may have something to send. They take turns, sending one frame each.
	ready []*source
}

// source is something that gives a session frames: a board's subscription, or the home channel.
type source struct {
	session *Session
	// next returns the source's next frame, or nil if it has nothing to send.
	next    func(context.Context) (*Frame, error)
	queued  atomic.Bool
	dropped bool
}

func (s *source) wake() {
	if !s.queued.CompareAndSwap(false, true) {
		return
	}
	s.session.mu.Lock()
	s.session.ready = append(s.session.ready, s)
	s.session.mu.Unlock()
	if s.session.notify != nil {
		s.session.notify()
		return
	}
	select {
	case s.session.woken <- struct{}{}:
	default:
	}
}

func (s *Service) newSession(ctx context.Context) *Session {
	return &Session{
		service: s, user: auth.UserOf(ctx), woken: make(chan struct{}, 1),
		subscriptions: map[eventlog.Key]*subscription{},
	}
}

// OpenSocketSession returns a Session that stays open with no subscriptions. wake is called whenever
// Poll may have a frame, and must not block. The socket counts as connected until disconnected is called.
func (s *Service) OpenSocketSession(ctx context.Context, wake func()) (opened *Session, disconnected func()) {
	opened = s.newSession(ctx)
	opened.mayBeEmpty, opened.notify = true, wake
	return opened, s.metrics.connected(overWebSocket)
}

// Subscribe adds all that a request names, or nothing.
func (s *Session) Subscribe(request *boardlogv1.WatchRequest) error {
	if len(request.GetBoards()) == 0 && !request.GetHome() {
		return refusal.New(refusal.Invalid, "there is nothing to watch: name a board, or set home")
	}
	if request.GetHome() && len(s.user.GetTokenScope().GetBoardIds()) > 0 {
		return refusal.New(refusal.Forbidden, "this token is limited to some boards, and home tells of all")
	}
	if err := limits.WatchBoards.Check(len(s.subscriptions) + len(request.GetBoards())); err != nil {
		return err
	}
	var added []*subscription
	named := map[eventlog.Key]bool{}
	for _, watched := range request.GetBoards() {
		next, err := newSubscription(s, watched, request.GetFilter())
		if err != nil {
			return err
		}
		if named[next.key] || s.subscriptions[next.key] != nil {
			return refusal.New(refusal.Invalid, "board %q would be watched twice", watched.GetBoardId())
		}
		added, named[next.key] = append(added, next), true
	}
	if err := s.service.hub.join(added); err != nil {
		return err
	}
	for _, next := range added {
		s.subscriptions[next.key] = next
		if request.GetPresence() {
			next.followPresence()
		}
		next.wake()
	}
	if request.GetHome() && s.home == nil {
		s.joinHome()
	}
	return nil
}

// Unsubscribe ends the subscriptions to some boards, and to the home channel if leaveHome is set.
func (s *Session) Unsubscribe(boardIDs []string, leaveHome bool) {
	for _, boardID := range boardIDs {
		s.unsubscribe(eventlog.Board(boardID))
	}
	if leaveHome {
		s.leaveHome()
	}
}

// unsubscribe ends a board's subscription, if there is one.
func (s *Session) unsubscribe(key eventlog.Key) {
	if ended := s.subscriptions[key]; ended != nil {
		delete(s.subscriptions, key)
		ended.end()
	}
}

// Close ends every subscription.
func (s *Session) Close() {
	for key := range s.subscriptions {
		s.unsubscribe(key)
	}
	s.leaveHome()
}

// next returns the next frame, or a heartbeat if there has been none by the deadline.
func (s *Session) next(ctx context.Context, deadline time.Time) (*Frame, error) {
	for {
		if frame, err := s.Poll(ctx); frame != nil || err != nil {
			return frame, err
		}
		if frame, err := s.wait(ctx, deadline); frame != nil || err != nil {
			return frame, err
		}
	}
}

// Poll returns the next frame, or nil if there is none just now.
func (s *Session) Poll(ctx context.Context) (*Frame, error) {
	for ready := s.takeReady(); ready != nil; ready = s.takeReady() {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if frame, err := ready.next(ctx); frame != nil || err != nil {
			return frame, err
		}
	}
	return nil, nil
}

// wait returns nil once there may be a frame, or a heartbeat at the deadline.
func (s *Session) wait(ctx context.Context, deadline time.Time) (*Frame, error) {
	quiet := time.NewTimer(time.Until(deadline))
	defer quiet.Stop()
	select {
	case <-s.woken:
		return nil, nil
	case <-quiet.C:
		return s.service.HeartbeatFrame()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// fail handles an error of one subscription. If the error concerns only that board and the session can continue
// without it, fail ends just that subscription. Otherwise it returns the error, which ends the session.
func (s *Session) fail(key eventlog.Key, err error) (*Frame, error) {
	refused := aboutBoard(err)
	if refused == nil || len(s.subscriptions) == 1 && s.home == nil && !s.mayBeEmpty {
		return nil, err
	}
	s.unsubscribe(key)
	return &Frame{message: &boardlogv1.WatchResponse{BoardId: key.BoardID(), Closed: refused}}, nil
}

// aboutBoard returns the detail of a refusal that concerns only one board and is not temporary. For any other error
// it returns nil.
func aboutBoard(err error) *boardlogv1.Refusal {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		switch refused.Detail.GetReason() {
		case refusal.BoardNotFound, refusal.Quarantined, refusal.UpgradeNeeded:
			return refused.Detail
		default:
		}
	}
	return nil
}

func (s *Session) takeReady() *source {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.ready) > 0 {
		first := s.ready[0]
		s.ready = append(s.ready[:0], s.ready[1:]...)
		first.queued.Store(false)
		if !first.dropped {
			return first
		}
	}
	return nil
}

func (s *Service) heartbeat() *boardlogv1.Heartbeat {
	return &boardlogv1.Heartbeat{Time: timestamppb.Now(), Interval: durationpb.New(s.config.Heartbeat)}
}

// HeartbeatFrame returns a heartbeat. It refuses if the feed is behind, because a heartbeat tells the
// client that it has missed nothing.
func (s *Service) HeartbeatFrame() (*Frame, error) {
	return &Frame{message: &boardlogv1.WatchResponse{Heartbeat: s.heartbeat()}}, s.config.Feed.Check()
}

// NextHeartbeat returns when a heartbeat is due if nothing is sent from now on.
func (s *Service) NextHeartbeat() time.Time { return time.Now().Add(s.config.Heartbeat) }
