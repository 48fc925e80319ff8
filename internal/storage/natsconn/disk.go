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
	// reserveBytes is the size of the reserve. It fits a few blocks, because a purge copies blocks one at a
	// time. On a small disk, the reserve is an eighth of the disk instead.
	reserveBytes = 32 << 20
	// reserveLoan is how long the reserve stays released after its last use. The space is still needed for a
	// while: NATS compacts its blocks after a purge, and a starting server writes its connection file.
	reserveLoan = 3 * compactInterval
	// A disk with ampleBytes free is measured only once in ampleFor, and not for each write.
	ampleBytes, ampleFor = 4 << 30, 10 * time.Millisecond
)

// disk tracks the free space of the embedded server. The reserve is allocated as a file, so that other programs
// on the same disk cannot use that space.
type disk struct {
	dir string
	// reserve is the full size of the reserve file. margin is extra space that ordinary writes leave free for
	// NATS's own files.
	reserve, margin int64

	mu sync.Mutex
	// held is the current size of the reserve file. claimed is the space for the ordinary writes in progress.
	held, claimed int64
	borrowers     int
	lentAt        time.Time
	// measured is the free space at the last measurement.
	measured   int64
	measuredAt time.Time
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

// freeLocked returns the space left for ordinary writes. The reserve never counts as free, even while it is released.
func (d *disk) freeLocked() (int64, bool) {
	if d.measured < ampleBytes || time.Since(d.measuredAt) > ampleFor {
		usage, err := diskspace.Measure(d.dir)
		d.measured, d.measuredAt = usage.Free, time.Now()
		if err != nil {
			return 0, false
		}
	}
	return d.measured + d.held - d.reserve - d.margin, true
}

func (d *disk) full() bool {
	free, known := d.free()
	return known && free <= 0
}

// claim sets space aside for an ordinary write, if it fits. The size counts twice, because NATS stores a batch
// twice while committing it. A write may use half of the margin, so that the disk already counts as full by the
// time that small writes are refused.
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

// proveRoom does nothing, because claim already measures the disk.
func (d *disk) proveRoom(context.Context, int64) error { return nil }

func (d *disk) withReserve(_ context.Context, bytes int64, write func() error) error {
	return d.borrow(bytes, write)
}

func (d *disk) borrow(bytes int64, write func() error) error {
	d.mu.Lock()
	d.borrowers++
	heldBefore := d.held
	var err error
	// Release only what is needed, because the program that filled the disk may also take the released space.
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

// refused does nothing, because a disk that is nearly full is measured before every write.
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
