package backupstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/stored"
)

// Snapshot is a checked copy of one generation's pieces, in a temporary file. A writer that goes on meanwhile cannot
// take a piece away from it.
type Snapshot struct {
	Manifest *stored.BackupManifest

	file *os.File
	size int64
	// offsets says where each piece is in the file.
	offsets map[string]int64
}

// Fetch copies the newest generation, and fails if any of its pieces is missing or damaged. It writes nothing to the
// store. Call the Snapshot's Close.
func Fetch(ctx context.Context, blobs blobstore.Store) (*Snapshot, error) {
	manifest, err := newest(ctx, blobs)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp("", "boardlog-restore-*")
	if err != nil {
		return nil, fmt.Errorf("make a temporary file, in the directory that TMPDIR names: %w", err)
	}
	_ = os.Remove(file.Name()) // Where an open file cannot be removed, Close does it.
	s := &Snapshot{Manifest: manifest, file: file, offsets: map[string]int64{}}
	if err := s.fetchNewest(ctx, blobs); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// fetchNewest moves on to a newer manifest if a piece has been replaced. It keeps the pieces that it already has.
func (s *Snapshot) fetchNewest(ctx context.Context, blobs blobstore.Store) error {
	const attempts = 100
	for range attempts {
		failure := s.fetchRest(ctx, blobs)
		if failure == nil {
			return nil
		}
		manifest, err := newest(ctx, blobs)
		if err != nil || manifest.GetGeneration() == s.Manifest.GetGeneration() {
			return failure
		}
		s.Manifest = manifest
	}
	return errors.New("the backup changes faster than it can be read; stop `boardlog backup --follow`, and try again")
}

func (s *Snapshot) fetchRest(ctx context.Context, blobs blobstore.Store) error {
	// The newest pieces are the first to be replaced.
	for _, piece := range slices.Backward(piecesIn(s.Manifest)) {
		if _, fetched := s.offsets[piece.GetName()]; fetched {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		content, err := fetchPiece(ctx, blobs, piece)
		if err != nil {
			return err
		}
		if _, err := s.file.WriteAt(content, s.size); err != nil {
			return fmt.Errorf("copy the backup to a temporary file, in the directory that TMPDIR names: %w", err)
		}
		s.offsets[piece.GetName()] = s.size
		s.size += int64(len(content))
	}
	return nil
}

// Read implements Reader.
func (s *Snapshot) Read(ctx context.Context, piece *stored.BackupPiece) ([]*stored.BackupEntry, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	content := make([]byte, min(piece.GetSize(), maxObjectBytes))
	if _, err := s.file.ReadAt(content, s.offsets[piece.GetName()]); err != nil {
		return nil, err
	}
	return decodePiece(piece, content)
}

// Close frees the temporary file.
func (s *Snapshot) Close() {
	_ = s.file.Close() // Nothing in the file is needed any more.
	_ = os.Remove(s.file.Name())
}
