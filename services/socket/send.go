package socket

import (
	"context"
	"time"

	"github.com/boardlog/boardlog/internal/system/fault"
)

// startSending has the socket send its frames and heartbeats, until ctx ends or that fails.
func (s *socket) startSending(ctx context.Context, fail func(error)) {
	s.sender.starter = &s.server.senders
	s.sender.run = func() {
		if err := fault.Catch(func() error { return s.sendDue(ctx) }); err != nil {
			fail(err)
		}
	}
	s.order.Lock()
	defer s.order.Unlock()
	s.heartbeatAt = s.server.Replay.NextHeartbeat()
	s.heartbeat = time.AfterFunc(time.Until(s.heartbeatAt), s.sender.wake)
}

func (s *socket) sendDue(ctx context.Context) error {
	for {
		if sent, err := s.sendNext(ctx); !sent || err != nil {
			return err
		}
	}
}

func (s *socket) sendNext(ctx context.Context) (sent bool, err error) {
	s.order.Lock()
	defer s.order.Unlock()
	frame, err := s.session.Poll(ctx)
	if frame == nil && err == nil {
		if quiet := time.Until(s.heartbeatAt); quiet > 0 {
			s.heartbeat.Reset(quiet)
			return false, nil
		}
		frame, err = s.server.Replay.HeartbeatFrame()
	}
	if err != nil {
		return false, err
	}
	err = s.wire.writeFrame(frame)
	s.heartbeatAt = s.server.Replay.NextHeartbeat()
	return true, err
}
