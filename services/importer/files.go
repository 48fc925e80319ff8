package importer

import (
	"context"
	"io"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/archive"
	"github.com/boardlog/boardlog/internal/formats/importfile"
	"github.com/boardlog/boardlog/internal/storage/filestore"
)

// fileSink stores the files of an export while it is read. Call release once the import has ended, however it did.
func (s Service) fileSink(ctx context.Context, target importfile.Target) (sink archive.FileSink, release func()) {
	var uploads []string
	sink = func(described *boardlogv1.File, content io.Reader) (*boardlogv1.File, error) {
		file, uploaded, err := s.Files.PutExported(ctx, target.CallerID, target.WorkspaceID, described, content)
		if uploaded {
			uploads = append(uploads, file.GetFileId())
		}
		return file, err
	}
	return sink, func() { s.Files.Release(ctx, uploads) }
}

// holdFiles keeps an imported history's files for its board. Call it before the history is stored.
func (s Service) holdFiles(ctx context.Context, boardID string, result *importfile.Checked) error {
	if result.Files.Len() == 0 {
		return nil
	}
	gone, err := s.Files.Hold(ctx, filestore.Claim{
		BoardID: boardID, WorkspaceID: result.State.Board().GetWorkspaceId(), Base: board.Empty(), Files: result.Files.All(),
	})
	if err == nil && len(gone) > 0 {
		return refusal.New(refusal.Unavailable, "file %q was removed during the import; try again", gone[0])
	}
	return err
}
