package backup

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/backupstore"
	"github.com/boardlog/boardlog/internal/stored"
)

const (
	// idleInterval is how often a manifest is stored while nothing is new, so that its time stays true.
	idleInterval = time.Minute
	// sweepInterval is how often a run checks that every piece is still there.
	sweepInterval = time.Hour
)

// session is a Continuous with its destination open. Its memory grows with the keys of the stores and with the number
// of pieces, and not with the pieces' content.
type session struct {
	*Continuous
	to *backupstore.Destination
	// keys holds the keys that the backup has.
	keys    keySets
	uploads uploads
	// touched is set once a step has changed anything in memory. If the step then fails, the session is of no more use.
	touched              bool
	committedAt, sweptAt time.Time
}

func openSession(ctx context.Context, c *Continuous) (*session, error) {
	to, err := backupstore.Open(ctx, c.To)
	if err != nil {
		return nil, err
	}
	to.PieceBytes = cmp.Or(c.PieceBytes, to.PieceBytes)
	without := slices.Compact(slices.Sorted(slices.Values(c.Options.GetWithout())))
	if to.Manifest.GetCheckpoint() == nil {
		to.Manifest.Without = without
	} else if len(without) > 0 && !slices.Equal(without, to.Manifest.GetWithout()) {
		return nil, refusal.New(refusal.Invalid,
			"%s leaves out %s, and that cannot change; keep it as it is, and use --without with a new directory or prefix",
			c.To, cmp.Or(strings.Join(to.Manifest.GetWithout(), ", "), "nothing"))
	}
	s := &session{Continuous: c, to: to, keys: keySets{}}
	if err := eachLatest(ctx, to, to.Manifest.GetValues(), func(entry *stored.BackupEntry) error {
		if entry.GetRemovedKey() == "" {
			s.keys.add(keyOf(entry))
		}
		return nil
	}); err != nil {
		return nil, to.Explain(ctx, err)
	}
	s.uploads, err = uploadsIn(ctx, to)
	return s, err
}

// checkpoint returns the encoded checkpoint up to which everything is stored, or nothing before the first.
func (s *session) checkpoint() ([]byte, error) { return proto.Marshal(s.to.Manifest.GetCheckpoint()) }

// add stores what is new, and counts it in added. If entries have been removed from a store, it asks once more to
// learn which.
func (s *session) add(ctx context.Context, added *Summary) error {
	if err := s.to.CheckUnchanged(ctx); err != nil {
		return err
	}
	for range 2 {
		in := s.newIncrement()
		if err := in.receive(ctx); err != nil {
			return err
		}
		changed, err := in.join(ctx)
		if err == nil && (changed || time.Since(s.committedAt) >= idleInterval) {
			err = s.commit(ctx)
		}
		if err == nil {
			err = s.dropUploads(ctx, in.files)
		}
		if err != nil {
			return err
		}
		checkpoint := s.to.Manifest.GetCheckpoint()
		*added = Summary{
			StartedAt: checkpoint.GetTime().AsTime(), Position: positionText(checkpoint),
			Boards: added.Boards + in.contents.Boards, Events: added.Events + in.contents.Events, Users: added.Users + in.contents.Users,
			Files: added.Files + in.contents.Files,
		}
		if len(s.keys.miscounted(checkpoint)) == 0 {
			break
		}
	}
	return nil
}

func positionText(checkpoint *stored.BackupCheckpoint) string {
	if checkpoint.GetStreamSeq() == 0 {
		return ""
	}
	return positionOf(checkpoint).String()
}

// commit merges small pieces, and stores the manifest.
func (s *session) commit(ctx context.Context) error {
	if err := s.compact(ctx); err != nil {
		return err
	}
	manifest := s.to.Manifest
	before := len(manifest.GetErasures())
	manifest.Erasures = unapplied(manifest.GetErasures(), manifest.GetLog())
	if err := s.to.Commit(ctx); err != nil {
		return err
	}
	s.committedAt = time.Now()
	// What a killed writer has left must not outlast an erasure.
	if time.Since(s.sweptAt) < sweepInterval && len(manifest.GetErasures()) == before {
		return nil
	}
	s.sweptAt = time.Now()
	return s.to.Sweep(ctx)
}
