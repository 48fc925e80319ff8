package mongod

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/boardlog/boardlog/internal/system/diskspace"
)

const (
	// journalBytes is what mongod allocates as it starts: one journal file, and the next.
	journalBytes = 200 << 20
	spareBytes   = 32 << 20
)

// checkRoom fails with errDiskFull unless mongod can start and leave some of the free bytes. Started
// with less, it would take the last of them from the log, and die with no room to say why.
func (s *Server) checkRoom(free int64) error {
	var journal int64
	files, _ := os.ReadDir(filepath.Join(s.dataDir(), "journal")) // A new directory has none.
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			journal += info.Size()
		}
	}
	if needed := spareBytes + max(journalBytes-journal, 0); free < needed {
		return fmt.Errorf("%w: mongod needs %d MiB to start, and %d are free", errDiskFull, needed>>20, free>>20)
	}
	return nil
}

func freeBytes(path string) (int64, error) {
	usage, err := diskspace.Measure(path)
	return usage.Free, err
}
