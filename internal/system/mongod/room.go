package mongod

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/boardlog/boardlog/internal/system/diskspace"
)

const (
	// journalBytes is what mongod allocates at startup: the current journal file and the next one.
	journalBytes = 200 << 20
	spareBytes   = 32 << 20
)

// checkRoom fails with errDiskFull unless mongod can start and still leave spareBytes free. With less space,
// mongod would use up the space that the event log needs, and then exit without being able to log the reason.
func (s *Server) checkRoom(free int64) error {
	var journal int64
	// The error is ignored, because a new data directory has no journal.
	files, _ := os.ReadDir(filepath.Join(s.dataDir(), "journal"))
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
