package runner

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/internal/telemetry"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
	"github.com/boardlog/boardlog/projections/internal/render"
	"github.com/boardlog/boardlog/projections/store"
)

// follower takes one generation through the log. It reads ahead, so it must not be used again after an error.
type follower struct {
	projection *projection
	term       *leaseTerm
	// generation is the follower's own copy. Method save writes it to the checkpoint.
	generation checkpoint.Generation
	documents  store.Collection
	spawn      func(context.Context, func(context.Context) error) *task

	// deferred holds the boards that are left to background tasks. Only a live generation has any.
	deferred map[eventlog.Key]*deferral
	// background is true in a task's fork of the follower. The forks share writeSlots.
	background bool
	writeSlots chan struct{}

	scanner *eventlog.Scanner
	// scanned is how far the log has been read. It is past the generation's position if the last commits were purged.
	scanned uint64
	// scannedFrom is where the scanner began.
	scannedFrom uint64
	// prefetched is the next batch, if a backfill has read it already.
	prefetched *logBatch
	// owners lists every board and workspace, during a sweep.
	owners []eventlog.Key
	// nextSweepStep is set if the sweep has loaded its next boards already.
	nextSweepStep *sweepStep
	backlog       *backlog
	// tally counts the commits of a rebuild. It is nil unless this follower has read the log from its start.
	tally       *eventlog.Tally
	reconciling *reconciliation
}

// logBatch is some commits from the log, and the stream sequence up to which it was read.
type logBatch struct {
	commits []*eventlog.Commit
	scanned uint64
	err     error
}

// follow returns a follower for a generation, or nil if the generation is nil. It fences the generation's
// collection, so that late writes from earlier lease terms are refused.
func (w *worker) follow(ctx context.Context, g *checkpoint.Generation) (*follower, error) {
	if g == nil {
		return nil, nil
	}
	p := w.projection
	f := &follower{
		projection: p, term: w.term, generation: *g, documents: p.store.Collection(g.Collection),
		spawn: w.spawn, deferred: map[eventlog.Key]*deferral{}, writeSlots: make(chan struct{}, backgroundWrites),
	}
	f.scanAfter(g.Reached().Seq)
	if g.Ahead != nil {
		for _, span := range g.Ahead.Deferred {
			f.deferred[eventlog.Key(span.Owner)] = &deferral{waiting: &span}
		}
	}
	if g.Unreconciled && g.BackfillUntil > 0 && g.Position.Seq == 0 && g.Sweep == nil && g.Backlog == nil {
		f.tally = new(eventlog.Tally)
	}
	if err := f.documents.Fence(ctx, w.term.Number()); err != nil {
		return nil, err
	}
	// The last holder may have saved a new hidden field, and died before it updated the view.
	return f, f.republish(ctx)
}

// scanAfter moves the follower to a stream sequence. Its scanner decodes neither large commits nor those of deferred
// boards, so a live generation passes an import quickly.
func (f *follower) scanAfter(streamSeq uint64) {
	f.scanner = f.projection.window.Scan(streamSeq, func(commit *eventlog.Commit) bool {
		return f.deferred[commit.Key] != nil
	})
	f.scanned, f.scannedFrom = streamSeq, streamSeq
}

// advance does the next piece of work before end: a wait for the board index, a step of a sweep or of a
// backlog, or a batch of up to limit commits. With nothing to do, it checks that the generation is not lost.
func (f *follower) advance(ctx context.Context, end uint64, limit int) error {
	p, g := f.projection, &f.generation
	if end < g.BackfillUntil {
		return errOtherLog
	}
	if !p.log.AwaitIndex(ctx, end-min(f.scanned, end)) {
		return ctx.Err()
	}
	if err := f.settle(ctx); err != nil {
		return err
	}
	switch {
	case g.Sweep != nil:
		return f.continueSweep(ctx, limit)
	case g.Backlog != nil:
		return f.continueBacklog(ctx, limit)
	case f.isFarBehind(end):
		return f.startBacklog(ctx, end)
	}

	from, startedAt := f.scanned, time.Now()
	batch := f.prefetched
	f.prefetched = nil
	if batch == nil {
		batch = f.read(ctx, min(end, from+uint64(limit)))
	}
	if batch.err != nil {
		return batch.err
	}
	f.scanned = batch.scanned
	if len(batch.commits) == 0 {
		if err := p.matchLog(ctx, g); err != nil {
			return err
		}
		return f.checkIntact(ctx)
	}
	if f.scanned < g.BackfillUntil && limit == p.batchCommits {
		// A backfill reads the next batch from NATS while it writes this one to the store.
		var reader sync.WaitGroup
		reader.Go(func() { f.prefetched = f.read(ctx, min(end, f.scanned+uint64(limit))) })
		defer reader.Wait()
	}
	if err := f.project(ctx, batch.commits, from < g.BackfillUntil); err != nil {
		return err
	}
	if f.isLive() {
		f.trace(ctx, batch.commits, startedAt)
	}
	return nil
}

