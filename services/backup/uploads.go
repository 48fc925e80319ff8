package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/backupstore"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/storage/filestore"
)

const lossAdvice = "redact its attachment, or add --accept-shortened to back up all else"

var errUploadGone = errors.New("an uploaded file was removed before it could be copied")

// BackupUpload implements BackupService.
func (s Service) BackupUpload(
	ctx context.Context, request *boardlogv1.BackupUploadRequest, stream boardlogv1connect.BackupServiceBackupUploadServerStream,
) error {
	if err := s.admit(ctx, false); err != nil {
		return err
	}
	content, _, err := s.Files.Open(ctx, request.GetFileId())
	if errors.Is(err, blobstore.ErrNotFound) {
		return refusal.New(refusal.NotFound, "the file store has no file %q", request.GetFileId())
	}
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(&streamWriter{send: func(part *boardlogv1.BackupResponse) error {
		return stream.Send(&boardlogv1.BackupUploadResponse{Data: part.GetData()})
	}}, content)
	return err
}

// uploads is what a session knows of the uploaded files in its destination.
type uploads struct {
	sizes map[string]uint64
	// pending holds the files that are still to be copied, though the backup's log may name them.
	pending map[string]*boardlogv1.File
	// doubtful holds the ids of the files that the server may have removed.
	doubtful map[string]bool
}

func uploadsIn(ctx context.Context, to *backupstore.Destination) (uploads, error) {
	sizes, pending, err := to.Uploads(ctx)
	u := uploads{sizes: sizes, pending: pending, doubtful: map[string]bool{}}
	for fileID := range sizes {
		u.doubtful[fileID] = true
	}
	for fileID := range pending {
		u.doubtful[fileID] = true
	}
	return u, err
}

// noteRemoved takes a key that has left the server's state store.
func (u uploads) noteRemoved(key string) {
	fileID, isFile := strings.CutPrefix(key, filestore.EntryKey(""))
	if _, kept := u.sizes[fileID]; isFile && (kept || u.pending[fileID] != nil) {
		u.doubtful[fileID] = true
	}
}

// copyUploads stores the files that the increment names, unless the backup has them. A backup that follows the log
// spends one interval on that, and postpones the rest.
func (in *increment) copyUploads(ctx context.Context) error {
	copying, cancel := context.WithCancel(ctx)
	defer cancel()
	if in.follows && in.to.Manifest.GetCheckpoint() != nil {
		defer time.AfterFunc(in.interval(), cancel).Stop()
	}
	missed := map[string]bool{}
	var slow []*boardlogv1.File
	for _, held := range in.files.Files() {
		fileID := held.GetFileId()
		name := fmt.Sprintf("file %q of board %q", fileID, held.BoardIDs[0])
		err := in.copyUnlessKept(copying, held.File)
		isDamaged := errors.Is(err, backupstore.ErrMismatch)
		switch {
		case err == nil:
		case (isDamaged || isNoUpload(err)) && in.isLost(fileID):
			err = nil
		case isDamaged:
			err = in.acceptLoss(fileID, name+" is damaged")
		case isNoUpload(err) && in.missed[fileID]:
			err = in.acceptLoss(fileID, name+" is missing")
		case isNoUpload(err): // If it was erased just now, the next attempt gets that erasure, and no longer names it.
			missed[fileID], err = true, nil
		case copying.Err() != nil && ctx.Err() == nil:
			slow, err = append(slow, held.File), nil
		}
		if err != nil {
			return err
		}
	}
	if len(missed) > 0 {
		maps.Copy(missed, in.missed)
		in.missed = missed
		return errUploadGone
	}
	in.missed = nil
	return in.postpone(ctx, slow)
}

func (in *increment) copyUnlessKept(ctx context.Context, file *boardlogv1.File) error {
	if in.uploads.pending[file.GetFileId()].GetSha256() == file.GetSha256() {
		return nil
	}
	if size, kept := in.uploads.sizes[file.GetFileId()]; kept && size == file.GetSize() {
		if !in.mayReuseIDs {
			return nil
		}
		if err := backupstore.CopyUpload(ctx, in.To, file, io.Discard); !errors.Is(err, backupstore.ErrDamaged) {
			return err
		}
	}
	err := in.copyUpload(ctx, file, ctx.Err)
	if err == nil {
		in.contents.Files++
	}
	return err
}

// copyUpload stores a file. It calls beforeRead before each read, and stops if that fails.
func (s *session) copyUpload(ctx context.Context, file *boardlogv1.File, beforeRead func() error) error {
	content, err := s.Source.BackupUpload(ctx, file.GetFileId())
	if err != nil {
		return err
	}
	defer content.Close()
	if err := s.to.PutUpload(ctx, file, pausing{content, beforeRead}); err != nil {
		return err
	}
	s.uploads.sizes[file.GetFileId()] = file.GetSize()
	return s.unmark(ctx, file.GetFileId())
}

func isNoUpload(err error) bool { return api.RefusalOf(err).GetReason() == refusal.NotFound }

func (s *session) isLost(fileID string) bool {
	return slices.Contains(s.to.Manifest.GetLostFileIds(), fileID)
}

func (s *session) acceptLoss(fileID, fault string) error {
	if s.isLost(fileID) {
		return nil
	}
	if !s.Options.GetAcceptShortened() {
		return refusal.New(refusal.Quarantined, "%s; %s", fault, lossAdvice)
	}
	s.Warn(errors.New(fault + "; the backup leaves it out"))
	s.to.Manifest.LostFileIds = append(s.to.Manifest.LostFileIds, fileID)
	return nil
}

// dropUploads deletes the files that the server has removed. The state is read before the log, so the erasure that
// covered such a file has been committed. A file goes only if the server has neither its entry nor its bytes,
// because either may just have been lost.
func (s *session) dropUploads(ctx context.Context, named filestore.Inventory) error {
	for fileID := range s.uploads.doubtful {
		if !s.keys[stateStore][filestore.EntryKey(fileID)] {
			if err := s.dropUnlessServed(ctx, fileID); err != nil {
				return err
			}
		}
		delete(s.uploads.doubtful, fileID)
	}
	// A new file's entry may have come after the state was read. If it goes before the next read, no removal shows.
	for _, held := range named.Files() {
		s.uploads.doubtful[held.GetFileId()] = true
	}
	return nil
}

func (s *session) dropUnlessServed(ctx context.Context, fileID string) error {
	content, err := s.Source.BackupUpload(ctx, fileID)
	if err == nil {
		_, err = io.CopyN(io.Discard, content, 1)
		_ = content.Close() // The rest is not needed.
	}
	switch {
	case isNoUpload(err):
		delete(s.uploads.sizes, fileID)
		if err := s.to.DeleteUpload(ctx, fileID); err != nil {
			return err
		}
		return s.unmark(ctx, fileID)
	case errors.Is(err, io.EOF):
		return nil
	}
	return err
}
