// Package filestore keeps uploaded files for as long as some board's history can show them.
//
// The bytes are in a blob store. The log alone decides which files a board has. The state store has an entry for each
// file, which says why it is kept: for an upload that waits to be attached, or for the boards that hold it. A hold is
// stored before the event that names the file, and a removal begins with a conditional write to the same entry. So a
// removal cannot race an attach. Bytes that have no entry are never removed.
package filestore

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/catalog"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/statestore"
)

// Config is what a Store needs.
type Config struct {
	// Blobs is nil on a node that has no place for files. Such a node can still attach, move and copy them.
	Blobs   blobstore.Store
	Log     *eventlog.Log
	State   *statestore.Store
	Boards  *boardcache.Cache
	Catalog *catalog.Catalog
	Logger  *slog.Logger
	// Alone says that no other node shares the log.
	Alone bool
	// MaxBytes limits a file; zero means limits.FileBytes.
	MaxBytes int
	// QuotaBytes limits the files of a workspace that has no limit of its own; zero means no limit.
	QuotaBytes int
	// UploadLifetime is how long an upload waits to be attached.
	UploadLifetime time.Duration
}

// Store is one node's access to the files.
type Store struct {
	config    Config
	fileBytes limits.Limit
	index     index
	histories *histories
	// arriving has the ids of the uploads that this node is receiving.
	arriving   sync.Map
	quotaTurns turns
}

// New returns a Store. The caller must register it as an observer of the feed, and call Run.
func New(config Config) *Store {
	s := &Store{
		config: config, fileBytes: limits.FileBytes, index: newIndex(config.State), histories: newHistories(config.Log),
		quotaTurns: newTurns(),
	}
	s.fileBytes.Max = cmp.Or(config.MaxBytes, s.fileBytes.Max)
	return s
}

// Observe implements eventlog.Observer.
func (*Store) Observe(*eventlog.Commit) {}

// Reset forgets what the boards' histories had, because the log has been replaced.
func (s *Store) Reset() { s.histories.reset() }

// Key returns a file's key in the blob store. The start of the id spreads the files over directories.
func Key(fileID string) string { return fileID[:min(2, len(fileID))] + "/" + fileID }

// Find returns a file that a board's history can show, or that waits to be attached to the board. It checks no role.
func (s *Store) Find(ctx context.Context, boardID, fileID string) (*boardlogv1.File, error) {
	// Read the entry first. An upload is dropped only once the log has its attachment, so one of the two reads finds it.
	entry, entryErr := s.index.load(ctx, fileID)
	waiting := entryErr == nil && entry.waits(time.Now()) && entry.GetUpload().GetBoardId() == boardID
	hold := entry.GetHolds()[boardID]
	if waiting && hold == nil {
		return entry.file(), nil
	}
	found, err := s.histories.look(ctx, boardID, fileID)
	switch {
	case err != nil || found.file != nil:
		return found.file, err
	case entryErr != nil:
		return nil, entryErr
	case waiting && !found.erased(hold):
		return entry.file(), nil
	}
	return nil, board.NoFile(fileID)
}

// Open returns a file's bytes and their number. It checks no access. If the blob store works but lacks the file, the
// error is a refusal that wraps blobstore.ErrNotFound.
func (s *Store) Open(ctx context.Context, fileID string) (io.ReadSeekCloser, int64, error) {
	if s.config.Blobs == nil {
		return nil, 0, noStore()
	}
	content, info, err := s.config.Blobs.Open(ctx, Key(fileID))
	if errors.Is(err, blobstore.ErrNotFound) {
		return nil, 0, refusal.New(refusal.Quarantined, "the file store has lost file %q, or this node was started with "+
			"the wrong --files; an operator can check with `boardlog verify`", fileID).WithCause(err)
	}
	return content, info.Size, s.unavailable(ctx, err)
}

// exists reports whether the blob store has a file's bytes.
func (s *Store) exists(ctx context.Context, fileID string) (bool, error) {
	_, err := s.config.Blobs.Stat(ctx, Key(fileID))
	if errors.Is(err, blobstore.ErrNotFound) {
		return false, nil
	}
	return err == nil, s.unavailable(ctx, err)
}

func noStore() error {
	return refusal.New(refusal.Unavailable, "this node has no place for files, because it shares its log with other nodes: "+
		"an operator must start every node with --files and the same shared directory or S3 URL")
}

// unavailable logs a fault of the blob store, and returns the refusal for it. It returns nil for nil.
func (s *Store) unavailable(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.config.Logger.WarnContext(ctx, "the file store has failed", "error", err)
	return refusal.New(refusal.Unavailable, "the file store cannot be used; try again, or ask an operator to read the server's log").
		WithCause(err)
}
