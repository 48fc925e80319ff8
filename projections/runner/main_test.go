package runner_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
)

// asNATS, as the first argument, makes the test binary a NATS server until its input ends.
const asNATS = "as-nats"

func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != asNATS {
		testenv.Main(m)
	}
	nats, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true,
		JetStream: true, StoreDir: os.Args[2], SyncAlways: true, MaxPayload: 2 * natsconn.MinPayload,
	})
	if err != nil {
		panic(err)
	}
	nats.Start()
	if nats.ReadyForConnections(testenv.Patience) {
		runtime.GC() // It empties the cache of the blocks that the start has read.
		fmt.Println(nats.ClientURL())
		_, _ = io.Copy(io.Discard, os.Stdin)
	}
}

// outsideNATS starts NATS in a process of its own, so that its memory isn't taken for the runner's.
func outsideNATS(b *testing.B) (url string) {
	process := exec.Command(os.Args[0], asNATS, b.TempDir())
	input, err := process.StdinPipe()
	must(b, err)
	output, err := process.StdoutPipe()
	must(b, err)
	must(b, process.Start())
	b.Cleanup(func() {
		must(b, input.Close())
		must(b, process.Wait())
	})
	_, err = fmt.Fscanln(output, &url)
	must(b, err)
	return url
}
