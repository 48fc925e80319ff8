package boardindex

import (
	"fmt"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// faultLogger turns the errors at which Pebble would end the process into faults of the index.
type faultLogger func(error)

func (faultLogger) Infof(string, ...any)  {}
func (faultLogger) Errorf(string, ...any) {}

func (fail faultLogger) Fatalf(format string, args ...any) { fail(fmt.Errorf(format, args...)) }

// manifestGuard turns a failed write of the manifest into a fault of the index, and hides it from Pebble. Pebble
// cannot roll such a write back, so its background work would panic before the index is discarded.
type manifestGuard struct {
	vfs.FS
	fail func(error)
}

func (g manifestGuard) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := g.FS.Create(name, category)
	if err != nil || !strings.HasPrefix(g.PathBase(name), "MANIFEST-") {
		return file, err
	}
	return &guardedManifest{File: file, fail: g.fail}, nil
}

// guardedManifest writes nothing after its first failure, so the file stays a prefix of the true manifest.
type guardedManifest struct {
	vfs.File
	fail   func(error)
	failed bool
}

func (m *guardedManifest) Write(data []byte) (int, error) {
	if !m.failed {
		_, err := m.File.Write(data)
		m.report(err)
	}
	return len(data), nil
}

func (m *guardedManifest) Sync() error {
	m.report(m.File.Sync())
	return nil
}

func (m *guardedManifest) report(err error) {
	if err != nil {
		m.failed = true
		m.fail(err)
	}
}
