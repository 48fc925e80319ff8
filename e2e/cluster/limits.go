//go:build cluster

package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// LimitDescriptors keeps the node's server from opening any file or connection, until lift is
// called. It needs Linux.
func (n *Node) LimitDescriptors() (lift func() error, err error) {
	// The watchdog is not limited, because a real shortage of descriptors affects only one process.
	return n.limit("nofile", "3", func(program string) bool { return program == "nats-server" || program == "boardlog" })
}

// limit sets a soft resource limit on each of the node's processes whose program matches. resource is a name
// that prlimit(1) accepts.
func (n *Node) limit(resource, value string, matches func(program string) bool) (lift func() error, err error) {
	// lift raises the soft limit to the hard limit. Go programs do the same for file descriptors when they start.
	hard, err := run("prlimit", "--"+resource, "--raw", "--noheadings", "--output", "HARD")
	if err != nil {
		return nil, err
	}
	group := n.command.Process.Pid
	set := func(value string) (count int, err error) {
		for _, pid := range processesOf(group, matches) {
			_, failed := run("prlimit", "--pid", strconv.Itoa(pid), "--"+resource+"="+value+":")
			if failed == nil {
				count++
			} else if syscall.Kill(pid, 0) == nil {
				err = errors.Join(err, failed)
			}
		}
		return count, err
	}
	err = Await(context.Background(), n.Name+" is limited", func(context.Context) error {
		count, err := set(value)
		if err != nil {
			return final{err}
		}
		if count == 0 {
			return errors.New("it has no such process") // The watchdog may be restarting the server.
		}
		return nil
	})
	return func() error {
		// Do it twice, because a child process may have started and inherited the limit during the first pass.
		_, first := set(hard)
		_, second := set(hard)
		return errors.Join(first, second)
	}, err
}

// processesOf returns the ids of the processes in a process group. It includes a process only if matches returns
// true for its program name.
func processesOf(group int, matches func(program string) bool) (pids []int) {
	entries, _ := os.ReadDir("/proc") // If /proc cannot be read, no processes are found.
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if its, err := syscall.Getpgid(pid); err != nil || its != group {
			continue
		}
		program, err := os.ReadFile(filepath.Join("/proc", entry.Name(), "comm"))
		if err == nil && matches(strings.TrimSpace(string(program))) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func run(program string, args ...string) (string, error) {
	output, err := exec.Command(program, args...).CombinedOutput() //nolint:noctx // Undoing a fault must not be cancelled.
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output)), nil
}
