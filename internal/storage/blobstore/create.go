package blobstore

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/boardlog/boardlog/internal/system/wholefile"
)

// ErrExists means that Create found a blob under its key.
var ErrExists = errors.New("the store already has that blob")

func (d directory) Create(_ context.Context, key string, content []byte) error {
	if err := checkKey(key); err != nil {
		return err
	}
	if err := d.makeDir(path.Dir(key)); err != nil {
		return err
	}
	err := wholefile.Create(d.path(key), content)
	if errors.Is(err, fs.ErrExist) {
		return ErrExists
	}
	return err
}

func (b bucket) Create(ctx context.Context, key string, content []byte) error {
	if err := checkKey(key); err != nil {
		return err
	}
	options := minio.PutObjectOptions{DisableContentSha256: true}
	options.SetMatchETagExcept("*")
	_, err := b.s3.PutObject(ctx, b.name, b.prefix+key, bytes.NewReader(content), int64(len(content)),
		checksum(bytes.NewBuffer(content)), "", options)
	// S3 gives the second code while another such request is under way.
	if code := minio.ToErrorResponse(err).Code; code == minio.PreconditionFailed || code == "ConditionalRequestConflict" {
		return ErrExists
	}
	return b.failed(err)
}

// RemoveUnfinished removes what a crash has left of the writes directly under dir, which ends in a slash, if obsolete
// accepts their key. Such a write that is still under way fails. It never removes a blob, and does nothing in S3.
func RemoveUnfinished(store Store, dir string, obsolete func(key string) bool) error {
	local, ok := store.(directory)
	if !ok {
		return nil
	}
	entries, err := os.ReadDir(local.path(dir))
	for _, entry := range entries {
		name, hidden := strings.CutPrefix(entry.Name(), ".")
		if hidden && path.Ext(name) != "" && obsolete(dir+strings.TrimSuffix(name, path.Ext(name))) {
			err = errors.Join(err, local.unlessMissing(os.Remove(local.path(dir+entry.Name()))))
		}
	}
	return local.unlessMissing(err)
}
