package admin_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/projections/standalone"
	"github.com/boardlog/boardlog/services"
)

// asProjector, as the first argument, makes the test binary a process that runs the projections.
const asProjector = "as-projector"

func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != asProjector {
		testenv.Main(m)
	}
	if err := project(standalone.Config{NATSURL: os.Args[2], MongoURI: os.Args[3], MongoDatabase: os.Args[4]}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// project works until its input ends, so it never outlives the test.
func project(config standalone.Config) error {
	runner, err := standalone.Open(context.Background(), config, services.Projectors()...)
	if err == nil {
		_, err = runner.TakeOver(context.Background(), "")
	}
	if err == nil {
		_, err = io.Copy(io.Discard, os.Stdin)
	}
	return err
}

type projectorProcess struct{ kill func() }

func startProjector(t *testing.T, config services.Config) projectorProcess {
	process := exec.Command(os.Args[0], asProjector, config.NATS.URL, config.MongoURI, config.MongoDatabase)
	process.Stderr = t.Output()
	_, err := process.StdinPipe()
	must(t, err)
	must(t, process.Start())
	kill := sync.OnceFunc(func() {
		must(t, process.Process.Kill())
		_ = process.Wait() // It says only that the process was killed.
	})
	t.Cleanup(kill)
	return projectorProcess{kill}
}
