package mongod

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/boardlog/boardlog/internal/tether"
)

const (
	stopTimeout = 30 * time.Second
	// exitPortTaken is mongod's exit code when it cannot listen.
	exitPortTaken = 48
	// listeningID marks the log line "Waiting for connections". MongoDB keeps such ids stable.
	listeningID = 23016
)

var errPortTaken = errors.New("mongod's port is taken")

// process is one run of mongod. It lasts for as long as its lifeline stays open.
type process struct {
	command  *exec.Cmd
	lifeline io.Closer
	exited   chan struct{}
}

func spawn(logFile, program string, args ...string) (*process, error) {
	command := exec.Command(program, args...) //nolint:noctx // It outlives the call that starts it.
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
	_ = p.lifeline.Close() // Fails only when closed before.
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		_ = p.command.Process.Kill() // Fails only when it has just exited.
		<-p.exited
	}
}

// awaitListening returns the port that this very process has bound. Its log says so, whereas a
// probe of the port might be answered by some other server.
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
			return 0, fmt.Errorf("mongod did not start: %s", p.cause(logFile))
		case <-poll.C:
		}
		for _, line := range readLog(logFile) {
			if line.ID == listeningID {
				return line.Attr.Port, nil
			}
		}
	}
}

// cause says why the process exited: its status, and the first error in its log.
func (p *process) cause(logFile string) string {
	cause := p.command.ProcessState.String()
	for _, line := range readLog(logFile) {
		if line.Severity == "E" || line.Severity == "F" {
			cause += fmt.Sprintf(": %.300s %.300s", line.Message, line.Attr.Error)
			break
		}
	}
	return cause + "; its log is " + logFile
}

type logLine struct {
	ID       int    `json:"id"`
	Severity string `json:"s"`
	Message  string `json:"msg"`
	Attr     struct {
		Port  int             `json:"port"`
		Error json.RawMessage `json:"error"`
	} `json:"attr"`
}

// readLog returns what has been logged so far. Plain text, such as a complaint from the dynamic
// linker, counts as an error line.
func readLog(logFile string) []logLine {
	text, _ := os.ReadFile(logFile) // An unreadable log has no lines to offer.
	var lines []logLine
	for raw := range bytes.Lines(text) {
		var line logLine
		if !bytes.HasPrefix(raw, []byte("{")) {
			lines = append(lines, logLine{Severity: "E", Message: string(bytes.TrimSpace(raw))})
		} else if json.Unmarshal(raw, &line) == nil {
			lines = append(lines, line)
		}
	}
	return lines
}
