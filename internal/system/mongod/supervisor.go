package mongod

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"
)

const (
	// firstDelay is the pause before a restart. It doubles, up to maxDelay, while mongod fails to start.
	firstDelay = time.Second
	maxDelay   = 16 * time.Second
	// tidyInterval is how often the age of damaged files is checked.
	tidyInterval = time.Minute
)

// Supervisor keeps a mongod running at one address. The data must be disposable: if mongod finds its files
// damaged, it is restarted with an empty data directory.
type Supervisor struct {
	server *Server
	logger *slog.Logger
	free   func(path string) (int64, error)
	// placeholder holds the port while mongod is down, so that no other program takes it.
	placeholder net.Listener

	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Supervise is like Start, but restarts mongod whenever it exits. If the disk is full, Supervise returns
// without a running mongod, and starts it once there is room. ctx bounds only the start.
func Supervise(ctx context.Context, program, dir string, logger *slog.Logger) (*Supervisor, error) {
	s := &Supervisor{server: newServer(program, dir), logger: logger, free: freeBytes}
	if err := s.start(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// URI is the server's connection string. It never changes.
func (s *Supervisor) URI() string { return s.server.URI() }

// Stop shuts mongod down and returns once it has exited. It may be called again.
func (s *Supervisor) Stop() {
	s.stop()
	s.workers.Wait()
	s.releasePort()
	s.server.Stop()
}

func (s *Supervisor) start(ctx context.Context) error {
	launch := func() error { return s.server.start(ctx) }
	down := s.attempt(launch)
	if errors.Is(down, errDamaged) {
		down = s.setAside(ctx, down)
		if down == nil {
			down = s.attempt(launch)
		}
	}
	err := down
	if isDiskFull(down) {
		err = s.choosePort()
	}
	if err != nil {
		s.server.Stop()
		return err
	}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.workers.Go(func() { s.run(ctx, down) })
	return nil
}

// run restarts mongod whenever it exits, until ctx ends. down is why mongod is not running now, or nil if it is.
func (s *Supervisor) run(ctx context.Context, down error) {
	for ctx.Err() == nil {
		if down != nil {
			s.restart(ctx, down)
		}
		down = s.awaitExit(ctx)
	}
}

// awaitExit returns why mongod exited, or nil once ctx ends.
func (s *Supervisor) awaitExit(ctx context.Context) error {
	tidy := time.NewTicker(tidyInterval)
	defer tidy.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-tidy.C:
			s.deleteDamaged(keepDamaged)
		case <-s.server.process.exited:
			s.server.process.stop()
			return s.server.process.failure(s.server.logFile())
		}
	}
	return nil
}

// restart returns once mongod is running again, or ctx ends.
func (s *Supervisor) restart(ctx context.Context, down error) {
	wasFull := false
	for delay := firstDelay; ctx.Err() == nil; {
		_ = s.holdPort(s.server.port) // If the port is taken, the launch below reports the error.
		switch {
		case errors.Is(down, errDamaged):
			if err := s.setAside(ctx, down); err != nil {
				s.logger.Error("mongod is not running; starting it again", "cause", errors.Join(down, err))
			}
		case !isDiskFull(down):
			s.logger.Error("mongod is not running; starting it again", "cause", down)
		case !wasFull:
			s.logger.Error("the disk is full, so mongod is not running; queries are unavailable until there is room", "cause", down)
		}
		wasFull = isDiskFull(down)
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		down = s.attempt(func() error {
			delay = min(2*delay, maxDelay)
			s.releasePort()
			_, err := s.server.launch(ctx, s.server.port)
			return err
		})
		if down == nil {
			s.server.recordPort()
			s.logger.Info("mongod is running again")
			return
		}
	}
}

// attempt calls launch if this process can lock the directory and the disk has room.
func (s *Supervisor) attempt(launch func() error) error {
	if err := s.server.claim(); err != nil {
		return err
	}
	s.deleteDamaged(keepDamaged)
	if s.checkRoom() != nil {
		s.deleteDamaged(0)
	}
	if err := s.checkRoom(); err != nil {
		return err
	}
	err := launch()
	if err == nil || errors.Is(err, errDamaged) || isDiskFull(err) {
		return err
	}
	// Check the disk again: if it filled up during the launch, mongod could not log the reason.
	return errors.Join(err, s.checkRoom())
}

func (s *Supervisor) checkRoom() error {
	free, err := s.free(s.server.dir)
	if err != nil {
		return nil // If the space cannot be measured, let mongod try to start.
	}
	return s.server.checkRoom(free)
}

func (s *Supervisor) setAside(ctx context.Context, cause error) error {
	if err := s.server.setAside(ctx); err != nil {
		return err
	}
	s.logger.Error("MongoDB's files are damaged, and have been set aside with its log; the documents will be rebuilt",
		"moved_to", s.server.damagedDir(), "deleted_after", keepDamaged, "cause", cause)
	return nil
}

func (s *Supervisor) deleteDamaged(minAge time.Duration) {
	deleted, err := s.server.deleteDamaged(minAge)
	if err != nil {
		s.logger.Error("could not delete MongoDB's damaged files, which may hold erased text", "error", err)
	} else if deleted {
		s.logger.Info("deleted MongoDB's damaged files", "path", s.server.damagedDir())
	}
}

// choosePort picks and holds a port, so that the server has an address before mongod has run.
func (s *Supervisor) choosePort() error {
	err := s.holdPort(s.server.recordedPort())
	if err != nil {
		err = s.holdPort(anyPort)
	}
	if err != nil {
		return fmt.Errorf("choose a port for mongod: %w", err)
	}
	s.server.port = s.placeholder.Addr().(*net.TCPAddr).Port
	return nil
}

func (s *Supervisor) holdPort(port int) (err error) {
	if s.placeholder == nil {
		s.placeholder, err = net.Listen("tcp", loopback(port)) //nolint:noctx // Listen does not block.
	}
	return err
}

func (s *Supervisor) releasePort() {
	if s.placeholder != nil {
		_ = s.placeholder.Close() // The error is ignored, because the listener has no connections.
		s.placeholder = nil
	}
}
