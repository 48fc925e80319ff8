package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/backupstore"
)

// postpone lets the log that names some files be committed before they are copied.
func (s *session) postpone(ctx context.Context, files []*boardlogv1.File) error {
	for _, file := range files {
		s.uploads.pending[file.GetFileId()] = file
	}
	return s.to.MarkPending(ctx, files)
}

// unmark ends a file's time as pending, if it is.
func (s *session) unmark(ctx context.Context, fileID string) error {
	if s.uploads.pending[fileID] == nil {
		return nil
	}
	if err := s.to.UnmarkPending(ctx, fileID); err != nil {
		return err
	}
	delete(s.uploads.pending, fileID)
	return nil
}

// pauses interrupts long copies for other work, once in each interval.
type pauses struct {
	work     func() error
	interval time.Duration
	due      time.Time
	// err is the work's failure. The blob store would report it as a failure of the copy.
	err error
}

func (p *pauses) takeIfDue() {
	if p.err == nil && !time.Now().Before(p.due) {
		p.err = p.work()
		p.due = time.Now().Add(p.interval)
	}
}

// copyPending copies the postponed files, and counts them in added. Between two reads it calls keepUp, once in each
// interval, so that new commits and erasures need not wait for a large file.
func (s *session) copyPending(ctx context.Context, added *Summary, keepUp func() error) (missing error) {
	pause := &pauses{work: keepUp, interval: s.interval(), due: time.Now().Add(s.interval())}
	for _, fileID := range slices.Sorted(maps.Keys(s.uploads.pending)) {
		file := s.uploads.pending[fileID]
		if file == nil {
			continue
		}
		err := s.copyUpload(ctx, file, func() error {
			if pause.takeIfDue(); pause.err != nil || s.uploads.pending[fileID] != file {
				return io.ErrClosedPipe
			}
			return nil
		})
		if isNoUpload(err) { // Find out whether it has been erased.
			pause.due = time.Time{}
			pause.takeIfDue()
		}
		switch {
		case pause.err != nil:
			return pause.err
		case err == nil:
			added.Files++
		case s.uploads.pending[fileID] != file: // It has been erased.
			err = nil
		case errors.Is(err, backupstore.ErrMismatch):
			err = s.giveUp(ctx, fileID, "is damaged")
		case isNoUpload(err) && (s.Options.GetAcceptShortened() || s.isLost(fileID)):
			err = s.giveUp(ctx, fileID, "is missing")
		case isNoUpload(err): // An erasure may still be under way, so this is no reason to stop following.
			missing, err = fmt.Errorf("file %q is missing; %s", fileID, lossAdvice), nil
		}
		if err != nil {
			return err
		}
	}
	return missing
}

// giveUp accepts the loss of a pending file, if the options allow that.
func (s *session) giveUp(ctx context.Context, fileID, loss string) error {
	if err := s.acceptLoss(fileID, fmt.Sprintf("file %q %s", fileID, loss)); err != nil {
		return err
	}
	if err := s.commit(ctx); err != nil {
		return err
	}
	return s.unmark(ctx, fileID)
}

// pausing is a reader that calls a function before each read, and fails if that does.
type pausing struct {
	from   io.Reader
	before func() error
}

func (p pausing) Read(into []byte) (int, error) {
	if err := p.before(); err != nil {
		return 0, err
	}
	return p.from.Read(into)
}
