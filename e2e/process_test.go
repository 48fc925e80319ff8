// Package e2e tests the real binary, as processes.
package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/s3test"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestMain(m *testing.M) {
	testenv.AfterTests(s3test.Stop)
	testenv.Main(m)
}

// binary builds the program once, with the race detector if the tests have it. It lies beside the
// test binary, so it goes when that does.
var binary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(filepath.Dir(servertest.Must(os.Executable())), "boardlog")
	build, _ := debug.ReadBuildInfo()
	race := slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	if output, err := exec.Command("go", "build", fmt.Sprint("-race=", race), "-o", path, "../cmd/boardlog").CombinedOutput(); err != nil {
		return "", errors.Join(err, errors.New(string(output)))
	}
	return path, nil
})

// process is a `boardlog serve` that keeps its address across restarts.
type process struct {
	t        *testing.T
	dir      string
	args     []string
	command  *exec.Cmd
	operator *servertest.Client
}

func serve(t *testing.T, args ...string) *process {
	t.Helper()
	return serveIn(t, t.TempDir(), args...)
}

func serveIn(t *testing.T, dir string, args ...string) *process {
	t.Helper()
	p := &process{t: t, dir: dir}
	p.args = append([]string{"serve", "--data", p.dir, "--listen", fmt.Sprint("127.0.0.1:", testenv.FreePort(t))}, args...)
	t.Cleanup(p.kill)
	url, token := p.start()
	p.operator = servertest.Dial(t, url, token)
	return p
}

func (p *process) start() (url, token string) {
	p.t.Helper()
	file := filepath.Join(p.dir, "connection.json")
	_ = os.Remove(file)
	p.command = exec.Command(servertest.Must(binary()), p.args...)
	p.command.Stderr = p.t.Output()
	p.command.Env = append(os.Environ(), "GORACE=halt_on_error=1")
	if err := p.command.Start(); err != nil {
		p.t.Fatal(err)
	}
	var connection struct{ URL, Token string }
	testenv.Eventually(p.t, "the server is ready", func() bool {
		content, err := os.ReadFile(file)
		return err == nil && json.Unmarshal(content, &connection) == nil
	})
	return connection.URL, connection.Token
}

// kill sends SIGKILL, and fails the test if the process had already ended by itself.
func (p *process) kill() {
	if p.command == nil || p.command.Process == nil {
		return
	}
	_ = p.command.Process.Kill()
	_ = p.command.Wait()
	if p.command.ProcessState.Exited() {
		p.t.Errorf("the server ended by itself: %v", p.command.ProcessState)
	}
	p.command = nil
}
