package natsconn

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/boardlog/boardlog/internal/system/diskspace"
)

const (
	// reserveBytes holds a few blocks, which a purge copies one at a time. A small disk gives an eighth.
	reserveBytes = 32 << 20
	// reserveLoan is how long the reserve stays released after its last use. NATS needs room to
	// compact its blocks after a purge, and a server that is starting writes its connection file.
	reserveLoan = 3 * compactInterval
)

// disk is the embedded server's space. Its reserve is a file, so that other programs on the same
// disk cannot take it.
type disk struct {
	dir string
	// reserve is the file's full size. Ordinary writes also leave a margin free, for NATS's own files.
	reserve, margin int64

	mu sync.Mutex
	// held is the file's size now, and claimed the ordinary writes that are under way.
	held, claimed int64
	borrowers     int
	lentAt        time.Time
}

func openDisk(dir string) *disk {
	d := &disk{dir: dir}
	if usage, err := diskspace.Measure(dir); err == nil {
		d.reserve = min(reserveBytes, usage.Total/8)
		d.margin = d.reserve / 4
	}
	if file, err := os.Stat(d.reserveFile()); err == nil {
		d.held = file.Size()
	}
	return d
}

func (d *disk) reserveFile() string { return filepath.Join(d.dir, "reserve") }

func (d *disk) free() (int64, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.freeLocked()
}

// freeLocked leaves out the whole reserve, also while it is released.
func (d *disk) freeLocked() (int64, bool) {
	usage, err := diskspace.Measure(d.dir)
	return usage.Free + d.held - d.reserve - d.margin, err == nil
}

func (d *disk) full() bool {
	free, known := d.free()
	return known && free <= 0
}

// claim lets a write reach into half of the margin, so that a disk which refuses small writes also
// counts as full. NATS stores a batch twice while it commits it.
func (d *disk) claim(bytes int64) (done func(), ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if free, known := d.freeLocked(); known && d.claimed+2*bytes > free+d.margin/2 {
		return nil, false
	}
	d.claimed += 2 * bytes
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.claimed -= 2 * bytes
	}, true
}

// proveRoom has nothing to add to claim, which measures the disk.
func (d *disk) proveRoom(context.Context, int64) error { return nil }

func (d *disk) withReserve(_ context.Context, bytes int64, write func() error) error {
	return d.borrow(bytes, write)
}

func (d *disk) borrow(bytes int64, write func() error) error {
	d.mu.Lock()
	d.borrowers++
	heldBefore := d.held
	var err error
	// Only what is needed is released, since whatever filled the disk may take that too.
	need := min(bytes+d.margin/2, d.reserve)
	if usage, unknown := diskspace.Measure(d.dir); unknown == nil && usage.Free < need {
		err = d.resize(max(d.held-(need-usage.Free), 0))
	}
	d.mu.Unlock()
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.borrowers--
		if d.held < heldBefore {
			d.lentAt = time.Now()
		}
	}()
	if err != nil {
		return err
	}
	return write()
}

// refused has nothing to record, since the disk is measured before every write.
func (d *disk) refused() {}

func (d *disk) refresh(context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.borrowers > 0 || time.Since(d.lentAt) < reserveLoan {
		return nil
	}
	d.held = 0
	if file, err := os.Stat(d.reserveFile()); err == nil {
		d.held = file.Size()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	usage, err := diskspace.Measure(d.dir)
	if err != nil {
		return err
	}
	return d.resize(min(d.reserve, d.held+max(usage.Free-d.margin/2, 0)))
}

func (d *disk) resize(size int64) error {
	if size == d.held {
		return nil
	}
	if err := diskspace.Allocate(d.reserveFile(), size); err != nil {
		return err
	}
	d.held = size
	return nil
}
