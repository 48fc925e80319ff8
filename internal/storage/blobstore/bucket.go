package blobstore

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	// partBytes is the most that Put holds in memory. S3 allows 10,000 parts, so a blob can have 78 GiB.
	partBytes = 8 << 20
	// abortTimeout bounds the clean-up after a failed Put.
	abortTimeout = 15 * time.Second
)

// bucket keeps each blob as an object, at its key after a prefix.
type bucket struct {
	s3        *minio.Core
	transport *http.Transport
	// prefix is empty, or ends in a slash.
	name, prefix string
}

func (b bucket) String() string {
	return strings.TrimSuffix("s3://"+b.name+"/"+b.prefix, "/") + " at " + b.s3.EndpointURL().Host
}

func (b bucket) Close() { b.transport.CloseIdleConnections() }

func (b bucket) Prepare(ctx context.Context) error {
	exists, err := b.s3.BucketExists(ctx, b.name)
	if err == nil && !exists {
		err = errors.New("the bucket does not exist; create it")
	}
	return b.failed(err)
}

func (b bucket) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", b, err)
}

// Put splits the content into parts itself. The library's own splitting takes io.ErrUnexpectedEOF for the end of
// the content, so it would store an upload that was cut off.
func (b bucket) Put(ctx context.Context, key string, content io.Reader) error {
	if err := checkKey(key); err != nil {
		return err
	}
	var part bytes.Buffer
	if err := readPart(&part, content); err != nil {
		return err
	}
	if part.Len() < partBytes {
		_, err := b.s3.PutObject(ctx, b.name, b.prefix+key, bytes.NewReader(part.Bytes()), int64(part.Len()), checksum(&part), "",
			minio.PutObjectOptions{DisableContentSha256: true})
		return b.failed(err)
	}
	uploadID, err := b.s3.NewMultipartUpload(ctx, b.name, b.prefix+key, minio.PutObjectOptions{})
	if err != nil {
		return b.failed(err)
	}
	if err = b.putParts(ctx, b.prefix+key, uploadID, &part, content); err != nil {
		aborting, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		_ = b.s3.AbortMultipartUpload(aborting, b.name, b.prefix+key, uploadID) // Delete tries again.
	}
	return err
}

// putParts sends part, and then the rest of the content.
func (b bucket) putParts(ctx context.Context, object, uploadID string, part *bytes.Buffer, rest io.Reader) error {
	var parts []minio.CompletePart
	for part.Len() > 0 {
		sent, err := b.s3.PutObjectPart(ctx, b.name, object, uploadID, len(parts)+1, bytes.NewReader(part.Bytes()), int64(part.Len()),
			minio.PutObjectPartOptions{Md5Base64: checksum(part), DisableContentSha256: true})
		if err != nil {
			return b.failed(err)
		}
		parts = append(parts, minio.CompletePart{PartNumber: sent.PartNumber, ETag: sent.ETag})
		if err := readPart(part, rest); err != nil {
			return err
		}
	}
	_, err := b.s3.CompleteMultipartUpload(ctx, b.name, object, uploadID, parts, minio.PutObjectOptions{})
	return b.failed(err)
}

func readPart(part *bytes.Buffer, content io.Reader) error {
	// A small blob needs little memory. For a larger one, growing the buffer in steps would take twice a part.
	const small = 256 << 10
	part.Reset()
	n, err := part.ReadFrom(io.LimitReader(content, small))
	if err != nil || n < small {
		return err
	}
	part.Grow(partBytes - small + bytes.MinRead)
	_, err = part.ReadFrom(io.LimitReader(content, partBytes-small))
	return err
}

// checksum lets the server detect damage in transit. MD5 is the one that every S3 server knows.
func checksum(part *bytes.Buffer) string {
	sum := md5.Sum(part.Bytes())
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (b bucket) Open(ctx context.Context, key string) (io.ReadSeekCloser, Info, error) {
	if err := checkKey(key); err != nil {
		return nil, Info{}, err
	}
	object, err := b.s3.Client.GetObject(ctx, b.name, b.prefix+key, minio.GetObjectOptions{})
	if err != nil {
		return nil, Info{}, b.failed(err)
	}
	found, err := object.Stat()
	if err != nil {
		_ = object.Close()
		return nil, Info{}, b.explain(ctx, err)
	}
	return object, Info{Key: key, Size: found.Size, Modified: found.LastModified}, nil
}

func (b bucket) Stat(ctx context.Context, key string) (Info, error) {
	object, info, err := b.Open(ctx, key)
	if err != nil {
		return Info{}, err
	}
	return info, object.Close()
}

// explain returns ErrNotFound for a missing object, but only if the bucket is there. S3 answers a HEAD request in
// the same way in both cases.
func (b bucket) explain(ctx context.Context, err error) error {
	if minio.ToErrorResponse(err).Code != minio.NoSuchKey {
		return b.failed(err)
	}
	if err := b.Prepare(ctx); err != nil {
		return err
	}
	return ErrNotFound
}

// List sorts the keys itself, because some servers list a directory before a sibling that sorts earlier.
func (b bucket) List(ctx context.Context, prefix string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		found, err := b.list(ctx, prefix)
		if err != nil {
			yield(Info{}, err)
			return
		}
		slices.SortFunc(found, func(a, b Info) int { return strings.Compare(a.Key, b.Key) })
		for _, info := range found {
			if !yield(info, nil) {
				return
			}
		}
	}
}

func (b bucket) list(ctx context.Context, prefix string) (found []Info, _ error) {
	if err := checkPrefix(prefix); err != nil {
		return nil, err
	}
	for object := range b.s3.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix + prefix, Recursive: true}) {
		if object.Err != nil {
			return nil, b.failed(object.Err)
		}
		if key := strings.TrimPrefix(object.Key, b.prefix); checkKey(key) == nil {
			found = append(found, Info{Key: key, Size: object.Size, Modified: object.LastModified})
		}
	}
	return found, ctx.Err() // The library ends the list silently when ctx ends.
}

func (b bucket) Delete(ctx context.Context, key string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	if err := b.s3.RemoveObject(ctx, b.name, b.prefix+key, minio.RemoveObjectOptions{}); err != nil {
		return b.failed(err)
	}
	return b.failed(b.s3.RemoveIncompleteUpload(ctx, b.name, b.prefix+key))
}
