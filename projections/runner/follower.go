package runner

import (
	"context"
	"sync"
	"time"

	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/internal/telemetry"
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
	// preloading reads ahead to load the boards, once, if many are not in memory.
	preloading *boardcache.Preload
	preloaded  bool
	// owners lists every board and workspace, during a sweep.
	owners []eventlog.Key
	// ahead is the next batch, if a backfill has read it already.
	ahead *reading
	// tally counts the commits of a rebuild, if one scanner has read them all.
	tally       *eventlog.Tally
	reconciling *reconciliation
}

// reading is one batch from the log, and the stream sequence that it reaches.
type reading struct {
	commits []*eventlog.Commit
	scanned uint64
	err     error
}

// follow shuts earlier terms out of a generation, and returns its follower. Nil gives nil.
func (t *tenure) follow(ctx context.Context, g *generation) (*follower, error) {
	if g == nil {
		return nil, nil
	}
	f := &follower{
		generation: *g, held: t, documents: t.Store.Collection(g.Collection),
		scanner: t.window.Scan(g.Position.Seq), scanned: g.Position.Seq,
	}
	if g.Unreconciled && g.BackfillUntil > 0 && g.Position.Seq == 0 && g.Sweep == nil {
		f.tally = new(eventlog.Tally)
	}
	if err := f.documents.Fence(ctx, t.term); err != nil {
		return nil, err
	}
	// The last holder may have died between noting a hidden field and hiding it.
	return f, f.republish(ctx)
}

// advance projects one batch of up to limit commits from before end: the horizon, then the
// documents, then the position. With nothing to project, it checks that the generation still stands.
func (f *follower) advance(ctx context.Context, end uint64, limit int) error {
	if end < f.BackfillUntil {
		return errOtherLog
	}
	if f.preloading != nil {
		more, err := f.preloading.Step(ctx, end)
		if !more {
			f.preloading = nil
		}
		return err
	}
	if f.Sweep != nil {
		return f.sweepOn(ctx, limit)
	}
	backfill, from, startedAt := f.scanned < f.BackfillUntil, f.scanned, time.Now()
	batch := f.ahead
	if f.ahead = nil; batch == nil {
		batch = f.read(ctx, min(end, f.scanned+uint64(limit)))
	}
	if batch.err != nil {
		return batch.err
	}
	commits := batch.commits
	f.scanned = batch.scanned
	if !f.preloaded {
		if f.preloading = f.held.Boards.PreloadFor(commits, end); f.preloading != nil {
			f.scanner, f.scanned, f.preloaded = f.held.window.Scan(from), from, true
			if from > 0 {
				f.tally = nil
			}
			return nil
		}
	}
	if len(commits) == 0 {
		if err := f.held.matchLog(ctx, &f.generation); err != nil {
			return err
		}
		return f.checkIntact(ctx)
	}
	if f.scanned < f.BackfillUntil && limit == f.held.BatchCommits {
		// Reading and writing each wait for another process, so a backfill does both at once.
		var reader sync.WaitGroup
		reader.Go(func() { f.ahead = f.read(ctx, min(end, f.scanned+uint64(limit))) })
		defer reader.Wait()
	}
	last := position(commits[len(commits)-1].Position())
	work := f.newPass()
	work.backfill, work.horizon = backfill, f.Horizon.orLater(last)
	if err := work.run(ctx, group(commits)); err != nil {
		return err
	}
	if err := f.checkIntact(ctx); err != nil {
		return err
	}
	if f.count(commits, backfill) {
		f.stopReconciling()
		f.Unreconciled, f.HasGaps = true, true
	}
	err := f.record(ctx, func(g *generation) {
		g.Position, g.Horizon = last, work.horizon
		for _, commit := range commits {
			g.Events += int64(len(commit.Events))
		}
	})
	if err == nil && f.isLive() {
		f.trace(ctx, commits, startedAt)
	}
	return err
}

func (f *follower) isLive() bool {
	live := f.held.checkpoint().Live
	return live != nil && live.ID == f.ID
}

// trace adds a batch to the traces of the requests that wrote it.
func (f *follower) trace(ctx context.Context, commits []*eventlog.Commit, startedAt time.Time) {
	for _, commit := range commits {
		for _, receipt := range commit.Receipts {
			if parent := receipt.GetTraceParent(); parent != "" {
				telemetry.Resume(ctx, "project "+f.held.spec.Name, startedAt, parent, commit.Key.BoardID(), commit.Request(receipt.GetFirstSeq())[0])
			}
		}
	}
}

func (f *follower) read(ctx context.Context, until uint64) (batch *reading) {
	batch = &reading{scanned: f.scanned}
	defer fault.Recover(&batch.err)
	for size := 0; batch.scanned < until && size < batchBytes; {
		commits, err := f.scanner.Next(ctx, until)
		if err != nil {
			return &reading{err: err}
		}
		batch.scanned = until
		for _, commit := range commits {
			size, batch.scanned = size+commit.Size, commit.StreamSeq
		}
		batch.commits = append(batch.commits, commits...)
	}
	return batch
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
