package main

import (
	"github.com/spf13/pflag"

	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/server/defaults"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/services"
)

// addFileFlags adds the flags for uploaded files. Call complete after the flags are parsed.
func addFileFlags(flags *pflag.FlagSet, config *services.FilesConfig) (complete func() error) {
	flags.StringVar(&config.URL, "files", "",
		"keep uploaded files in this directory or S3 `URL`; needed with --nats (default files in --data)")
	fileMiB := flags.Uint32("max-file-mib", uint32(limits.FileBytes.Max>>20), "the `MiB` that one uploaded file may have")
	quotaMiB := flags.Uint32("workspace-files-mib", 0, "the `MiB` of files in a workspace with no such limit of its own (default no limit)")
	flags.DurationVar(&config.UploadLifetime, "upload-lifetime", defaults.UploadLifetime, "how long an upload waits to be attached")
	return func() error {
		switch {
		case *fileMiB == 0:
			return usagef("--max-file-mib must be more than 0")
		case config.UploadLifetime <= 0:
			return usagef("--upload-lifetime must be more than 0")
		}
		config.MaxBytes, config.WorkspaceBytes = int(*fileMiB)<<20, int(*quotaMiB)<<20
		return nil
	}
}

// fileStore returns the store that a server with the same flags would use, or nil if it would have none.
func (a *app) fileStore(nats services.NATSConfig, filesURL string) (blobstore.Store, error) {
	location := services.Config{DataDir: a.dataDir, NATS: nats, Files: services.FilesConfig{URL: filesURL}}.FilesURL()
	if location == "" {
		return nil, nil
	}
	blobs, err := blobstore.Open(location)
	if err != nil {
		return nil, usagef("--files: %w", err)
	}
	return blobs, nil
}
