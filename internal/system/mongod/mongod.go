// Package mongod runs a private MongoDB server under a directory. The server listens on loopback only, and
// keeps its port from one start to the next when it can. It never outlives the process that started it, however
// that process ends. A Supervisor also restarts it after a crash, damage to its files or a full disk.
package mongod

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Variable is the environment variable that names the mongod program.
const Variable = "BOARDLOG_MONGOD"

// ErrNotFound means that Variable is not set and PATH has no mongod.
var ErrNotFound = errors.New("no mongod found: set " + Variable + " to its path, or put it on PATH")

const (
	// startTimeout is long enough for mongod to replay its journal after a crash.
	startTimeout = 5 * time.Minute
	pollInterval = 20 * time.Millisecond
	anyPort      = 0
)

// Find returns the program that Variable names, or else the mongod on PATH. If Variable is set but names no
// program, the error is not ErrNotFound, so that callers report the mistake.
func Find() (string, error) {
	if named := os.Getenv(Variable); named != "" {
		program, err := exec.LookPath(named)
		if err != nil {
			return "", fmt.Errorf("%s does not name a program: %w; correct it or unset it", Variable, err)
		}
		return program, nil
	}
	program, err := exec.LookPath("mongod")
	if err != nil {
		return "", ErrNotFound
	}
	return program, nil
}

// Server is a running mongod. Its methods must not be called concurrently, except for URI.
type Server struct {
	program string
	dir     string
	port    int
	owner   *flock.Flock
	process *process
}

// Start runs program with its data under dir, and returns once it accepts connections.
// It records the port in the file dir/port and logs to dir/mongod.log. ctx bounds only the start.
func Start(ctx context.Context, program, dir string) (*Server, error) {
	s := newServer(program, dir)
	if err := s.start(ctx); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func newServer(program, dir string) *Server {
	return &Server{program: program, dir: dir, owner: flock.New(filepath.Join(dir, "lock"))}
}

// start runs mongod for the first time, and so chooses its port.
func (s *Server) start(ctx context.Context) error {
	if err := s.claim(); err != nil {
		return err
	}
	port, err := s.launch(ctx, s.recordedPort())
	if errors.Is(err, errPortTaken) {
		port, err = s.launch(ctx, anyPort)
	}
	if err != nil {
		return err
	}
	s.port = port
	s.recordPort()
	return nil
}

// claim creates the directory and locks it. It succeeds if this server already holds the lock.
func (s *Server) claim() error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return fmt.Errorf("make MongoDB's directory: %w", err)
	}
	locked, err := s.owner.TryLock()
	if err != nil {
		return fmt.Errorf("lock MongoDB's directory: %w", err)
	}
	if !locked {
		return fmt.Errorf("another boardlog is using %s: stop it, or use another data directory", s.dir)
	}
	return nil
}

// URI is the server's connection string.
func (s *Server) URI() string { return "mongodb://" + loopback(s.port) }

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// Stop shuts mongod down and returns once it has exited. It may be called again.
func (s *Server) Stop() {
	if s.process != nil {
		s.process.stop()
	}
	_ = s.owner.Unlock() // The error is ignored, because the lock is released when the process exits.
}

// launch starts mongod and returns the port that it listens on.
func (s *Server) launch(ctx context.Context, port int) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := s.awaitPredecessor(ctx); err != nil {
		return 0, err
	}
	started, err := spawn(s.logFile(), s.program,
		"--dbpath", s.dataDir(),
		"--bind_ip", "127.0.0.1",
		"--port", strconv.Itoa(port),
		"--nounixsocket",
		"--wiredTigerCacheSizeGB", "0.25",
		"--quiet",
		"--slowms", "5000",
		"--setParameter", "diagnosticDataCollectionEnabled=false",
	)
	if err != nil {
		return 0, fmt.Errorf("start %s: %w", s.program, err)
	}
	s.process = started
	port, err = started.awaitListening(ctx, s.logFile())
	if err != nil {
		started.stop()
	}
	return port, err
}

// awaitPredecessor waits until any earlier mongod has exited. One may still be shutting down if its parent was killed.
func (s *Server) awaitPredecessor(ctx context.Context) error {
	if err := os.MkdirAll(s.dataDir(), 0o700); err != nil {
		return fmt.Errorf("make MongoDB's directory: %w", err)
	}
	lock := flock.New(filepath.Join(s.dataDir(), "mongod.lock"))
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return fmt.Errorf("wait for an earlier mongod to leave %s: %w", s.dataDir(), err)
	}
	return lock.Unlock()
}

func (s *Server) recordPort() {
	_ = os.WriteFile(s.portFile(), []byte(strconv.Itoa(s.port)+"\n"), 0o600) // See recordedPort.
}

// recordedPort returns the port of the last start, or anyPort. Reusing the port is optional, so errors in
// writing or reading the file are ignored.
func (s *Server) recordedPort() int {
	text, err := os.ReadFile(s.portFile())
	if err != nil {
		return anyPort
	}
	port, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 16)
	if err != nil {
		return anyPort
	}
	return int(port)
}

func (s *Server) dataDir() string  { return filepath.Join(s.dir, "db") }
func (s *Server) portFile() string { return filepath.Join(s.dir, "port") }
func (s *Server) logFile() string  { return filepath.Join(s.dir, "mongod.log") }
