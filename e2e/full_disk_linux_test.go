//go:build root

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/system/diskspace"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

const diskBytes = 96 << 20

// smallDisk mounts a file system, which only root may do.
func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=96m"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { servertest.Must(0, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

// fillUp takes every free byte of a disk, as another program might.
func fillUp(t *testing.T, dir string) {
	file := servertest.Must(os.OpenFile(filepath.Join(dir, "filler"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
	defer file.Close()
	if _, err := file.Write(make([]byte, diskBytes)); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("filling the disk gives %v", err)
	}
}

func (p *process) run(args ...string) {
	p.t.Helper()
	if output, err := exec.CommandContext(p.t.Context(), servertest.Must(binary()), append(args, "--data", p.dir)...).CombinedOutput(); err != nil {
		p.t.Fatalf("%v: %v\n%s", args, err, output)
	}
}

// stop ends the server cleanly, so that NATS trusts its index at the next start.
func (p *process) stop() {
	servertest.Must(0, p.command.Process.Signal(unix.SIGTERM))
	servertest.Must(0, p.command.Wait())
	p.command = nil
}

func (p *process) mustBeFull() {
	p.t.Helper()
	_, err := p.operator.Try(p.t, "kept", addCard, "")
	servertest.Refused(p.t, err, refusal.Unavailable)
	if why := p.awaitReadiness(http.StatusServiceUnavailable); !strings.Contains(why, "disk is full") || !strings.Contains(err.Error(), "disk is full") {
		p.t.Fatalf("readiness says %q, and a write %v", why, err)
	}
}

func TestOnAFullDiskAServerStartsAndAnOperatorCanMakeRoom(t *testing.T) {
	t.Parallel()
	dir := smallDisk(t)
	// Other data takes half of the disk, so that the log fills it sooner. The log still gets several blocks.
	servertest.Must(0, os.WriteFile(filepath.Join(dir, "other"), make([]byte, diskBytes/2), 0o600))
	p := serveIn(t, dir, "--mongo", "memory", "--sample")
	leaver := p.operator.NewUser(t, "leaver", 0)
	p.operator.NewBoard(t, "kept")
	p.operator.NewBoard(t, "large")
	kept := 3
	// Both boards have commits in every block, so the purge must rewrite each.
	large := strings.Repeat(","+fmt.Sprintf(addCard, strings.Repeat("x", 60_000)), 8)[1:]
	writeUntilFull := func() {
		for _, commands := range []string{large, fmt.Sprintf(addCard, strings.Repeat("x", 10_000))} {
			for {
				if _, err := p.operator.Try(t, "large", "%s", commands); err != nil {
					break
				}
				if _, err := p.operator.Try(t, "kept", addCard, ""); err == nil {
					kept++
				}
			}
		}
	}
	writeUntilFull()
	p.mustBeFull()
	if free := servertest.Must(diskspace.Measure(p.dir)).Free; free > diskBytes/16 {
		t.Errorf("writes stopped with %d bytes free", free)
	}

	p.kill()
	servertest.Must(0, os.Remove(filepath.Join(p.dir, "connection.json")))
	fillUp(t, p.dir)
	p.start()
	writeUntilFull() // NATS compacts its files as it starts, which may make some room.
	p.mustBeFull()
	p.run("backup", filepath.Join(t.TempDir(), "backup"))
	p.run("user", "disable", leaver.UserID)
	p.run("purge", "large", "--yes")
	p.awaitReadiness(http.StatusOK)
	p.operator.Do(t, "kept", addCard, "")
	if events := p.operator.History(t, "kept", ""); len(events) != kept+1 {
		t.Errorf("%d events are stored, of %d", len(events), kept+1)
	}
}

func TestOnAFullDiskAServerRepairsItsOperatorAndAPurgeLeavesSomeReserve(t *testing.T) {
	t.Parallel()
	p := serveIn(t, smallDisk(t), "--mongo", "memory")
	leaver := p.operator.NewUser(t, "leaver", 0)
	p.operator.NewBoard(t, "kept")
	p.operator.NewBoard(t, "small")
	fillUp(t, p.dir)
	p.run("purge", "small", "--yes")
	fillUp(t, p.dir)
	p.run("user", "disable", leaver.UserID)

	other := serveIn(t, smallDisk(t), "--mongo", "memory")
	other.operator.NewBoard(t, "kept")
	other.stop()
	testenv.FilesOf(filepath.Join(other.dir, "nats"), "KV_BOARDLOG_USERS").FlipBit(t, "made by serve")
	fillUp(t, other.dir)
	other.start()
	other.run("backup", filepath.Join(t.TempDir(), "backup"))
}

func TestWritesResumeOnceAnotherProgramFreesAFullDisk(t *testing.T) {
	t.Parallel()
	p := serveIn(t, smallDisk(t), "--mongo", "memory")
	leaver := p.operator.NewUser(t, "leaver", 0)
	p.operator.NewBoard(t, "kept")
	fillUp(t, p.dir)
	p.mustBeFull()
	p.run("user", "disable", leaver.UserID)

	servertest.Must(0, os.Remove(filepath.Join(p.dir, "filler")))
	p.awaitReadiness(http.StatusOK)
	p.operator.Do(t, "kept", addCard, "")
}
