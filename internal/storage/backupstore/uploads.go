package backupstore

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
)

// ErrMismatch means that some bytes are not the uploaded file that the log describes.
var ErrMismatch = errors.New("its SHA-256 is not what its attachment says")

// Uploads returns the size of each uploaded file in the backup, by id. It first removes the unfinished ones.
func (d *Destination) Uploads(ctx context.Context) (map[string]uint64, error) {
	if err := blobstore.RemoveUnfinished(d.blobs, uploadDir, func(string) bool { return true }); err != nil {
		return nil, err
	}
	sizes := map[string]uint64{}
	for info, err := range d.blobs.List(ctx, uploadDir) {
		if err != nil {
			return nil, err
		}
		if fileID := strings.TrimPrefix(info.Key, uploadDir); api.ValidID(fileID) {
			sizes[fileID] = uint64(info.Size)
		}
	}
	return sizes, nil
}

// PutUpload stores an uploaded file, or fails with ErrMismatch. Call it before committing the log that names the file.
func (d *Destination) PutUpload(ctx context.Context, file *boardlogv1.File, content io.Reader) error {
	return d.blobs.Put(ctx, uploadDir+file.GetFileId(), &matching{from: content, file: file, sum: sha256.New()})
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
	if _, err = io.Copy(to, &matching{from: content, file: file, sum: sha256.New()}); errors.Is(err, ErrMismatch) {
		return damaged("%s has changed: %v", key, err)
	}
	return err
}

// matching is a reader that ends with ErrMismatch in place of io.EOF, unless it has read the file.
type matching struct {
	from io.Reader
	file *boardlogv1.File
	sum  hash.Hash
}

func (m *matching) Read(into []byte) (int, error) {
	n, err := m.from.Read(into)
	m.sum.Write(into[:n])
	if errors.Is(err, io.EOF) && hex.EncodeToString(m.sum.Sum(nil)) != m.file.GetSha256() {
		return n, ErrMismatch
	}
	return n, err
}
