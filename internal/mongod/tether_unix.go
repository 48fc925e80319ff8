//go:build unix

package mongod

import (
	"os/exec"
	"syscall"
)

// tether leaves a watcher behind, then becomes the program. When descriptor 3 closes, the watcher
// ends its own process group, which holds only the two of them. Linux's parent-death signal would
// do the same, but macOS has none.
const tether = `(read -r _ <&3; kill -TERM 0) & exec "$@" 3<&-`

// tethered returns a command that runs program until the first of its ExtraFiles reaches its end.
// Having its own process group also keeps Ctrl-C from stopping it before those who use it.
func tethered(program string, args []string) (*exec.Cmd, error) {
	command := exec.Command("/bin/sh", append([]string{"-c", tether, "boardlog-mongod", program}, args...)...) //nolint:noctx // It outlives the call that starts it.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return command, nil
}
