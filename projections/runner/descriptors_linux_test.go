package runner

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
)

// natsProcess starts NATS in a process of its own, which has its own limit on open files.
func natsProcess(t *testing.T, dir string) (conn *natsconn.Conn, pid int, stop func()) {
	process := exec.Command(os.Args[0], "as-nats", dir)
	input, err := process.StdinPipe()
	check(t, err)
	output, err := process.StdoutPipe()
	check(t, err)
	check(t, process.Start())
	stop = sync.OnceFunc(func() {
		check(t, input.Close())
		check(t, process.Wait())
	})
	t.Cleanup(stop)
	var url string
	_, err = fmt.Fscanln(output, &url)
	check(t, err)
	return testenv.Connect(t, natsconn.Config{URL: url}), process.Process.Pid, stop
}

// warnings notes whether anything was logged as a warning.
type warnings struct {
	slog.Handler
	seen *atomic.Bool
}

func (w warnings) Enabled(_ context.Context, level slog.Level) bool {
	w.seen.CompareAndSwap(false, level >= slog.LevelWarn)
	return false
}

func TestARebuildWaitsWhileNATSCannotOpenItsFiles(t *testing.T) {
	t.Parallel()
	for name, projector := range map[string]titles{"from events": {}, "from states": {fromState: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			conn, _, stop := natsProcess(t, dir)
			w := newWorld(t, testenv.Join(t, conn, boardcache.Config{}))
			w.put("one", "c", "title")
			w.put("two", "c", "title")
			stop()

			// A new process has no block in its cache.
			conn, pid, _ := natsProcess(t, dir)
			limit := func(files string) {
				check(t, exec.Command("prlimit", fmt.Sprint("--pid=", pid), "--nofile="+files+":").Run())
			}
			limit("3")
			w.LogEnv = testenv.Join(t, conn, boardcache.Config{})
			var warned atomic.Bool
			n := w.start(projector, func(p *projection) { p.logger = slog.New(warnings{slog.DiscardHandler, &warned}) })
			testenv.Eventually(t, "the runner has met the fault", func() bool {
				current, err := n.checkpoints.Read(t.Context())
				check(t, err)
				if current.Live != nil {
					t.Fatalf("it switched to a generation with %d events", current.Live.Events)
				}
				return warned.Load()
			})
			limit("1024")
			n.agrees()
		})
	}
}
