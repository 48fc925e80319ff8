package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/boardlog/boardlog/internal/server/defaults"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/storage/filestore"
)

// FilesConfig says where uploaded files go, and how large they may be.
type FilesConfig struct {
	// URL is a directory, or an S3 URL such as "s3://bucket/prefix?region=eu-west-1". With the embedded NATS, the default
	// is "files" in DataDir. With an external one there is no default, since every node needs the same store.
	URL string
	// MaxBytes limits one file; 250 MiB by default.
	MaxBytes int
	// WorkspaceBytes limits the files of each workspace that has no such limit of its own. Zero means no limit.
	WorkspaceBytes int
	// UploadLifetime is how long an upload waits to be attached; a day by default.
	UploadLifetime time.Duration
}

// FilesURL returns where a server with this configuration keeps its files, or "" if it has no such place.
func (c Config) FilesURL() string {
	if c.Files.URL == "" && c.NATS.URL == "" {
		return filepath.Join(c.DataDir, "files")
	}
	return c.Files.URL
}

// openBlobs leaves s.blobs nil if the node has no place for files. Only a mistake in the configuration stops the node,
// because everything but files works without the store.
func (s *Server) openBlobs(ctx context.Context) (err error) {
	if files := s.config.Files; min(files.MaxBytes, files.WorkspaceBytes) < 0 || files.UploadLifetime < 0 {
		return errors.New("no size or time in the configuration of files may be negative")
	}
	if s.config.FilesURL() == "" {
		return nil
	}
	if s.blobs, err = blobstore.Open(s.config.FilesURL()); err != nil {
		return fmt.Errorf("the place for files (--files): %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	err = s.blobs.Prepare(ctx)
	if err != nil && s.config.Files.URL != "" && blobstore.Directory(s.blobs) != "" {
		return fmt.Errorf("the place for files (--files): %w", err)
	}
	if err != nil {
		s.config.Logger.WarnContext(ctx, "uploads and downloads will fail until the file store works", "error", err)
	}
	return nil
}

func (s *Server) newFileStore() *filestore.Store {
	files := s.config.Files
	return filestore.New(filestore.Config{
		Blobs: s.blobs, Log: s.log, State: s.state, Boards: s.boards, Catalog: s.walls.Catalog, Logger: s.config.Logger,
		Alone: s.conn.Embedded(), MaxBytes: files.MaxBytes, QuotaBytes: files.WorkspaceBytes,
		UploadLifetime: cmp.Or(files.UploadLifetime, defaults.UploadLifetime),
	})
}
