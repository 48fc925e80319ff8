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

// script starts a watcher in the background, and then execs the program. When file descriptor 3 closes, the
// watcher signals its own process group, which holds only the watcher and the program. Linux's parent-death
// signal would do the same, but macOS has no such signal.
const script = `(read -r _ <&3; kill -s "$0" 0) & exec "$@" 3<&-`

// Start starts a command, which receives the named signal, such as "TERM", once lifeline is closed. The kernel
// closes lifeline when this program ends, even by SIGKILL. The command has its own process group, so Ctrl-C
// does not stop it while this program is still using it.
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
