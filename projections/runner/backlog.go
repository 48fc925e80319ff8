package runner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
	"github.com/boardlog/boardlog/projections/internal/render"
)

// A projector needs a board's state with each batch. In log order, boards that don't all fit in the cache would be
// loaded again for every batch. So a follower that is far behind projects its backlog board by board, and loads each
// board once.
//
// It first skims that part of the real log, to find each board's span, and any damage or gap. Only then does it read
// the spans from the board index. So the index cannot hide a commit that the log has lost.

const (
	// defaultBacklogCommits is how far behind a follower must be to go board by board.
	defaultBacklogCommits = 20_000
	// skimCommits is how much of the log one step skims.
	skimCommits = 100_000
)

// backlog is the part of a checkpoint.Backlog that is not stored. A new lease holder skims the log again.
type backlog struct {
	// skimmer is nil once the skim has ended. skimmed is how far it has come, and commits is how many it has seen.
	skimmer          *eventlog.Scanner
	skimmed, commits uint64
	found            map[eventlog.Key]*backlogBoard
	// queue is what remains to be projected, in key order.
	queue      []*backlogBoard
	prefetched *backlogBatch
}

// backlogBoard is one board's sound commits in a backlog, and the fault of the commit after them, if any.
type backlogBoard struct {
	span  checkpoint.Span
	fault error
}

type backlogBatch struct {
	spanReader
	parts []*boardBatch
	// rest is what remains of the last part's span.
	rest checkpoint.Span
	err  error
}

// isFarBehind reports whether the follower should go board by board. Without the index, that would be slower.
func (f *follower) isFarBehind(end uint64) bool {
	far := f.scanned + f.projection.backlogCommits
	return end > far && len(f.deferred) == 0 && f.projection.log.HasIndexed(far)
}

func (f *follower) startBacklog(ctx context.Context, end uint64) error {
	until, err := f.projection.log.PositionAt(ctx, end)
	if err != nil {
		return err
	}
	f.prefetched = nil
	if f.generation.Position.Seq > 0 {
		f.tally = nil // The skim cannot check that its first commits follow the earlier ones.
	}
	return f.save(ctx, func(g *checkpoint.Generation) {
		g.Backlog = &checkpoint.Backlog{Until: checkpoint.Position(until)}
		g.Horizon = g.Horizon.Max(g.Backlog.Until)
	})
}

// continueBacklog skims some more of the log or, after that, projects about limit commits.
func (f *follower) continueBacklog(ctx context.Context, limit int) error {
	p, g := f.projection, &f.generation
	if f.backlog == nil {
		from := g.Position.Seq
		f.backlog = &backlog{skimmer: p.log.Skim(from), skimmed: from, found: map[eventlog.Key]*backlogBoard{}}
	}
	b := f.backlog
	switch {
	case b.skimmer != nil:
		return f.skimBacklog(ctx)
	case len(b.queue) == 0:
		return f.endBacklog(ctx)
	}

	batch := b.prefetched
	b.prefetched = nil
	if batch == nil {
		batch = b.read(ctx, p.log, limit)
	}
	if batch.err != nil {
		return batch.err
	}
	b.queue = b.queue[len(batch.parts)-1:]
	b.queue[0].span = batch.rest
	if batch.rest.IsEmpty() {
		b.queue = b.queue[1:]
	}
	if len(b.queue) > 0 && limit == p.batchCommits {
		var reader sync.WaitGroup
		reader.Go(func() { b.prefetched = b.read(ctx, p.log, limit) })
		defer reader.Wait()
	}
	writer := f.newBatchWriter()
	writer.backfill = g.Position.Seq < g.BackfillUntil
	if err := writer.write(ctx, batch.parts); err != nil {
		return err
	}
	if err := f.checkIntact(ctx); err != nil {
		return err
	}
	return f.save(ctx, func(g *checkpoint.Generation) {
		g.Horizon, g.Backlog.Next = writer.horizon, batch.rest
		g.Backlog.Commits += uint64(batch.commits)
		g.Backlog.Events += batch.events
	})
}

func (f *follower) skimBacklog(ctx context.Context) error {
	b, g := f.backlog, &f.generation
	// The log may have been replaced by one that never reaches the end of the backlog.
	if err := f.projection.matchLog(ctx, g); err != nil {
		return err
	}
	until := min(g.Backlog.Until.Seq, b.skimmed+skimCommits)
	for {
		commits, err := b.skimmer.Next(ctx, until)
		if err != nil {
			return err
		}
		if len(commits) == 0 {
			break
		}
		for _, commit := range commits {
			b.note(commit)
			if f.tally != nil {
				f.tally.Add(commit)
			}
		}
	}
	b.skimmed = until
	if until < g.Backlog.Until.Seq {
		return nil
	}
	b.queue, b.found, b.skimmer = remaining(b.found, g.Backlog.Next), nil, nil
	if b.commits == until-g.Position.Seq {
		return nil
	}
	f.stopReconciling()
	return f.save(ctx, func(g *checkpoint.Generation) { g.Unreconciled, g.HasGaps = true, true })
}

func (b *backlog) note(commit *eventlog.Commit) {
	b.commits++
	span := spanOf(commit, checkpoint.Position{Seq: commit.StreamSeq - 1})
	board := b.found[commit.Key]
	if board == nil {
		board = &backlogBoard{span: checkpoint.Span{Owner: span.Owner, Since: span.Since}}
		if commit.First > 0 {
			board.span.After = span.After
		}
		b.found[commit.Key] = board
	}
	board.fault = cmp.Or(board.fault, commit.Err)
	if board.fault == nil || commit.Purged && commit.Err == nil {
		board.span = board.span.Through(span)
	}
}

// remaining sorts the boards, and leaves out the commits before next.
func remaining(found map[eventlog.Key]*backlogBoard, next checkpoint.Span) (queue []*backlogBoard) {
	for _, key := range slices.Sorted(maps.Keys(found)) {
		board := found[key]
		switch owner := string(key); {
		case owner < next.Owner, owner == next.Owner && next.IsEmpty():
			continue
		case owner == next.Owner && !board.span.Purged:
			board.span.Since, board.span.After = next.Since, next.After
		}
		queue = append(queue, board)
	}
	return queue
}

// read returns the next batch. It does not change the queue.
func (b *backlog) read(ctx context.Context, log *eventlog.Log, limit int) (batch *backlogBatch) {
	batch = &backlogBatch{spanReader: spanReader{log: log, maxCommits: limit, maxBytes: render.BatchBytes}}
	defer fault.Recover(&batch.err)
	for _, board := range b.queue {
		var part *boardBatch
		if part, batch.rest, batch.err = batch.read(ctx, board.span); batch.err != nil {
			break
		}
		if batch.rest.IsEmpty() {
			part.fault = cmp.Or(part.fault, board.fault)
		}
		batch.parts = append(batch.parts, part)
		if batch.isFull() || len(batch.parts) == maxSweepBoards {
			break
		}
	}
	return batch
}

func (f *follower) endBacklog(ctx context.Context) error {
	until := f.generation.Backlog.Until
	f.backlog = nil
	f.scanAfter(until.Seq)
	return f.save(ctx, func(g *checkpoint.Generation) { g.Position, g.Events, g.Backlog = until, g.EventsDone(), nil })
}
