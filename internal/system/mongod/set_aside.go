package mongod

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// keepDamaged is how long damaged files are kept. It is short, because redactions and purges do not erase their text.
const keepDamaged = time.Hour

func (s *Server) damagedDir() string { return filepath.Join(s.dir, "damaged") }

// setAside moves the data directory to damagedDir, replacing any files that were moved there before. It only
// renames and deletes, so it works on a full disk.
func (s *Server) setAside(ctx context.Context) error {
	if err := s.awaitPredecessor(ctx); err != nil {
		return err
	}
	if err := os.RemoveAll(s.damagedDir()); err != nil {
		return fmt.Errorf("delete MongoDB's earlier damaged files: %w", err)
	}
	if err := os.Rename(s.dataDir(), s.damagedDir()); err != nil {
		return fmt.Errorf("set MongoDB's damaged files aside: %w", err)
	}
	// Move the log too, because mongod dumps the contents of a damaged block into it. The move also updates the
	// directory's modification time, which deleteDamaged uses as its age.
	_ = os.Rename(s.logFile(), filepath.Join(s.damagedDir(), "mongod.log"))
	return nil
}

// deleteDamaged deletes the files that were set aside, if that was at least minAge ago.
func (s *Server) deleteDamaged(minAge time.Duration) (deleted bool, err error) {
	info, err := os.Stat(s.damagedDir())
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	if err != nil || time.Since(info.ModTime()).Abs() < minAge {
		return false, err
	}
	err = os.RemoveAll(s.damagedDir())
	return err == nil, err
}
