package replay

import (
	"context"
	"time"

	"github.com/boardlog/boardlog/internal/system/fault"
)

// startSending has the socket send its frames and heartbeats, until ctx ends or that fails.
func (s *socket) startSending(ctx context.Context, fail func(error)) {
	s.sender.starter = &s.Replay.senders
	s.sender.run = func() {
		if err := fault.Catch(func() error { return s.sendDue(ctx) }); err != nil {
			fail(err)
		}
	}
	s.session.notify = s.sender.wake
	s.turn.Lock()
	defer s.turn.Unlock()
	s.heartbeatAt = s.Replay.nextHeartbeat()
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
	s.turn.Lock()
	defer s.turn.Unlock()
	frame, err := s.session.poll(ctx)
	if frame == nil && err == nil {
		if quiet := time.Until(s.heartbeatAt); quiet > 0 {
			s.heartbeat.Reset(quiet)
			return false, nil
		}
		frame, err = s.Replay.heartbeatFrame()
	}
	if err != nil {
		return false, err
	}
	err = s.wire.writeFrame(frame)
	s.heartbeatAt = s.Replay.nextHeartbeat()
	return true, err
}
