package backupstore

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/system/checksum"
)

const (
	// pendingSuffix ends the key of a marker, which says that an uploaded file is still to be copied. The marker holds
	// a boardlogv1.File with only the id, the size and the SHA-256.
	pendingSuffix = ".pending"
	markersAtOnce = 16
)

// ErrMismatch means that some bytes are not the uploaded file that the log describes.
var ErrMismatch = errors.New("its SHA-256 is not what its attachment says")

// ListUploads returns the size of each uploaded file in the backup in a store, by id, and the ids of the pending ones.
func ListUploads(ctx context.Context, blobs blobstore.Store) (sizes map[string]uint64, pending map[string]bool, _ error) {
	sizes, pending = map[string]uint64{}, map[string]bool{}
	for info, err := range blobs.List(ctx, uploadDir) {
		if err != nil {
			return nil, nil, err
		}
		switch fileID, isMarker := strings.CutSuffix(strings.TrimPrefix(info.Key, uploadDir), pendingSuffix); {
		case !api.ValidID(fileID):
		case isMarker:
			pending[fileID] = true
		default:
			sizes[fileID] = uint64(info.Size)
		}
	}
	return sizes, pending, nil
}

// Uploads is like ListUploads, but describes the pending files. It first removes what killed writers have left.
func (d *Destination) Uploads(ctx context.Context) (sizes map[string]uint64, pending map[string]*boardlogv1.File, _ error) {
	if err := blobstore.RemoveUnfinished(d.blobs, uploadDir, func(string) bool { return true }); err != nil {
		return nil, nil, err
	}
	sizes, fileIDs, err := ListUploads(ctx, d.blobs)
	if err != nil {
		return nil, nil, err
	}
	pending = map[string]*boardlogv1.File{}
	for fileID := range fileIDs {
		key, file := uploadDir+fileID+pendingSuffix, new(boardlogv1.File)
		switch content, err := readObject(ctx, d.blobs, key); {
		case errors.Is(err, blobstore.ErrNotFound):
			return nil, nil, ErrChanged
		case err != nil:
			return nil, nil, err
		case proto.Unmarshal(content, file) != nil || file.GetFileId() != fileID:
			return nil, nil, damaged("%s has changed", key)
		}
		pending[fileID] = file
	}
	return sizes, pending, nil
}

// PutUpload stores an uploaded file, or fails with ErrMismatch. Call it or MarkPending before committing the log that
// names the file.
func (d *Destination) PutUpload(ctx context.Context, file *boardlogv1.File, content io.Reader) error {
	return d.blobs.Put(ctx, uploadDir+file.GetFileId(), checksum.Reader(content, file, ErrMismatch))
}

// MarkPending notes that some uploaded files will be stored later, so that their absence is not taken for damage.
func (d *Destination) MarkPending(ctx context.Context, files []*boardlogv1.File) error {
	var writes errgroup.Group
	writes.SetLimit(markersAtOnce)
	for _, file := range files {
		writes.Go(func() error {
			// The name is left out, because a redaction would not reach it here.
			marker, err := proto.Marshal(&boardlogv1.File{FileId: file.GetFileId(), Size: file.GetSize(), Sha256: file.GetSha256()})
			if err != nil {
				return err
			}
			return d.blobs.Put(ctx, uploadDir+file.GetFileId()+pendingSuffix, bytes.NewReader(marker))
		})
	}
	return writes.Wait()
}

// UnmarkPending undoes MarkPending. Call it once the file is stored, or a committed manifest does not need it.
func (d *Destination) UnmarkPending(ctx context.Context, fileID string) error {
	return d.blobs.Delete(ctx, uploadDir+fileID+pendingSuffix)
}

// DeleteUpload removes an uploaded file. Call it after committing the erasure that has covered the file.
func (d *Destination) DeleteUpload(ctx context.Context, fileID string) error {
	return d.blobs.Delete(ctx, uploadDir+fileID)
}

// CopyUpload writes an uploaded file of the backup in a store. It fails at the end if the file is damaged.
func CopyUpload(ctx context.Context, blobs blobstore.Store, file *boardlogv1.File, to io.Writer) error {
	key := uploadDir + file.GetFileId()
	content, _, err := blobs.Open(ctx, key)
	if errors.Is(err, blobstore.ErrNotFound) {
		return damaged("%s is missing", key)
	}
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(to, checksum.Reader(content, file, damaged("%s has changed: %v", key, ErrMismatch)))
	return err
}
