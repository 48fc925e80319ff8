//go:build cluster

package cluster

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
)

// diskBytes is enough for an hour of chaos testing. A tmpfs uses memory only for the data stored in it.
const diskBytes = 2 << 30

// disk is a tmpfs. It is unmounted by close, or when this process ends, even if the process is killed.
type disk struct {
	dir       string
	unmounter *exec.Cmd
	lifeline  io.Closer
}

func mountDisk(dir string) (*disk, error) {
	unmounter := exec.Command("sh", "-c", `read -r _; umount -l "$0"`, dir) //nolint:noctx // It outlives the call.
	unmounter.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}             // Ctrl-C must not kill the unmounter.
	lifeline, err := unmounter.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := unmounter.Start(); err != nil {
		return nil, err
	}
	d := &disk{dir: dir, unmounter: unmounter, lifeline: lifeline}
	if _, err := run("mount", "-t", "tmpfs", "-o", fmt.Sprint("mode=0700,size=", diskBytes), "boardlog-chaos", dir); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *disk) close() {
	_, _ = d.lifeline.Close(), d.unmounter.Wait() // umount fails only if nothing was mounted.
}

func (d *disk) resize(bytes uint64) error {
	_, err := run("mount", "-o", fmt.Sprint("remount,size=", bytes), d.dir)
	return err
}

// fill makes the disk full by shrinking it to its used size. Shrinking fails if more data was written in the
// meantime, so each retry leaves more free space.
func (d *disk) fill() (err error) {
	for spare := uint64(4 << 10); spare <= 32<<20; spare *= 2 {
		var usage syscall.Statfs_t
		if err := syscall.Statfs(d.dir, &usage); err != nil {
			return err
		}
		if err = d.resize((usage.Blocks-usage.Bfree)*uint64(usage.Bsize) + spare); err == nil {
			return nil
		}
	}
	return err
}

// mountDisks mounts a separate tmpfs for each NATS server, if this user is allowed to mount.
func (c *Cluster) mountDisks() {
	for _, node := range c.Of(NATS) {
		var err error
		node.disk, err = mountDisk(node.dataDir())
		c.mountErr = errors.Join(c.mountErr, err)
	}
}

// HowDisksFill describes how FillDisk makes writes fail on this machine.
func (c *Cluster) HowDisksFill() string {
	if c.Of(NATS)[0].disk != nil {
		return "ENOSPC, on a tmpfs"
	}
	return fmt.Sprintf("EFBIG, by RLIMIT_FSIZE, since no tmpfs was mounted (%.120v)", c.mountErr)
}

// FillDisk makes all writes by a NATS server and its watchdog fail, until lift is called. It needs Linux.
func (n *Node) FillDisk() (lift func() error, err error) {
	if n.disk == nil {
		return n.limit("fsize", "0", func(string) bool { return true })
	}
	return func() error { return n.disk.resize(diskBytes) }, n.disk.fill()
}
