package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
	"google.golang.org/protobuf/encoding/protojson"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/system/wholefile"
)

// Store keeps one outbox's entries between runs. The outbox never calls it concurrently. Put and Delete must be
// atomic, and their effect must survive a crash once they have returned.
type Store interface {
	// Load returns every entry by its id.
	Load() (map[uint64][]byte, error)
	// Put adds an entry, or replaces the one with that id.
	Put(id uint64, entry []byte) error
	// Delete removes an entry, if it is there.
	Delete(id uint64) error
}

type noStore struct{}

func (noStore) Load() (map[uint64][]byte, error) { return nil, nil }
func (noStore) Put(uint64, []byte) error         { return nil }
func (noStore) Delete(uint64) error              { return nil }

// storedEntry is the stored form of an entry. It is JSON, so that a user can always recover their text by hand.
type storedEntry struct {
	Request json.RawMessage `json:"request"`
	Refused json.RawMessage `json:"refused,omitempty"`
}

func encodeEntry(request *boardlogv1.SubmitRequest, refusal *boardlogv1.Failure) (data []byte, err error) {
	var stored storedEntry
	if stored.Request, err = protojson.Marshal(request); err == nil && refusal != nil {
		stored.Refused, err = protojson.Marshal(refusal)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(stored)
}

// decodeEntry parses a stored entry. An unknown field in the request is an error, because ignoring the field
// would send an incomplete request.
func decodeEntry(data []byte) (request *boardlogv1.SubmitRequest, refusal *boardlogv1.Failure, err error) {
	var stored storedEntry
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, nil, err
	}
	request = new(boardlogv1.SubmitRequest)
	if err := protojson.Unmarshal(stored.Request, request); err != nil || stored.Refused == nil {
		return request, nil, err
	}
	refusal = new(boardlogv1.Failure)
	return request, refusal, lenientJSON.Unmarshal(stored.Refused, refusal)
}

// FileStore is a Store that keeps each entry as a file in a directory of its own.
type FileStore struct {
	dir  string
	lock *flock.Flock
}

// OpenFileStore makes the directory if it is missing, and locks it until Close or the end of the process.
func OpenFileStore(dir string) (*FileStore, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("the outbox in %s is already open; close it, or use another directory", dir)
	}
	// Remove the temporary file "partial", which the first release may have left behind.
	_ = os.Remove(filepath.Join(dir, "partial"))
	if err := wholefile.RemoveUnfinished(dir, "*.json"); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &FileStore{dir: dir, lock: lock}, nil
}

// Close unlocks the directory. Close the outbox first.
func (s *FileStore) Close() error { return s.lock.Close() }

// Load implements Store. It ignores files whose names Put would not have produced.
func (s *FileStore) Load() (map[uint64][]byte, error) {
	files, err := os.ReadDir(s.dir)
	if err != nil {
		return nil, err
	}
	entries := map[uint64][]byte{}
	for _, file := range files {
		id, err := strconv.ParseUint(strings.TrimSuffix(file.Name(), ".json"), 10, 64)
		if err != nil || filepath.Base(s.path(id)) != file.Name() {
			continue
		}
		entries[id], err = os.ReadFile(s.path(id))
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// Put implements Store. The entry's file gets its final name only after it is completely on disk.
func (s *FileStore) Put(id uint64, entry []byte) error {
	return wholefile.Write(s.path(id), func(file io.Writer) error {
		_, err := file.Write(entry)
		return err
	})
}

// Delete implements Store.
func (s *FileStore) Delete(id uint64) error {
	if err := os.Remove(s.path(id)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return wholefile.SyncDir(s.dir)
}

func (s *FileStore) path(id uint64) string {
	return filepath.Join(s.dir, fmt.Sprintf("%012d.json", id))
}
