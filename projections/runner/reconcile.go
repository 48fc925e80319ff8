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
)

// A scan passes over a damaged commit just as over a purged one. So before a generation is switched
// to, and after a gap that no purge explains, what it has read is compared with the stream's counts
// and with the noted heads. Each board that has lost a commit is then parked.

// reconciliation is one such comparison. It may read the whole log, so it runs beside the worker.
type reconciliation struct {
	log  *eventlog.Log
	stop context.CancelFunc
	// The fields below done may be read once it is closed.
	done   chan struct{}
	broken map[eventlog.Key]*stretch
	err    error
}

// hasGap reports whether commits leave out a stream sequence since an earlier one.
func hasGap(after uint64, commits []*eventlog.Commit) bool {
	return commits[len(commits)-1].StreamSeq-after > uint64(len(commits))
}

// count notes a batch that is about to be recorded, and reports whether it has a gap to explain.
func (f *follower) count(commits []*eventlog.Commit, backfill bool) (unexplained bool) {
	if f.tally != nil {
		for _, commit := range commits {
			f.tally.Add(commit)
		}
	}
	// Near the end of the log, a gap beside a tombstone is that board's purge.
	purged := !backfill && slices.ContainsFunc(commits, func(commit *eventlog.Commit) bool { return commit.Purged })
	return hasGap(f.Position.Seq, commits) && !purged
}

// reconcile starts the reconciliation that a generation needs, or acts on one that has ended.
func (w *worker) reconcile(ctx context.Context, f *follower) error {
	switch {
	case !f.Unreconciled:
		return nil
	case f.reconciling == nil:
		w.startReconciling(ctx, f)
		return nil
	}
	ended := f.reconciling
	select {
	case <-ended.done:
		f.stopReconciling()
	default:
		return nil
	}
	if ended.err != nil {
		return ended.err
	}
	for boards := range slices.Chunk(slices.Collect(maps.Values(ended.broken)), sweepBoards) {
		if err := f.newPass().run(ctx, boards); err != nil {
			return err
		}
	}
	return f.record(ctx, func(g *generation) { g.Unreconciled, g.HasGaps = false, false })
}

func (w *worker) startReconciling(ctx context.Context, f *follower) {
	ctx, stop := context.WithCancel(ctx)
	started := &reconciliation{log: w.Log, stop: stop, done: make(chan struct{}), broken: map[eventlog.Key]*stretch{}}
	g, tally := f.generation, f.tally
	f.reconciling, f.tally = started, nil
	w.reconcilers.Go(func() {
		started.err = fault.Catch(func() error { return started.run(ctx, g, tally, !w.spec.FromState) })
		close(started.done)
		w.nudge.fire()
	})
}

func (f *follower) stopReconciling() {
	if f.reconciling != nil {
		f.reconciling.stop()
		f.reconciling = nil
	}
}

// run takes the follower's tally, or nil if no one follower has read the log from its start.
// A generation that has met no gap has read every stream sequence, so it needs no second scan.
func (r *reconciliation) run(ctx context.Context, g generation, tally *eventlog.Tally, fromEvents bool) error {
	var err error
	switch {
	case tally != nil:
		err = r.log.Reconcile(ctx, tally, r.note)
		// A refusal with a cause is a failure to read. After that, the next term scans again.
		if refusal.ReasonOf(err) == refusal.Unavailable && errors.Unwrap(err) == nil {
			err = fmt.Errorf("%w: %w", errIncomplete, err)
		}
	case g.HasGaps:
		var events int64
		events, err = r.scanAgain(ctx, g.Position.Seq)
		if err == nil && fromEvents && g.BackfillUntil > 0 && events > g.Events {
			err = fmt.Errorf("%w: it took %d events of %d", errIncomplete, g.Events, events)
		}
	}
	if err != nil {
		return err
	}
	return r.log.CheckHeads(ctx, r.note)
}

// scanAgain reconciles a new scan of the log, and returns how many events lie up to a stream sequence.
func (r *reconciliation) scanAgain(ctx context.Context, until uint64) (events int64, err error) {
	var tally eventlog.Tally
	for scanner := r.log.Scan(0); ; {
		commits, err := scanner.Next(ctx, until)
		if err != nil {
			return 0, err
		}
		if len(commits) == 0 {
			return events, r.log.Reconcile(ctx, &tally, r.note)
		}
		for _, commit := range commits {
			tally.Add(commit)
			events += int64(len(commit.Events))
			if commit.Err != nil && r.broken[commit.Key] == nil {
				r.broken[commit.Key] = &stretch{key: commit.Key, first: commit.First, fault: commit.Err}
			}
		}
	}
}

// note keeps what is wrong with a board, and returns any error that is not the board's.
func (r *reconciliation) note(key eventlog.Key, err error) error {
	if !isUnreadable(err) {
		return err
	}
	if r.broken[key] == nil {
		r.broken[key] = &stretch{key: key, first: 1, fault: err}
	}
	return nil
}
