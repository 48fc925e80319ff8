package mongod

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/boardlog/boardlog/internal/system/tether"
)

const (
	stopTimeout = 30 * time.Second
	// exitPortTaken is mongod's exit code when it cannot listen.
	exitPortTaken = 48
)

var errPortTaken = errors.New("mongod's port is taken")

// process is one run of mongod. Closing lifeline stops it. See tether.Start.
type process struct {
	command  *exec.Cmd
	lifeline io.Closer
	exited   chan struct{}
}

func spawn(logFile, program string, args ...string) (*process, error) {
	command := exec.Command(program, args...) //nolint:noctx // mongod outlives the call that starts it.
	_ = os.Rename(logFile, logFile+".1")      // Keeps the last run's log, if there was one.
	log, err := os.Create(logFile)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command.Stdout, command.Stderr = log, log
	lifeline, err := tether.Start(command, "TERM")
	if err != nil {
		return nil, err
	}
	p := &process{command: command, lifeline: lifeline, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = command.Wait() // ProcessState has the outcome.
	}()
	return p, nil
}

func (p *process) stop() {
	_ = p.lifeline.Close() // Fails only if it is already closed.
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		_ = p.command.Process.Kill() // Fails only if mongod has just exited.
		<-p.exited
	}
}

// awaitListening waits until this process listens, and returns its port. It reads the port from mongod's log,
// because a test connection to the port might reach some other server.
func (p *process) awaitListening(ctx context.Context, logFile string) (int, error) {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for {
		select {
		case <-ctx.Done():
			return 0, fmt.Errorf("wait for mongod to listen: %w; its log is %s", ctx.Err(), logFile)
		case <-p.exited:
			if p.command.ProcessState.ExitCode() == exitPortTaken {
				return 0, errPortTaken
			}
			return 0, fmt.Errorf("mongod did not start: %w", p.failure(logFile))
		case <-poll.C:
		}
		for _, line := range readLog(logFile) {
			if line.ID == listeningID {
				return line.Attr.Port, nil
			}
		}
	}
}

// failure says why the process exited.
func (p *process) failure(logFile string) error {
	evidence, kind := diagnose(readLog(logFile))
	text := p.command.ProcessState.String()
	if evidence != "" {
		text += ": " + evidence
	}
	return exitError{text + "; its log is " + logFile, kind}
}

// exitError wraps errDamaged or errDiskFull if mongod's log shows either.
type exitError struct {
	text string
	kind error
}

func (e exitError) Error() string { return e.text }
func (e exitError) Unwrap() error { return e.kind }
