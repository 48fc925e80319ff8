package backup

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/boardlog/boardlog/internal/storage/backupstore"
	"github.com/boardlog/boardlog/internal/stored"
)

// compact merges the small pieces at the end of both lists. It rewrites all values once they have doubled, because
// many of them must then be outdated.
func (s *session) compact(ctx context.Context) error {
	manifest, full := s.to.Manifest, s.to.PieceBytes
	if from := backupstore.MergeFrom(manifest.GetLog(), full); from < len(manifest.GetLog()) {
		if err := s.rewriteLog(ctx, erasuresOf(manifest), from, len(manifest.GetLog())); err != nil {
			return err
		}
	}
	from := backupstore.MergeFrom(manifest.GetValues(), full)
	if backupstore.ContentBytes(manifest.GetValues()) > 2*manifest.GetRewrittenValueBytes()+full {
		from = 0
	}
	if from == len(manifest.GetValues()) {
		return nil
	}
	return s.rewriteValues(ctx, from)
}

// rewriteValues replaces the pieces of values from an index on with ones that have only the last entry for each key.
func (s *session) rewriteValues(ctx context.Context, from int) error {
	manifest, out := s.to.Manifest, s.to.Append()
	if err := eachLatest(ctx, s.to, manifest.GetValues()[from:], func(entry *stored.BackupEntry) error {
		if from == 0 && entry.GetRemovedKey() != "" {
			return nil
		}
		return out.Add(ctx, entry)
	}); err != nil {
		return err
	}
	pieces, err := out.Finish(ctx)
	manifest.Values = append(manifest.Values[:from], pieces...)
	if from == 0 {
		manifest.RewrittenValueBytes = backupstore.ContentBytes(pieces)
	}
	return err
}

// rewriteLog replaces some consecutive pieces of the log with one that has no erased text. It keeps a single piece
// that has none.
func (s *session) rewriteLog(ctx context.Context, erased *erasures, from, to int) error {
	manifest := s.to.Manifest
	pieces, changed := manifest.GetLog()[from:to], to-from > 1
	var kept []*stored.BackupEntry
	for _, piece := range pieces {
		entries, err := s.to.Read(ctx, piece)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			left, err := erased.apply(entry)
			if err != nil {
				return err
			}
			if changed = changed || left != entry; left != nil {
				kept = append(kept, left)
			}
		}
	}
	if changed {
		var err error
		if pieces, err = s.store(ctx, kept); err != nil {
			return err
		}
		manifest.Log = slices.Replace(manifest.Log, from, to, pieces...)
	}
	for _, piece := range pieces {
		piece.ErasedThrough = manifest.GetCheckpoint().GetStreamSeq()
	}
	return nil
}

func (s *session) store(ctx context.Context, entries []*stored.BackupEntry) ([]*stored.BackupPiece, error) {
	out := s.to.Append()
	for _, entry := range entries {
		if err := out.Add(ctx, entry); err != nil {
			return nil, err
		}
	}
	return out.Finish(ctx)
}

// isErasing reports whether some erasure has not yet reached every piece.
func (s *session) isErasing() bool { return len(s.to.Manifest.GetErasures()) > 0 }

// erase applies the waiting erasures to the pieces that are furthest behind, for one interval, and commits that.
// So a long rewrite neither holds up new commits, nor starts again after a crash.
func (s *session) erase(ctx context.Context) error {
	s.touched = true
	manifest := s.to.Manifest
	erased := erasuresOf(manifest)
	for stop := time.Now().Add(s.interval()); len(unapplied(manifest.GetErasures(), manifest.GetLog())) > 0; {
		if err := ctx.Err(); err != nil {
			return err
		}
		next := slices.Index(manifest.GetLog(), leastErased(manifest.GetLog()))
		if err := s.rewriteLog(ctx, erased, next, next+1); err != nil {
			return err
		}
		if time.Now().After(stop) {
			break
		}
	}
	return s.commit(ctx)
}

func leastErased(log []*stored.BackupPiece) *stored.BackupPiece {
	return slices.MinFunc(log, func(a, b *stored.BackupPiece) int { return cmp.Compare(a.GetErasedThrough(), b.GetErasedThrough()) })
}

// unapplied returns the erasures that have not reached every piece.
func unapplied(erasures []*stored.BackupErasure, log []*stored.BackupPiece) []*stored.BackupErasure {
	if len(log) == 0 {
		return nil
	}
	through := leastErased(log).GetErasedThrough()
	for len(erasures) > 0 && erasures[0].GetStreamSeq() <= through {
		erasures = erasures[1:]
	}
	return erasures
}
