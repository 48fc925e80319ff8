package backup

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/backupfile"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/storage/filestore"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/system/relay"
)

// writeFiles copies the uploaded files that the backup's log can show.
func (s Service) writeFiles(
	ctx context.Context, file *backupfile.Writer, out *streamWriter, named filestore.Inventory, acceptLoss bool,
) error {
	for _, held := range named.Files() {
		pieces := &pieceWriter{file: file, out: out, fileID: held.GetFileId()}
		loss, err := s.Files.Copy(ctx, pieces, held)
		switch fault := fmt.Sprintf("file %q of board %q %s", held.GetFileId(), held.BoardIDs[0], loss); {
		case err != nil:
		case loss != "" && acceptLoss:
			err = out.reportLoss(fault + "; the backup holds what is left of it")
		case loss != "":
			err = refusal.New(refusal.Quarantined, "%s; %s", fault, lossAdvice)
		case held.GetSize() == 0:
			_, err = pieces.Write(nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pieceWriter writes each write as an entry.
type pieceWriter struct {
	file   *backupfile.Writer
	out    *streamWriter
	fileID string
}

func (w *pieceWriter) Write(data []byte) (int, error) {
	piece := &stored.BackupEntry_FilePiece{FilePiece: &stored.BackupValue{Key: w.fileID, Value: data}}
	if err := w.file.Write(&stored.BackupEntry{Kind: piece}); err != nil {
		return 0, err
	}
	return len(data), w.out.keepAlive()
}

// ErrNoFileStore means that a backup has uploaded files, and the restore was given no place for them.
var ErrNoFileStore = errors.New("the backup holds uploaded files: give --files, with the directory or S3 URL that the servers will use")

// prepareFiles checks that there is a place for a backup's files, before anything is written.
func prepareFiles(ctx context.Context, summary Summary, into blobstore.Store) error {
	switch {
	case summary.Files == 0:
		return nil
	case into == nil:
		return ErrNoFileStore
	}
	return into.Prepare(ctx)
}

// filesInto returns a relay that stores each file whose pieces it gets.
func filesInto(ctx context.Context, blobs blobstore.Store) *relay.Relay {
	return &relay.Relay{Read: func(fileID string, content io.Reader) error {
		// An earlier restore may have been killed while it wrote this file.
		if _, err := blobs.Stat(ctx, filestore.Key(fileID)); errors.Is(err, blobstore.ErrNotFound) {
			if err := blobs.Delete(ctx, filestore.Key(fileID)); err != nil {
				return err
			}
		}
		return blobs.Put(ctx, filestore.Key(fileID), content)
	}}
}

// countFile takes the id of a file's piece. The files must come in order of id, so that none comes twice.
func (c *contents) countFile(fileID string) error {
	if !api.ValidID(fileID) || fileID < c.fileID {
		return fmt.Errorf("the file id %.80q is malformed or out of order", fileID)
	}
	if fileID != c.fileID {
		c.Files, c.fileID = c.Files+1, fileID
	}
	return nil
}
