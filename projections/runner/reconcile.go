package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
	"github.com/boardlog/boardlog/projections/internal/failure"
)

// reconciliation finds the boards that have lost a commit, so that they can be parked.
//
// A scan of the log skips a damaged commit in the same way as a purged one. To tell them apart, a
// reconciliation compares what a generation has read with the stream's counts and the boards'
// high-water marks. One runs before each switch, and after any gap that no purge explains. It may
// read the whole log, so it has its own goroutine.
type reconciliation struct {
	log  *eventlog.Log
	stop context.CancelFunc
	// Read broken and err only after done is closed.
	done   chan struct{}
	broken map[eventlog.Key]*boardBatch
	err    error
}

// hasUnexplainedGap reports whether the commits after a stream sequence skip one, with no purge to explain it.
func hasUnexplainedGap(after uint64, commits []*eventlog.Commit, backfill bool) bool {
	// Near the end of the log, a gap in the same batch as a tombstone is taken to be that board's purge.
	if !backfill && slices.ContainsFunc(commits, func(commit *eventlog.Commit) bool { return commit.Purged }) {
		return false
	}
	return commits[len(commits)-1].StreamSeq-after > uint64(len(commits))
}

// reconcile starts a reconciliation if the generation needs one, or acts on one that has ended.
func (w *worker) reconcile(ctx context.Context, f *follower) error {
	switch {
	case !f.generation.Unreconciled:
		return nil
	case f.reconciling == nil:
		w.startReconciling(ctx, f)
		return nil
	case !isClosed(f.reconciling.done):
		return nil
	}
	ended := f.reconciling
	f.stopReconciling()
	if ended.err != nil {
		return ended.err
	}
	for boards := range slices.Chunk(slices.Collect(maps.Values(ended.broken)), maxSweepBoards) {
		if err := f.newBatchWriter().write(ctx, boards); err != nil {
			return err
		}
	}
	return f.save(ctx, func(g *checkpoint.Generation) { g.Unreconciled, g.HasGaps = false, false })
}

func (w *worker) startReconciling(ctx context.Context, f *follower) {
	ctx, stop := context.WithCancel(ctx)
	p, g, tally := w.projection, f.generation, f.tally
	started := &reconciliation{log: p.log, stop: stop, done: make(chan struct{}), broken: map[eventlog.Key]*boardBatch{}}
	f.reconciling, f.tally = started, nil
	w.reconcilers.Go(func() {
		started.err = fault.Catch(func() error { return started.run(ctx, g, tally, !p.spec.FromState) })
		close(started.done)
		p.workArrived.Notify()
	})
}

func (f *follower) stopReconciling() {
	if f.reconciling != nil {
		f.reconciling.stop()
		f.reconciling = nil
	}
}

// run uses the follower's tally if there is one. Without it, run scans the log again, but only if the
// generation has met a gap. Otherwise the generation has read every stream sequence.
func (r *reconciliation) run(ctx context.Context, g checkpoint.Generation, tally *eventlog.Tally, fromEvents bool) error {
	var err error
	switch {
	case tally != nil:
		err = r.log.Reconcile(ctx, tally, r.noteBroken)
		// A refusal with no cause means that the commit counts differ. A refusal with a cause means that a read
		// failed, so the next lease term tries again.
		if refusal.ReasonOf(err) == refusal.Unavailable && errors.Unwrap(err) == nil {
			err = fmt.Errorf("%w: %w", errIncomplete, err)
		}
	case g.HasGaps:
		var events int64
		tally = new(eventlog.Tally)
		events, err = r.scanAgain(ctx, tally, g.Reached().Seq)
		if err == nil && fromEvents && g.BackfillUntil > 0 && events > g.Events {
			err = fmt.Errorf("%w: it took %d events of %d", errIncomplete, g.Events, events)
		}
	}
	if err != nil {
		return err
	}
	return r.log.CheckHeads(ctx, tally, r.noteBroken)
}

// scanAgain scans the log up to a stream sequence and reconciles that scan. It returns the number of events.
func (r *reconciliation) scanAgain(
	ctx context.Context, tally *eventlog.Tally, until uint64,
) (events int64, err error) {
	scanner := r.log.Scan(0)
	for {
		commits, err := scanner.Next(ctx, until)
		if err != nil {
			return 0, err
		}
		if len(commits) == 0 {
			return events, r.log.Reconcile(ctx, tally, r.noteBroken)
		}
		for _, commit := range commits {
			tally.Add(commit)
			events += int64(len(commit.Events))
			if commit.Err != nil && r.broken[commit.Key] == nil {
				r.broken[commit.Key] = &boardBatch{key: commit.Key, first: commit.First, fault: commit.Err}
			}
		}
	}
}

// noteBroken records an error in a board's history. It returns any other error.
func (r *reconciliation) noteBroken(key eventlog.Key, err error) error {
	if !failure.IsUnreadable(err) {
		return err
	}
	if r.broken[key] == nil {
		r.broken[key] = &boardBatch{key: key, first: 1, fault: err}
	}
	return nil
}
