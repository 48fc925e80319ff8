package runner

import (
	"context"
	"slices"
	"sync"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
	"github.com/boardlog/boardlog/projections/internal/failure"
)

// A sweep fills a new generation from the boards' current states, and not from their events. Each
// state includes everything that was in the log when the sweep began. So the generation follows the
// log from that point afterwards, and never reads the earlier commits.

// maxSweepBoards bounds the boards in one step of a sweep.
const maxSweepBoards = 500

// startSweep also sets the horizon. If the log is replaced by a shorter one, the next save then fails.
func (p *projection) startSweep(ctx context.Context, g *checkpoint.Generation) error {
	until, err := p.log.PositionAt(ctx, g.BackfillUntil)
	g.Horizon = checkpoint.Position(until)
	g.Sweep = &checkpoint.Sweep{Until: g.Horizon}
	return err
}

// continueSweep projects the next boards, which have about limit records between them.
func (f *follower) continueSweep(ctx context.Context, limit int) (err error) {
	p := f.projection
	if f.owners == nil {
		if f.owners, err = p.log.Histories(ctx); err != nil {
			return err
		}
	}
	next, found := slices.BinarySearch(f.owners, eventlog.Key(f.generation.Sweep.Through))
	if found {
		next++
	}
	if next == len(f.owners) {
		return f.endSweep(ctx)
	}

	step := f.nextSweepStep
	f.nextSweepStep = nil
	if step == nil {
		step = p.loadForSweep(ctx, f.owners[next:], limit)
	}
	if step.err != nil {
		return step.err
	}
	writer := f.newBatchWriter()
	writer.backfill = true
	if err := writer.renderAll(ctx, step.boards); err != nil {
		return err
	}
	done := next + len(step.boards)
	if done < len(f.owners) && limit == p.batchCommits {
		// Load the next boards while the store writes. Any earlier, they could push these boards out of the cache.
		var loader sync.WaitGroup
		loader.Go(func() { f.nextSweepStep = p.loadForSweep(ctx, f.owners[done:], limit) })
		defer loader.Wait()
	}
	if err := writer.finish(ctx, step.boards); err != nil {
		return err
	}
	if err := f.checkIntact(ctx); err != nil {
		return err
	}
	return f.save(ctx, func(g *checkpoint.Generation) {
		g.Horizon = writer.horizon
		g.Events += int64(step.events)
		g.Sweep.Through = string(f.owners[done-1])
		g.Sweep.Commits = g.BackfillUntil * uint64(done) / uint64(len(f.owners))
	})
}

// sweepStep is the boards of one step, and the number of their events.
type sweepStep struct {
	boards []*boardBatch
	events uint64
	err    error
}

// loadForSweep loads boards in order until they have limit records.
func (p *projection) loadForSweep(ctx context.Context, keys []eventlog.Key, limit int) (step *sweepStep) {
	step = new(sweepStep)
	defer fault.Recover(&step.err)
	records := 0
	for _, key := range keys {
		if records >= limit || len(step.boards) == maxSweepBoards {
			break
		}
		view, err := p.boards.Current(ctx, key)
		if err != nil && !failure.IsUnreadable(err) {
			return &sweepStep{err: err}
		}
		if err == nil && view.Head.Seq == 0 {
			return &sweepStep{err: refusal.New(refusal.Unavailable, "NATS counts commits of %s, but returned none", key)}
		}
		step.boards = append(step.boards, &boardBatch{
			key: key, first: 1, last: view.Head, fault: err, redacted: err == nil && view.State.RedactedThrough() > 0,
		})
		if err == nil && !view.Purged {
			records += view.State.Len()
			step.events += view.Head.Seq
		}
	}
	return step
}

func (f *follower) endSweep(ctx context.Context) error {
	until := f.generation.Sweep.Until
	f.owners = nil
	f.scanAfter(until.Seq)
	return f.save(ctx, func(g *checkpoint.Generation) { g.Sweep, g.Position = nil, until })
}

// followsFrom returns the stream sequence after which the follower will project every commit.
func (f *follower) followsFrom() uint64 {
	if sweep := f.generation.Sweep; sweep != nil {
		return sweep.Until.Seq
	}
	if backlog := f.generation.Backlog; backlog != nil {
		return backlog.Until.Seq
	}
	return f.scanned
}
