package filestore

import (
	"context"
	"errors"
	"io"
	"regexp"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
)

const (
	// arrivalTime is how long an upload may take. What a crashed node has left of one is removed after that.
	arrivalTime = 2 * time.Hour
	// discardTimeout bounds the removal of a failed upload. If that fails too, Run does it later.
	discardTimeout = 30 * time.Second
)

// Upload describes a file that is about to arrive.
type Upload struct {
	Name, MediaType     string
	UserID, WorkspaceID string
	// BoardID is empty if the file is for an import.
	BoardID string
	// Size is zero if it is not known.
	Size uint64
}

// Put stores a file, and returns once both its bytes and its entry are flushed. If it fails, it leaves nothing.
func (s *Store) Put(ctx context.Context, upload Upload, content io.Reader) (*boardlogv1.File, error) {
	return s.put(ctx, ids.New(), upload, content)
}

// CheckSize refuses a file that this node would not take, whatever its workspace.
func (s *Store) CheckSize(size uint64) error {
	if s.config.Blobs == nil {
		return noStore()
	}
	return s.fileBytes.Check(asInt(size))
}

// put returns statestore.ErrConflict, before it reads any content, if the id is taken.
func (s *Store) put(ctx context.Context, fileID string, upload Upload, content io.Reader) (_ *boardlogv1.File, err error) {
	if err := s.CheckSize(upload.Size); err != nil {
		return nil, err
	}
	dir := blobstore.Directory(s.config.Blobs)
	if err := checkDisk(dir, upload.Size); err != nil {
		return nil, err
	}
	if _, taken := s.arriving.LoadOrStore(fileID, true); taken {
		return nil, statestore.ErrConflict
	}
	defer s.arriving.Delete(fileID)

	// The entry is stored before the bytes, so that whatever a crash leaves can be found.
	e := entry{id: fileID, FileEntry: &stored.FileEntry{Size: upload.Size, MediaType: upload.MediaType, Upload: &stored.FileUpload{
		Name: upload.Name, UserId: upload.UserID, BoardId: upload.BoardID, WorkspaceId: upload.WorkspaceID,
		ExpiresAt: timestamppb.New(time.Now().Add(arrivalTime)),
	}}}
	room, err := s.reserve(ctx, &e)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.abandon(ctx, fileID)
		}
	}()
	arrived := newMeter(content, dir, s.fileBytes, room)
	if err := s.config.Blobs.Put(ctx, Key(fileID), arrived); arrived.err != nil {
		return nil, arrived.err
	} else if err != nil {
		return nil, s.unavailable(ctx, err)
	}
	if err := s.complete(ctx, &e, arrived); err != nil {
		return nil, err
	}
	return e.file(), nil
}

// reserve stores an upload's entry, if the workspace has room for its size. It returns the workspace's quota as it was
// without this file.
func (s *Store) reserve(ctx context.Context, e *entry) (found quota, _ error) {
	upload := e.GetUpload()
	err := s.withinQuota(ctx, upload.GetWorkspaceId(), sizes{e.id: e.GetSize()}, func(before quota) (err error) {
		found = before
		e.revision, err = s.index.save(ctx, *e, upload.GetBoardId(), upload.GetWorkspaceId())
		return err
	})
	return found, err
}

// complete makes an upload ready to be attached.
func (s *Store) complete(ctx context.Context, e *entry, arrived *meter) (err error) {
	announced := e.GetSize()
	e.Size, e.Sha256 = arrived.size, arrived.sha256()
	e.Upload.ExpiresAt = timestamppb.New(time.Now().Add(s.config.UploadLifetime))
	if announced == arrived.size {
		_, err = s.index.save(ctx, *e, "", "")
	} else {
		_, err = s.reserve(ctx, e)
	}
	if errors.Is(err, statestore.ErrConflict) {
		return refusal.New(refusal.Unavailable,
			"the upload was given up, because it took more than %v or its board was purged; try again", arrivalTime)
	}
	return err
}

// abandon removes a failed upload, even if the caller has gone.
func (s *Store) abandon(ctx context.Context, fileID string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTimeout)
	defer cancel()
	// Remove the bytes even if the entry is gone: they may have arrived after another node gave the upload up.
	if err := errors.Join(s.config.Blobs.Delete(ctx, Key(fileID)), s.review(ctx, fileID, doubt{upload: true})); err != nil {
		s.config.Logger.WarnContext(ctx, "could not remove a failed upload, and will try again", "file", fileID, "error", err)
	}
}

// Release says that an import has ended, and no longer needs its uploads. Those that no board holds are removed.
func (s *Store) Release(ctx context.Context, fileIDs []string) {
	ctx = context.WithoutCancel(ctx)
	if err := s.reviewAll(ctx, fileIDs, doubt{upload: true}); err != nil {
		s.config.Logger.WarnContext(ctx, "could not release an import's uploads, so they wait until they expire", "error", err)
	}
}

// ownID matches what ids.New makes. Other ids could be the same name on a disk that ignores letter case.
var ownID = regexp.MustCompile(`^[a-z2-7]{16}$`)

// PutExported is Put for a file from an export, and refuses content that is not what described says. The file keeps
// its id unless that is another file's here. uploaded is false if this server had the file already; if it is true,
// call Release after the import.
func (s *Store) PutExported(
	ctx context.Context, userID, workspaceID string, described *boardlogv1.File, content io.Reader,
) (file *boardlogv1.File, uploaded bool, err error) {
	if err := s.CheckSize(described.GetSize()); err != nil {
		return nil, false, err
	}
	fileID, present, err := s.placeOf(ctx, described)
	if err != nil {
		return nil, false, err
	}
	content = checked(content, described)
	if present {
		// Reading it all proves that the importer has the file, and has not just learned its id.
		_, err := io.Copy(io.Discard, content)
		return described, false, err
	}
	upload := Upload{MediaType: described.GetMediaType(), UserID: userID, WorkspaceID: workspaceID, Size: described.GetSize()}
	if file, err = s.put(ctx, fileID, upload, content); errors.Is(err, statestore.ErrConflict) {
		file, err = s.Put(ctx, upload, content)
	}
	return file, err == nil, err
}

// placeOf returns the id for an exported file, and whether this server has the same file under that id.
func (s *Store) placeOf(ctx context.Context, described *boardlogv1.File) (fileID string, present bool, _ error) {
	fileID = described.GetFileId()
	if !ownID.MatchString(fileID) {
		return ids.New(), false, nil
	}
	e, err := s.index.load(ctx, fileID)
	if err != nil {
		return "", false, err
	}
	hasBytes, err := s.exists(ctx, fileID)
	switch {
	case err != nil:
		return "", false, err
	case e.revision == 0 && !hasBytes:
		return fileID, false, nil
	case hasBytes && len(e.GetHolds()) > 0 && e.GetSha256() == described.GetSha256():
		return fileID, true, nil
	}
	return ids.New(), false, nil
}
