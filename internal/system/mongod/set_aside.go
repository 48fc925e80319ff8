package mongod

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// keepDamaged is how long damaged files stay. No redaction or purge reaches them, so it is short.
const keepDamaged = time.Hour

func (s *Server) damagedDir() string { return filepath.Join(s.dir, "damaged") }

// setAside moves the data out of mongod's way, in the place of any that was set aside before.
// It only renames and deletes, so it needs no room.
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
	// The log goes along, since mongod dumps a damaged block into it. The move also dates the directory.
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
