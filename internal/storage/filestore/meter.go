package filestore

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/system/checksum"
	"github.com/boardlog/boardlog/internal/system/diskspace"
)

const (
	// spareBytes is what uploads leave free on their disk, or an eighth of a small one. The log may be on the same disk.
	spareBytes = 128 << 20
	// diskStride is how much of an upload arrives between two measurements of the disk.
	diskStride = 1 << 20
)

// checkDisk refuses to write more bytes into a directory whose disk is nearly full. It accepts the directory "".
func checkDisk(dir string, more uint64) error {
	if dir == "" {
		return nil
	}
	if disk, err := diskspace.Measure(dir); err == nil && disk.Free-min(spareBytes, disk.Total/8) < int64(more) {
		return refusal.New(refusal.Unavailable, "the disk for files is too full for this one; try again once an operator has made room")
	}
	return nil
}

// digest counts and hashes what is written to it.
type digest struct {
	size uint64
	hash hash.Hash
}

func newDigest() digest { return digest{hash: sha256.New()} }

func (d *digest) Write(data []byte) (int, error) {
	d.size += uint64(len(data))
	return d.hash.Write(data)
}

func (d *digest) sha256() string { return hex.EncodeToString(d.hash.Sum(nil)) }

func (d *digest) matches(file *boardlogv1.File) bool {
	return d.size == file.GetSize() && d.sha256() == file.GetSha256()
}

// meter reads an upload, and fails as soon as it passes a limit.
type meter struct {
	digest
	from      io.Reader
	dir       string
	fileBytes limits.Limit
	room      quota
	// err is why reading failed. A blob store's error does not say whose fault it was.
	err error
}

func newMeter(from io.Reader, dir string, fileBytes limits.Limit, room quota) *meter {
	return &meter{digest: newDigest(), from: from, dir: dir, fileBytes: fileBytes, room: room}
}

func (m *meter) Read(into []byte) (int, error) {
	n, err := m.from.Read(into)
	strides := m.size / diskStride
	_, _ = m.Write(into[:n]) // A hash never fails.
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		m.err = err
	case asInt(m.size) > m.fileBytes.Max:
		m.err = m.fileBytes.Passed()
	case !m.room.fits(m.size):
		m.err = m.room.limit.Passed()
	case m.size/diskStride > strides:
		m.err = checkDisk(m.dir, 0)
	}
	if m.err != nil {
		return 0, m.err
	}
	return n, err
}

// checked returns a reader that fails in place of ending, unless the content is the described file.
func checked(content io.Reader, described *boardlogv1.File) io.Reader {
	return checksum.Reader(content, described, refusal.New(refusal.Invalid,
		"the export is damaged: file %q is not what its attachment says; export the board again", described.GetFileId()))
}
