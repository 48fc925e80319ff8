//go:build cluster

package chaos_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/boardlog/boardlog/e2e/cluster"
	"github.com/boardlog/boardlog/internal/system/tether"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestTheWatchdogLeavesAServerWithNoQuorumAlone(t *testing.T) {
	t.Parallel()
	address := func() string { return fmt.Sprint("127.0.0.1:", testenv.FreePort(t)) }
	log, routes := servertest.Must(os.Create(filepath.Join(t.TempDir(), "log"))), address()
	defer log.Close()
	watchdog := exec.Command("../../docker/nats/watchdog.sh", "--config", "../../docker/nats/cluster.conf")
	watchdog.Stderr, watchdog.Env = log, []string{
		"PATH=" + servertest.Must(filepath.Abs("../../.tools/bin")) + ":" + os.Getenv("PATH"),
		"NATS_NAME=alone", fmt.Sprintf("NATS_STORE=%q", t.TempDir()), "NATS_LISTEN=" + address(), "NATS_MONITOR=" + address(),
		"NATS_CLUSTER_LISTEN=" + routes, "NATS_CLUSTER_ADVERTISE=" + routes, "NATS_PEER_1=nats://" + routes, "NATS_PEER_2=nats://" + routes,
	}
	defer servertest.Must(tether.Start(watchdog, "KILL")).Close()
	logged := func(text string) int { return bytes.Count(servertest.Must(os.ReadFile(log.Name())), []byte(text)) }

	must(t, cluster.Await(t.Context(), "the watchdog has found the server unhealthy three times", func(context.Context) error {
		if logged("Healthcheck failed") < 3 {
			return errors.New("it has not")
		}
		return nil
	}))
	must(t, watchdog.Process.Signal(syscall.SIGTERM))
	must(t, watchdog.Wait())
	if starts, ends := logged("Starting nats-server"), logged("Server Exiting"); starts != 1 || ends != 1 {
		t.Errorf("the server started %d times, and ended cleanly %d times", starts, ends)
	}
}
