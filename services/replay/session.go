package replay

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/eventlog"
	"github.com/boardlog/boardlog/internal/limits"
	"github.com/boardlog/boardlog/internal/refusal"
)

// session is one client's subscriptions. Its next is the one way to catch up and stay current,
// whatever carries the frames. It has no goroutine and no queue of frames: it reads when asked.
type session struct {
	service *Service
	user    *boardlogv1.User
	filter  *boardlogv1.RecordFilter
	woken   chan struct{}

	mu            sync.Mutex
	subscriptions map[eventlog.Key]*subscription
	// ready are those that may have something to send. They take turns, a frame each.
	ready []*subscription
}

func (s *Service) newSession(user *boardlogv1.User, filter *boardlogv1.RecordFilter) *session {
	return &session{
		service: s, user: user, filter: filter,
		woken: make(chan struct{}, 1), subscriptions: map[eventlog.Key]*subscription{},
	}
}

// subscribe adds a board. With no cursor, its records come first.
func (s *session) subscribe(boardID string, after *api.Cursor) error {
	added := &subscription{session: s, key: eventlog.Board(boardID), wantsRecords: after == nil}
	if after != nil {
		added.cursor = *after
	}
	s.mu.Lock()
	err := limits.WatchBoards.Check(len(s.subscriptions) + 1)
	if s.subscriptions[added.key] != nil {
		err = refusal.New(refusal.Invalid, "board %q is named twice", boardID)
	}
	if err == nil {
		s.subscriptions[added.key] = added
	}
	s.mu.Unlock()
	if err != nil {
		return err
	}
	added.ring = s.service.Hub.join(added)
	added.wake()
	return nil
}

// drop ends a subscription, and returns how many are left.
func (s *session) drop(dropped *subscription) int {
	dropped.dropped.Store(true)
	s.service.Hub.leave(dropped)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.subscriptions, dropped.key)
	return len(s.subscriptions)
}

func (s *session) close() {
	s.mu.Lock()
	open := s.subscriptions
	s.subscriptions = nil
	s.mu.Unlock()
	for _, each := range open {
		s.service.Hub.leave(each)
	}
}

// next returns the next frame, or a heartbeat if there has been none for that long.
func (s *session) next(ctx context.Context, wait time.Duration) (*Frame, error) {
	var quiet <-chan time.Time
	for {
		for turn := s.takeReady(); turn != nil; turn = s.takeReady() {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			frame, err := turn.next(ctx)
			if err != nil {
				return s.fail(turn, err)
			}
			if frame != nil {
				return frame, nil
			}
		}
		if quiet == nil {
			quiet = time.After(wait)
		}
		select {
		case <-s.woken:
		case <-quiet:
			return &Frame{message: &boardlogv1.WatchResponse{Heartbeat: heartbeat()}}, s.service.Feed.Check()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// fail ends one subscription if the fault is its board's alone and others remain, or else the session.
func (s *session) fail(failed *subscription, err error) (*Frame, error) {
	refused := aboutBoard(err)
	if refused == nil || s.drop(failed) == 0 {
		return nil, err
	}
	return &Frame{message: &boardlogv1.WatchResponse{BoardId: failed.key.BoardID(), Closed: refused}}, nil
}

// aboutBoard returns the detail of a refusal that concerns one board and will not pass by itself.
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

func (s *session) takeReady() *subscription {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.ready) > 0 {
		turn := s.ready[0]
		s.ready = append(s.ready[:0], s.ready[1:]...)
		if turn.queued.Store(false); !turn.dropped.Load() {
			return turn
		}
	}
	return nil
}

func (s *session) markReady(ready *subscription) {
	s.mu.Lock()
	s.ready = append(s.ready, ready)
	s.mu.Unlock()
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

func heartbeat() *boardlogv1.Heartbeat { return &boardlogv1.Heartbeat{Time: timestamppb.Now()} }
