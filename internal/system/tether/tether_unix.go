//go:build unix

// Package tether starts programs that never outlive this one, however it ends.
package tether

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// script leaves a watcher behind, then becomes the program. When descriptor 3 closes, the watcher
// ends its own process group, which holds only the two of them. Linux's parent-death signal would
// do the same, but macOS has none.
const script = `(read -r _ <&3; kill -s "$0" 0) & exec "$@" 3<&-`

// Start starts a command, which gets a signal such as "TERM" once the lifeline is closed. The kernel
// closes it when this program ends, even by SIGKILL. Having its own process group also keeps Ctrl-C
// from stopping the command before those who use it.
func Start(command *exec.Cmd, signal string) (lifeline io.Closer, err error) {
	childEnd, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childEnd.Close()
	command.Args = append([]string{"sh", "-c", script, signal, command.Path}, command.Args[1:]...)
	command.Path, command.ExtraFiles = "/bin/sh", []*os.File{childEnd}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	return ours, nil
}
