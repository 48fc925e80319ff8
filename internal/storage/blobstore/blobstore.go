// Package blobstore keeps streams of bytes under keys, in a directory or in an S3 bucket.
//
// A blob appears whole or not at all, and is flushed when Put returns. Memory use does not depend on a blob's size.
// ErrNotFound is returned only by a store that works: a missing directory or bucket is a fault.
package blobstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// ErrNotFound means that the store has no blob under a key.
var ErrNotFound = errors.New("the store has no such blob")

// Info describes a blob.
type Info struct {
	Key      string
	Size     int64
	Modified time.Time
}

// Store is a directory, or a prefix in a bucket. A key is one or more names with slashes between them. A name has
// letters, digits and the characters _ - . and does not start with a dot. No key may be a directory of another.
type Store interface {
	// Prepare creates the directory, or checks that the bucket exists. Call it before the first Put.
	Prepare(ctx context.Context) error
	// Put stores all of content, in place of any earlier blob. If reading content fails, it stores nothing and
	// returns an error that wraps the reader's.
	Put(ctx context.Context, key string, content io.Reader) error
	// Create is like Put, but fails with ErrExists if the key has a blob. Of concurrent calls, at most one succeeds.
	Create(ctx context.Context, key string, content []byte) error
	// Open returns a blob. Seek to read a range: the bytes before it are not fetched. ctx also covers the reads.
	Open(ctx context.Context, key string) (io.ReadSeekCloser, Info, error)
	// Stat describes a blob.
	Stat(ctx context.Context, key string) (Info, error)
	// List yields the blobs whose keys start with prefix, in byte order of their keys. It ends with the first error.
	List(ctx context.Context, prefix string) iter.Seq2[Info, error]
	// Delete removes a blob, and whatever a crash during Put left under its key. A missing blob is no error.
	Delete(ctx context.Context, key string) error
	// Close releases idle connections.
	Close()
	// String names the store without its credentials.
	String() string
}

// Open returns the store at a location, and does no I/O. The location is a directory, a file:// URL, or
//
//	s3://[KEY:SECRET@]BUCKET[/PREFIX][?endpoint=URL&region=NAME&credentials=iam]
//
// Without KEY and SECRET, it takes them from AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN. It
// calls no host but the endpoint, unless credentials=iam tells it to ask the cloud for the machine's role.
func Open(location string) (Store, error) {
	if location == "" {
		return nil, errors.New("give a directory or an s3:// URL")
	}
	if !strings.Contains(location, "://") {
		return directory{root: filepath.Clean(location)}, nil
	}
	address, err := url.Parse(location)
	switch {
	case err != nil: // The parser's error would repeat the secret.
		return nil, errors.New("the URL is malformed; write a / in a secret as %2F")
	case address.Scheme == "s3":
		return openBucket(address)
	case address.Scheme == "file" && address.Host == "" && address.Path != "":
		return directory{root: filepath.Clean(filepath.FromSlash(address.Path))}, nil
	}
	return nil, errors.New("give a directory, file:///PATH or s3://BUCKET/PREFIX; " +
		"for a server other than Amazon's, add ?endpoint=https://HOST")
}

// Directory returns the path of a store that is a directory, or "".
func Directory(store Store) string {
	local, _ := store.(directory)
	return local.root
}

var keyForm = regexp.MustCompile(`^[\w-][\w.-]*(/[\w-][\w.-]*)*$`)

func checkKey(key string) error {
	if len(key) > 512 || !keyForm.MatchString(key) {
		return fmt.Errorf("the blob key %.80q is malformed", key)
	}
	return nil
}

// checkPrefix accepts any start of a key.
func checkPrefix(prefix string) error { return checkKey(prefix + "x") }
