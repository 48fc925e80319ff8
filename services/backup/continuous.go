package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/backupfile"
	"github.com/boardlog/boardlog/internal/storage/backupstore"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
)

const (
	// followInterval is how often Follow asks for changes, and how long it applies erasures before it asks again.
	followInterval = 2 * time.Second
	// maxConflicts is how often Add starts again because another writer was quicker.
	maxConflicts = 20
)

// Source is the server that is being backed up.
type Source interface {
	// BackupChanges returns the bytes of BackupService's stream of that name. It calls onLoss with each accepted loss.
	BackupChanges(ctx context.Context, request *boardlogv1.BackupChangesRequest, onLoss func(string)) (io.ReadCloser, error)
	// BackupUpload returns the bytes of an uploaded file.
	BackupUpload(ctx context.Context, fileID string) (io.ReadCloser, error)
	ConfirmBackup(ctx context.Context, request *boardlogv1.ConfirmBackupRequest) error
}

// Continuous adds what is new on a server to a backup in a blob store. It is not safe for concurrent use.
type Continuous struct {
	Source Source
	To     blobstore.Store
	// Options are those of a backup file. What is left out is fixed by the backup's first run.
	Options *boardlogv1.BackupRequest
	// Warn gets each accepted loss, and each failure to tell the server how far the backup is.
	Warn func(error)
	// Interval and PieceBytes replace the defaults, unless they are zero.
	Interval   time.Duration
	PieceBytes uint64

	// open is nil until the destination has been read, and after a failure that may have left it half changed.
	open *session
	// created is set once the destination has had a backup. If that disappears, no new one is started.
	created bool
	// follows is set during Follow.
	follows bool
	// asked is set once the server has answered, and so has recorded this run.
	asked bool
	// missed holds the ids of the uploaded files that the server did not have in an earlier attempt at this addition.
	missed map[string]bool
	// unconfirmed is set while confirming fails, so that Warn hears of it once.
	unconfirmed bool
}

// Add adds what is new, and returns once every erasure has reached the stored pieces. The Summary counts what was added.
func (c *Continuous) Add(ctx context.Context) (added Summary, err error) {
	for range maxConflicts {
		if err = c.work(ctx, func(s *session) error {
			if err := s.catchUp(ctx, &added); err != nil {
				return err
			}
			if err := s.copyPending(ctx, &added, func() error { return s.catchUp(ctx, &added) }); err != nil {
				return err
			}
			c.confirm(ctx)
			return nil
		}); !errors.Is(err, backupstore.ErrChanged) && !errors.Is(err, errUploadGone) {
			break
		}
		sleep(ctx, rand.N(c.interval()/10)) // Jitter needs no secure random source.
	}
	return added, err
}

// Follow keeps adding until ctx ends, and then returns nil. After each attempt it calls report with what was added,
// or with a failure that it will try again. It returns a failure that only an operator can put right.
func (c *Continuous) Follow(ctx context.Context, report func(added Summary, failure error)) error {
	c.follows = true
	defer func() { c.follows = false }()
	for {
		var added Summary
		due := time.Now().Add(c.interval())
		err := c.work(ctx, func(s *session) error {
			if err := s.keepUp(ctx, &added); err != nil {
				return err
			}
			return s.copyPending(ctx, &added, func() error { return s.keepUp(ctx, &added) })
		})
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, errUploadGone):
			continue
		case isLasting(err):
			return err
		case err != nil:
			due = time.Now().Add(c.interval()/2 + rand.N(c.interval()/2))
		}
		report(added, err)
		sleep(ctx, time.Until(due))
	}
}

// catchUp adds what is new, and applies every erasure.
func (s *session) catchUp(ctx context.Context, added *Summary) error {
	err := s.add(ctx, added)
	for err == nil && s.isErasing() {
		err = s.erase(ctx)
	}
	return err
}

// keepUp adds what is new, and applies erasures for one interval. The lag goes on rising while a file is pending.
func (s *session) keepUp(ctx context.Context, added *Summary) error {
	if err := s.add(ctx, added); err != nil {
		return err
	}
	if len(s.uploads.pending) == 0 {
		s.confirm(ctx)
	}
	if s.isErasing() {
		return s.erase(ctx)
	}
	return nil
}

func (c *Continuous) interval() time.Duration { return cmp.Or(c.Interval, followInterval) }

// work runs a step on the open destination.
func (c *Continuous) work(ctx context.Context, step func(*session) error) (err error) {
	if !c.created {
		if err := backupstore.Create(ctx, c.To); err != nil {
			return c.explain(err)
		}
		c.created = true
	}
	if c.open == nil {
		if c.open, err = openSession(ctx, c); err != nil {
			return c.explain(err)
		}
	}
	c.open.touched = false
	if err = step(c.open); err != nil && !errors.Is(err, backupstore.ErrChanged) {
		err = c.open.to.Explain(ctx, err)
	}
	if err != nil && c.open.touched || errors.Is(err, backupstore.ErrChanged) {
		c.open.to.Abandon(ctx)
		c.open = nil
	}
	return c.explain(err)
}

// explain adds the destination's name, and the next step, to an error about the destination.
func (c *Continuous) explain(err error) error {
	switch {
	case errors.Is(err, backupstore.ErrDamaged):
		return fmt.Errorf("%s: %w; put back a copy of that file, or back up to a new directory or prefix", c.To, err)
	case errors.Is(err, backupstore.ErrNoBackup):
		return fmt.Errorf("the backup in %s has disappeared; check that its disk is mounted", c.To)
	case errors.Is(err, backupstore.ErrOccupied):
		return fmt.Errorf("%s: %w", c.To, err)
	}
	return err
}

// confirm tells the server how far the backup is. A failure affects only the metrics.
func (c *Continuous) confirm(ctx context.Context) {
	checkpoint, err := c.open.checkpoint()
	if err == nil {
		err = c.Source.ConfirmBackup(ctx, &boardlogv1.ConfirmBackupRequest{
			Checkpoint: checkpoint, DestinationId: c.open.to.Manifest.GetDestinationId(), Follows: c.follows,
		})
	}
	if err != nil && ctx.Err() == nil && !c.unconfirmed {
		c.Warn(fmt.Errorf("the backup is up to date, but the server's metrics will not show it: %w", err))
	}
	c.unconfirmed = err != nil
}

// isLasting reports whether an error would only happen again.
func isLasting(err error) bool {
	if errors.Is(err, backupstore.ErrDamaged) || errors.Is(err, backupstore.ErrOccupied) || errors.Is(err, backupfile.ErrTooNew) {
		return true
	}
	return slices.Contains([]boardlogv1.Reason{
		refusal.Unauthenticated, refusal.Forbidden, refusal.Invalid, refusal.NotFound, refusal.Quarantined, refusal.UpgradeNeeded,
	}, cmp.Or(api.RefusalOf(err).GetReason(), refusal.ReasonOf(err)))
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
}
