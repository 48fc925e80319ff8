package replay

import (
	"context"
	"sync"
	"time"

	"github.com/boardlog/boardlog/internal/fault"
)

// onDemand runs a function after each wake, one run at a time. It has a goroutine only meanwhile.
type onDemand struct {
	run func()

	mu                      sync.Mutex
	running, woken, stopped bool
	runs                    sync.WaitGroup
}

func (d *onDemand) wake() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.woken = true; !d.running && !d.stopped {
		d.running = true
		d.runs.Go(func() {
			for d.takeWake() {
				d.run()
			}
		})
	}
}

func (d *onDemand) takeWake() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.running, d.woken = d.woken && !d.stopped, false
	return d.running
}

// stop returns once there is no run, and there will be none.
func (d *onDemand) stop() {
	d.mu.Lock()
	d.stopped = true
	d.mu.Unlock()
	d.runs.Wait()
}

// startSending has the socket send its frames and heartbeats, until ctx ends or that fails.
func (s *socket) startSending(ctx context.Context, fail func(error)) {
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
