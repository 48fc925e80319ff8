//go:build release

// Package release holds this build to a released one. migrations-free/releases.sh builds both and runs it.
package release

import (
	"bufio"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

var (
	releasedDir = flag.String("released", "", "the directory with the release's programs")
	presentDir  = flag.String("present", "", "the directory with this build's program")
)

// build is the path of a boardlog program.
type build string

func released() build { return build(filepath.Join(*releasedDir, "boardlog")) }
func present() build  { return build(filepath.Join(*presentDir, "boardlog")) }

func (b build) try(t *testing.T, args ...string) (string, error) {
	command := exec.CommandContext(t.Context(), string(b), args...)
	command.Stderr = t.Output()
	output, err := command.Output()
	return string(output), err
}

func (b build) run(t *testing.T, args ...string) string {
	t.Helper()
	output, err := b.try(t, args...)
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", b, strings.Join(args, " "), err, output)
	}
	return output
}

// server is a running `boardlog serve`.
type server struct {
	remote.Connection
	dir string
	// stop ends it with SIGTERM, and fails the test unless it exits cleanly.
	stop func()
}

func (b build) serve(t *testing.T, dir string, args ...string) *server {
	t.Helper()
	command := exec.Command(string(b), append([]string{"serve", "--json", "--log-level", "warn", "--listen", "127.0.0.1:0", "--data", dir}, args...)...)
	command.Stderr = t.Output()
	banner := servertest.Must(command.StdoutPipe())
	servertest.Must(0, command.Start())
	stop := sync.OnceFunc(func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		if err := command.Wait(); err != nil {
			t.Errorf("%s serve: %v", b, err)
		}
	})
	t.Cleanup(stop)
	if _, err := bufio.NewReader(banner).ReadString('\n'); err != nil {
		t.Fatalf("%s did not start: %v", b, err)
	}
	return &server{Connection: servertest.Must(remote.Load(dir)), dir: dir, stop: stop}
}

// cli returns a function that runs a build's commands against a server.
func (b build) cli(t *testing.T, on *server) func(args ...string) string {
	return func(args ...string) string {
		t.Helper()
		return b.run(t, append(args, "--data", on.dir)...)
	}
}

func field(t *testing.T, output, name string) string {
	var fields map[string]any
	servertest.Must(0, json.Unmarshal([]byte(output), &fields))
	value, _ := fields[name].(string)
	if value == "" {
		t.Fatalf("there is no %s in %s", name, output)
	}
	return value
}

func TestMain(m *testing.M) {
	flag.Parse()
	if *releasedDir == "" || *presentDir == "" {
		panic("run migrations-free/releases.sh")
	}
	os.Exit(m.Run())
}
