package runner

import (
	"context"
	"maps"
	"slices"

	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
	"github.com/boardlog/boardlog/projections/internal/failure"
	"github.com/boardlog/boardlog/projections/store"
)

// maxErased is how many boards may be erased from the previous generation. If more are erased, that generation is
// dropped.
const maxErased = 100

// markParked finds which of a batch's boards are parked already.
func (b *batchWriter) markParked(ctx context.Context) error {
	if !b.follower.generation.MayHaveParked || len(b.boards) == 0 {
		return nil
	}
	notes, err := b.follower.documents.Parked(ctx, slices.Collect(maps.Keys(b.boards)), len(b.boards))
	for _, note := range notes {
		b.boards[note.Owner].parked = &note
	}
	return err
}

// purgeOrPark deals with a board's purge, fault or redaction. Call it after the batch's rows are written.
func (b *batchWriter) purgeOrPark(ctx context.Context, part *boardBatch) error {
	f, owner, redacts := b.follower, string(part.key), board.Redacts(part.events)
	if part.purged || redacts {
		if err := f.eraseFromPrevious(ctx, owner); err != nil {
			return err
		}
	}
	if part.purged {
		return b.purge(ctx, part)
	}
	if part.parked == nil && part.fault != nil {
		if err := b.park(ctx, part); err != nil {
			return err
		}
	}
	if part.parked == nil || !redacts {
		return nil
	}
	// The projector no longer runs for a parked board, so it cannot blank the redacted text. Remove
	// the documents instead, and also the cause, which may quote the text.
	part.parked.Cause = failure.CauseWithheld + "; the documents were removed because of a redaction"
	if err := b.saveHorizon(ctx); err != nil {
		return err
	}
	if err := f.documents.Erase(ctx, f.term.Number(), owner); err != nil {
		return err
	}
	return f.documents.Park(ctx, *part.parked)
}

func (b *batchWriter) purge(ctx context.Context, part *boardBatch) error {
	if err := b.saveHorizon(ctx); err != nil {
		return err
	}
	documents := b.follower.documents
	if err := documents.Purge(ctx, string(part.key)); err != nil || part.parked == nil {
		return err
	}
	return documents.Unpark(ctx, string(part.key))
}

func (b *batchWriter) park(ctx context.Context, part *boardBatch) error {
	f := b.follower
	// Saving the checkpoint also checks that the lease is still held and the log has not been replaced. If either
	// check fails, the error is not the board's fault, so the board must not be parked.
	if err := f.save(ctx, func(g *checkpoint.Generation) { g.Horizon, g.MayHaveParked = b.horizon, true }); err != nil {
		return err
	}
	reason := refusal.Unavailable
	if failure.IsUnreadable(part.fault) {
		reason = refusal.ReasonOf(part.fault)
	}
	part.parked = &store.Parked{
		Owner: string(part.key), Seq: int64(part.first), Reason: reason.String(), Cause: failure.Cause(part.fault),
	}
	if part.redacted {
		part.parked.Cause = failure.CauseWithheld
	}
	failed := failure.Board{Key: part.key, First: part.first, Events: part.events, Err: part.fault}
	f.projection.logger.Error("events could not be projected, and their board or workspace is parked", failed.LogAttributes()...)
	return f.documents.Park(ctx, *part.parked)
}

// eraseFromPrevious removes a redacted or purged board from the previous generation, which no longer
// follows the log. If that generation is reverted to, the board's documents are made again.
func (f *follower) eraseFromPrevious(ctx context.Context, owner string) error {
	kept := f.term.Record().Kept()
	if kept == nil || !f.isLive() {
		return nil
	}
	documents := f.projection.store.Collection(kept.Collection)
	if !slices.Contains(kept.Erased, owner) && len(kept.Erased) >= maxErased {
		if err := f.term.Save(ctx, func(c *checkpoint.Checkpoint) { c.Previous = nil }); err != nil {
			return err
		}
		return documents.Drop(ctx)
	}
	err := f.term.Save(ctx, func(c *checkpoint.Checkpoint) {
		if g := c.Kept(); g != nil && !slices.Contains(g.Erased, owner) {
			g.Erased = append(g.Erased, owner)
		}
	})
	if err != nil {
		return err
	}
	if err := documents.Erase(ctx, f.term.Number(), owner); err != nil {
		return err
	}
	// If the board is parked there, the note may quote the text.
	return documents.Unpark(ctx, owner)
}
