//go:build cluster

package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/boardlog/boardlog/internal/system/tether"
)

// patience is the timeout for each wait on a node.
const patience = 2 * time.Minute

// Node is one service. It keeps its addresses and data from one start to the next.
type Node struct {
	Name string
	Kind Kind

	cluster *Cluster
	program string
	args    []string
	env     []string
	command *exec.Cmd
	exited  chan struct{}
	disk    *disk
}

// LogFile returns the path of the file that holds the node's output, across restarts.
func (n *Node) LogFile() string { return n.dataDir() + ".log" }

// NATSURL is where clients reach a NATS server.
func (n *Node) NATSURL() string { return "nats://" + n.address(natsPort) }

func (n *Node) dataDir() string { return filepath.Join(n.cluster.config.Dir, n.Name) }

func (n *Node) address(port string) string { return n.cluster.addresses[n.Name+":"+port] }

// Start starts the node if it is not running, and waits until it is ready. Like Compose, it restarts a boardlog
// node that exits, which happens when NATS has no leader yet.
func (n *Node) Start(ctx context.Context) error {
	if !n.Running() {
		if err := n.spawn(); err != nil {
			return err
		}
	}
	return Await(ctx, n.Name+" is ready; see "+n.LogFile(), func(ctx context.Context) error {
		if n.Running() {
			return n.ready(ctx)
		}
		ended := fmt.Errorf("%s ended: %v", n.Name, n.command.ProcessState)
		if n.Kind != Boardlog {
			return final{ended}
		}
		return errors.Join(ended, n.spawn())
	})
}

// AwaitReady waits until a running node is ready, and fails if it ends.
func (n *Node) AwaitReady(ctx context.Context) error {
	return Await(ctx, n.Name+" is ready; see "+n.LogFile(), func(ctx context.Context) error {
		if !n.Running() {
			return final{fmt.Errorf("%s ended by itself: %v", n.Name, n.command.ProcessState)}
		}
		return n.ready(ctx)
	})
}

func (n *Node) spawn() error {
	log, err := os.OpenFile(n.LogFile(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.Command(n.program, n.args...) //nolint:noctx // It outlives the call that starts it.
	command.Dir, command.Env, command.Stdout, command.Stderr = n.cluster.config.Dir, n.env, log, log
	lifeline, err := tether.Start(command, "KILL") // Only SIGKILL ends a paused node.
	if err != nil {
		return err
	}
	exited := make(chan struct{})
	n.command, n.exited = command, exited
	go func() {
		defer close(exited)
		_, _ = command.Wait(), lifeline.Close() // ProcessState has the outcome.
	}()
	return nil
}

// Running reports whether the node's process exists.
func (n *Node) Running() bool {
	select {
	case <-n.exited:
		return false
	default:
		return n.command != nil
	}
}

// Kill ends the node's processes with SIGKILL, if it runs.
func (n *Node) Kill() {
	if !n.Running() {
		return
	}
	_ = syscall.Kill(-n.command.Process.Pid, syscall.SIGKILL) // Fails only if the processes have just exited.
	<-n.exited
	if n.Kind == NATS {
		// The NATS server may exit slightly later than its watchdog, so wait for its port to be free. The error
		// is ignored, because the next start reports a port that is still in use.
		_ = Await(context.Background(), "its port is free", func(context.Context) error { return checkFree(n.address(natsPort)) })
	}
}

// Restart ends the node with SIGTERM, and starts it again.
func (n *Node) Restart(ctx context.Context) error {
	if err := n.Terminate(); err != nil {
		return err
	}
	return n.Start(ctx)
}

// Terminate ends the node with SIGTERM.
func (n *Node) Terminate() error {
	n.signal(syscall.SIGTERM)
	select {
	case <-n.exited:
	case <-time.After(patience):
		return fmt.Errorf("%s did not end on SIGTERM; see %s", n.Name, n.LogFile())
	}
	if state := n.command.ProcessState; n.Kind == Boardlog && !state.Success() {
		return fmt.Errorf("%s ended with %v; see %s", n.Name, state, n.LogFile())
	}
	return nil
}

// Pause freezes the node until resume is called.
func (n *Node) Pause() (resume func()) {
	n.signal(syscall.SIGSTOP)
	return func() { n.signal(syscall.SIGCONT) }
}

func (n *Node) signal(signal os.Signal) {
	_ = n.command.Process.Signal(signal) // Fails only if the process has just exited.
}

// final wraps a permanent error, so that Await stops retrying.
type final struct{ error }

// Await polls check until it returns nil. Use it only when there is no signal to wait on.
func Await(ctx context.Context, what string, check func(context.Context) error) error {
	for giveUp := time.Now().Add(patience); ; {
		bounded, cancel := context.WithTimeout(ctx, 5*time.Second)
		err := check(bounded)
		cancel()
		if err == nil {
			return nil
		}
		if errors.As(err, new(final)) || time.Now().After(giveUp) {
			return fmt.Errorf("gave up waiting until %s: %w", what, err)
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
