package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/boardlog/boardlog/internal/storage/backupstore"
	"github.com/boardlog/boardlog/internal/storage/filestore"
	"github.com/boardlog/boardlog/internal/stored"
)

// checkFiles reads the uploaded files that the restored log names, and chooses those to restore. It warns of each that
// it leaves out.
func (p *Point) checkFiles(ctx context.Context, named []filestore.Held) error {
	// A marker is removed only after its file is stored, so this must come before the files are read.
	_, pending, err := backupstore.ListUploads(ctx, p.from)
	if err != nil {
		return err
	}
	for _, held := range named {
		if err := ctx.Err(); err != nil {
			return err
		}
		var reason string
		switch err := backupstore.CopyUpload(ctx, p.from, held.File, io.Discard); {
		case err == nil:
			p.files = append(p.files, held)
			continue
		case !errors.Is(err, backupstore.ErrDamaged):
			return err
		case pending[held.GetFileId()]:
			reason = "the backup has not finished copying it"
		case slices.Contains(p.snapshot.Manifest.GetLostFileIds(), held.GetFileId()):
			reason = "the server had lost it"
		case p.acceptLoss:
			reason = err.Error()
		default:
			return fmt.Errorf("%w; to restore all else, add --accept-shortened", err)
		}
		p.Warnings = append(p.Warnings, fmt.Sprintf("file %q of board %q is left out: %s", held.GetFileId(), held.BoardIDs[0], reason))
	}
	return nil
}

// eachOfFiles calls take with the entries that a backup file would have for the Point's uploaded files.
func (p *Point) eachOfFiles(ctx context.Context, take func(*stored.BackupEntry) error) error {
	for _, held := range p.files {
		pieces := writerFunc(func(data []byte) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			piece := &stored.BackupValue{Key: held.GetFileId(), Value: data}
			return take(&stored.BackupEntry{Kind: &stored.BackupEntry_FilePiece{FilePiece: piece}})
		})
		if err := pieces(nil); err != nil { // An empty file needs an entry too.
			return err
		}
		if err := backupstore.CopyUpload(ctx, p.from, held.File, pieces); err != nil {
			return err
		}
	}
	return nil
}

type writerFunc func([]byte) error

func (w writerFunc) Write(data []byte) (int, error) {
	if err := w(data); err != nil {
		return 0, err
	}
	return len(data), nil
}