// project stores the documents for some commits. It saves the horizon before them, and the position after.
func (f *follower) project(ctx context.Context, commits []*eventlog.Commit, backfill bool) error {
	since, last := f.generation.Reached(), checkpoint.Position(commits[len(commits)-1].Position())
	writer := f.newBatchWriter()
	writer.backfill, writer.horizon = backfill, f.generation.Horizon.Max(last)
	live := f.isLive()
	// Only a live generation defers boards, and never a damaged one. Otherwise all of the events are needed here.
	if !live || slices.ContainsFunc(commits, func(commit *eventlog.Commit) bool { return commit.Err != nil }) {
		for _, commit := range commits {
			if err := f.projection.log.Decode(ctx, commit); err != nil {
				return err
			}
		}
	}
	var err error
	if parts := groupByBoard(since, commits); live {
		err = f.writeLive(ctx, writer, parts)
	} else {
		err = writer.write(ctx, parts)
	}
	if err != nil {
		return err
	}
	if err := f.checkIntact(ctx); err != nil {
		return err
	}
	if f.tally != nil {
		for _, commit := range commits {
			f.tally.Add(commit)
		}
	}
	if hasUnexplainedGap(since.Seq, commits, backfill) {
		f.stopReconciling()
		f.generation.Unreconciled, f.generation.HasGaps = true, true
		if f.scannedFrom > 0 {
			f.tally = nil // The scanner may not have noticed a break, so the reconciliation must scan for itself.
		}
	}
	for key := range f.deferred {
		if err := f.tend(ctx, key); err != nil {
			return err
		}
	}
	return f.save(ctx, func(g *checkpoint.Generation) {
		g.Horizon = writer.horizon
		g.Advance(last, f.deferredSpans())
		for _, commit := range commits {
			if commit.Err == nil {
				g.Events += int64(commit.Seq - commit.First + 1)
			}
		}
	})
}

// caughtUp reports whether the follower has passed every commit up to end. Deferred boards may still be behind.
func (f *follower) caughtUp(end uint64) bool {
	return f.generation.Sweep == nil && f.generation.Backlog == nil && f.scanned >= end
}

func (f *follower) isLive() bool {
	live := f.term.Record().Live
	return live != nil && live.ID == f.generation.ID
}

// trace adds a span for this batch to the trace of each request in it.
func (f *follower) trace(ctx context.Context, commits []*eventlog.Commit, startedAt time.Time) {
	for _, commit := range commits {
		for _, receipt := range commit.Receipts {
			if parent := receipt.GetTraceParent(); parent != "" {
				first := commit.Request(receipt.GetFirstSeq())[0]
				telemetry.Resume(ctx, "project "+f.projection.spec.Name, startedAt, parent, commit.Key.BoardID(), first)
			}
		}
	}
}

// read returns the next commits, up to a stream sequence or about render.BatchBytes.
func (f *follower) read(ctx context.Context, until uint64) (batch *logBatch) {
	batch = &logBatch{scanned: f.scanned}
	defer fault.Recover(&batch.err)
	for size := 0; batch.scanned < until && size < render.BatchBytes; {
		commits, err := f.scanner.Next(ctx, until)
		if err != nil {
			return &logBatch{err: err}
		}
		batch.scanned = until
		for _, commit := range commits {
			size += commit.Size
			batch.scanned = commit.StreamSeq
		}
		batch.commits = append(batch.commits, commits...)
	}
	return batch
}

// save changes the generation, and writes it to the checkpoint. It matches the old horizon with the
// log first. If the log had been replaced, saving a new horizon would hide that.
func (f *follower) save(ctx context.Context, change func(*checkpoint.Generation)) error {
	f.refresh()
	if err := f.projection.matchLog(ctx, &f.generation); err != nil {
		return err
	}
	change(&f.generation)
	f.generation.Term = f.term.Number()
	return f.term.Save(ctx, func(c *checkpoint.Checkpoint) {
		for _, g := range c.Generations() {
			switch {
			case g.ID != f.generation.ID:
			case f.background:
				g.Absorb(&f.generation)
			default:
				f.generation.Absorb(g) // A fork may have saved since the refresh.
				*g = f.generation
			}
		}
	})
}

// refresh picks up what the follower and its forks have saved. It does no I/O.
func (f *follower) refresh() {
	for _, g := range f.term.Record().Generations() {
		if g.ID == f.generation.ID {
			f.generation.Absorb(g)
		}
	}
}

func (f *follower) checkIntact(ctx context.Context) error {
	intact, err := f.documents.Intact(ctx)
	if err == nil && !intact {
		return errDropped
	}
	return err
}

// republish brings the view's hidden fields up to date, if the view shows this generation.
func (f *follower) republish(ctx context.Context) error {
	p, g := f.projection, &f.generation
	p.publishing.Lock()
	defer p.publishing.Unlock()
	f.refresh()
	published, err := p.store.Published(ctx, p.spec.Name)
	if err != nil || published != g.Collection {
		return err
	}
	return p.store.Publish(ctx, p.spec.Name, g.Collection, g.Hidden)
}
