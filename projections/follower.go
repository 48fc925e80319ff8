package projections

import (
	"context"
	"slices"

	"github.com/boardlog/boardlog/internal/eventlog"
	"github.com/boardlog/boardlog/projections/store"
)

// batchBytes bounds the commits that are held at once, give or take one read of the log.
const batchBytes = 8 << 20

// follower takes one generation through the log.
type follower struct {
	generation
	held      *tenure
	documents store.Collection
	scanner   *eventlog.Scanner
	// scanned is at or after Position; the commits between them were purged.
	scanned uint64
}

// follow shuts earlier terms out of a generation, and returns its follower. Nil gives nil.
func (t *tenure) follow(ctx context.Context, g *generation) (*follower, error) {
	if g == nil {
		return nil, nil
	}
	f := &follower{
		generation: *g, held: t, documents: t.Store.Collection(g.Collection),
		scanner: t.Log.Scan(g.Position.Seq), scanned: g.Position.Seq,
	}
	if err := f.documents.Fence(ctx, t.term); err != nil {
		return nil, err
	}
	// The last holder may have died between noting a hidden field and hiding it.
	return f, f.republish(ctx)
}

// advance projects one batch from before end: the horizon, then the documents, then the position.
// With nothing to project, it checks that the generation still stands.
func (f *follower) advance(ctx context.Context, end uint64) error {
	if end < f.BackfillUntil {
		return errOtherLog
	}
	backfill := f.scanned < f.BackfillUntil
	commits, err := f.read(ctx, end)
	if err != nil {
		return err
	}
	if len(commits) == 0 {
		if err := f.held.matchLog(ctx, &f.generation); err != nil {
			return err
		}
		return f.checkIntact(ctx)
	}
	last := position(commits[len(commits)-1].Position())
	work := &pass{follower: f, backfill: backfill, horizon: f.Horizon.orLater(last), hidden: slices.Clone(f.Hidden)}
	if err := work.run(ctx, commits); err != nil {
		return err
	}
	if err := f.checkIntact(ctx); err != nil {
		return err
	}
	return f.record(ctx, func(g *generation) {
		g.Position, g.Horizon = last, work.horizon
		for _, commit := range commits {
			g.Events += int64(len(commit.Events))
		}
		if backfill {
			g.CompleteAt = g.Horizon.Seq
		}
	})
}

func (f *follower) read(ctx context.Context, end uint64) ([]*eventlog.Commit, error) {
	until := min(end, f.scanned+uint64(f.held.BatchCommits))
	var batch []*eventlog.Commit
	for size := 0; f.scanned < until && size < batchBytes; {
		commits, err := f.scanner.Next(ctx, until)
		if err != nil {
			return nil, err
		}
		f.scanned = until
		for _, commit := range commits {
			size, f.scanned = size+commit.Size, commit.StreamSeq
		}
		batch = append(batch, commits...)
	}
	return batch, nil
}

// record changes the generation in the checkpoint. It first checks the log against the old
// horizon, which a new one from another history would hide.
func (f *follower) record(ctx context.Context, change func(*generation)) error {
	if err := f.held.matchLog(ctx, &f.generation); err != nil {
		return err
	}
	change(&f.generation)
	return f.held.save(ctx, func(c *checkpoint) {
		for _, g := range c.generations() {
			if g.ID == f.ID {
				*g = f.generation
			}
		}
	})
}

func (f *follower) checkIntact(ctx context.Context) error {
	intact, err := f.documents.Intact(ctx)
	if err == nil && !intact {
		return errDropped
	}
	return err
}

// republish brings the view's hidden fields up to date, if it shows this generation.
func (f *follower) republish(ctx context.Context) error {
	view := f.held.spec.Name
	published, err := f.held.Store.Published(ctx, view)
	if err != nil || published != f.Collection {
		return err
	}
	return f.held.Store.Publish(ctx, view, f.Collection, f.Hidden)
}
