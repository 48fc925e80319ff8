package filestore

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/system/fault"
)

const (
	// collectInterval is the longest time between two reviews of the pending files.
	collectInterval = time.Minute
	reviewsAtOnce   = 4
)

// Run reviews the pending files at intervals, until ctx ends. It removes uploads that were never attached, and
// whatever a crash has left of one.
func (s *Store) Run(ctx context.Context) {
	if s.config.Blobs == nil {
		return
	}
	for failing := false; ; {
		err := s.collect(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			s.config.Logger.WarnContext(ctx, "could not review the waiting uploads, and will keep trying", "error", err)
		}
		failing = err != nil
		select {
		case <-time.After(min(collectInterval, s.config.UploadLifetime/2)):
		case <-ctx.Done():
			return
		}
	}
}

func (s *Store) collect(ctx context.Context) error {
	keys, err := s.index.pending.list(ctx, "*")
	if err != nil {
		return err
	}
	fileIDs := make([]string, len(keys))
	for i, key := range keys {
		fileIDs[i] = key.fileID
	}
	return s.reviewAll(ctx, fileIDs, doubt{})
}

// Erase removes the files that a board has lost to a purge or a redaction, unless another board still holds them.
// It is safe to repeat. A node with no blob store leaves the work to the others.
func (s *Store) Erase(ctx context.Context, key eventlog.Key) error {
	boardID := key.BoardID()
	if s.config.Blobs == nil || boardID == "" {
		return nil
	}
	keys, err := s.index.byBoard.list(ctx, boardID)
	if err != nil {
		return err
	}
	var lost []string
	for _, key := range keys {
		found, err := s.histories.look(ctx, boardID, key.fileID)
		if err != nil {
			return err
		}
		if found.file == nil {
			lost = append(lost, key.fileID)
		}
	}
	return s.reviewAll(ctx, lost, doubt{boardID: boardID})
}

// reviewAll returns the first error, but goes on with the other files.
func (s *Store) reviewAll(ctx context.Context, fileIDs []string, doubt doubt) error {
	var reviews errgroup.Group
	reviews.SetLimit(reviewsAtOnce)
	for _, fileID := range fileIDs {
		reviews.Go(func() (err error) {
			defer fault.Recover(&err)
			return s.review(ctx, fileID, doubt)
		})
	}
	return reviews.Wait()
}
