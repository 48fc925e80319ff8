package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/backupstore"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/storage/filestore"
	"github.com/boardlog/boardlog/internal/stored"
)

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
	// doubtful holds the ids of the files that the server may have removed.
	doubtful map[string]bool
}

func uploadsIn(ctx context.Context, to *backupstore.Destination) (uploads, error) {
	sizes, err := to.Uploads(ctx)
	u := uploads{sizes: sizes, doubtful: map[string]bool{}}
	for fileID := range sizes {
		u.doubtful[fileID] = true
	}
	return u, err
}

// noteRemoved takes a key that has left the server's state store.
func (u uploads) noteRemoved(key string) {
	fileID, isFile := strings.CutPrefix(key, filestore.EntryKey(""))
	if _, kept := u.sizes[fileID]; isFile && kept {
		u.doubtful[fileID] = true
	}
}

// copyUploads stores the files that the increment names, unless the backup has them.
func (in *increment) copyUploads(ctx context.Context) error {
	missed := map[string]bool{}
	for _, held := range in.files.Files() {
		size, kept := in.uploads.sizes[held.GetFileId()]
		if kept && size == held.GetSize() || slices.Contains(in.to.Manifest.GetLostFileIds(), held.GetFileId()) {
			continue
		}
		err := in.copyUpload(ctx, held.File)
		switch {
		case err == nil:
			in.uploads.sizes[held.GetFileId()] = held.GetSize()
			in.contents.Files++
		case errors.Is(err, backupstore.ErrMismatch):
			err = in.acceptLoss(held, "is damaged")
		case isNoUpload(err) && in.missed[held.GetFileId()]:
			err = in.acceptLoss(held, "is missing")
		case isNoUpload(err): // If it was erased just now, the next attempt gets that erasure, and no longer names it.
			missed[held.GetFileId()], err = true, nil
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
	return nil
}

func (s *session) copyUpload(ctx context.Context, file *boardlogv1.File) error {
	content, err := s.Source.BackupUpload(ctx, file.GetFileId())
	if err != nil {
		return err
	}
	defer content.Close()
	return s.to.PutUpload(ctx, file, content)
}

func isNoUpload(err error) bool { return api.RefusalOf(err).GetReason() == refusal.NotFound }

func (s *session) acceptLoss(held filestore.Held, loss string) error {
	fault := fmt.Sprintf("file %q of board %q %s", held.GetFileId(), held.BoardIDs[0], loss)
	if !s.Options.GetAcceptShortened() {
		return refusal.New(refusal.Quarantined, "%s; redact its attachment, or add --accept-shortened to back up all else", fault)
	}
	s.Warn(errors.New(fault + "; the backup leaves it out"))
	s.to.Manifest.LostFileIds = append(s.to.Manifest.LostFileIds, held.GetFileId())
	return nil
}

// dropUploads deletes the files that the server has removed. The state is read before the log, so the erasure that
// covered such a file has been committed. A file goes only if the server has neither its entry nor its bytes,
// because either may just have been lost.
func (s *session) dropUploads(ctx context.Context) error {
	for fileID := range s.uploads.doubtful {
		if !s.keys[stateStore][filestore.EntryKey(fileID)] {
			if err := s.dropUnlessServed(ctx, fileID); err != nil {
				return err
			}
		}
		delete(s.uploads.doubtful, fileID)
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
		return s.to.DeleteUpload(ctx, fileID)
	case errors.Is(err, io.EOF):
		return nil
	}
	return err
}

// eachOfFiles calls take with the entries that a backup file would have for the Point's uploaded files.
func (p *Point) eachOfFiles(ctx context.Context, take func(*stored.BackupEntry) error) error {
	for _, held := range p.files {
		if slices.Contains(p.snapshot.Manifest.GetLostFileIds(), held.GetFileId()) {
			continue
		}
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
