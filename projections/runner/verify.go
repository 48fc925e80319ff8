package runner

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
	"github.com/boardlog/boardlog/projections/internal/failure"
	"github.com/boardlog/boardlog/projections/internal/verify"
	"github.com/boardlog/boardlog/projections/store"
)

// verifySortBytes is the memory in which Verify sorts the log by board.
const verifySortBytes = 32 << 20

// Audit checks a store that is not made from the log.
type Audit = verify.Audit

// Verify replays each history, and compares the snapshots and the live documents with it. It
// first waits for the projections to reach the end of the log. Writes may go on meanwhile.
// A difference is reported, and is not an error. If a projection cannot get to the end, Verify still
// checks the log and the snapshots, and fails after that.
func (r *Runner) Verify(
	ctx context.Context, request *boardlogv1.VerifyRequest, report func(*boardlogv1.VerifyResponse) error,
) error {
	if boardID := request.GetBoardId(); boardID != "" {
		if _, err := r.lastSeqOf(ctx, boardID); err != nil {
			return err
		}
	}
	target := verify.Target{
		Log: r.config.Log, Store: r.config.Store, Logger: r.config.Logger, Audits: r.config.Audits,
		Files: r.config.Files, SortBytes: verifySortBytes, ResetCaches: r.resetCaches,
	}
	for _, p := range r.projections {
		target.Projections = append(target.Projections, verify.Projection{
			Name: p.spec.Name, Projector: p.projector, Logger: p.logger, Checkpoints: p.checkpoints,
			AwaitLive: p.awaitLive,
			Redo: func(ctx context.Context, key eventlog.Key) error {
				_, _, err := p.redoAndWait(ctx, checkpoint.Redo{Owner: string(key)})
				return err
			},
			Rebuild: func(ctx context.Context, report func(*boardlogv1.RebuildResponse) error) error {
				return r.Rebuild(ctx, &boardlogv1.RebuildRequest{Projection: p.spec.Name, Keep: durationpb.New(0)}, report)
			},
		})
	}
	return verify.Run(ctx, target, request, report)
}

func (r *Runner) resetCaches() {
	r.config.Boards.Reset()
	if r.config.Summaries != nil {
		r.config.Summaries.Reset()
	}
}

// awaitLive returns the live generation once it has every commit up to a stream sequence. It waits
// for as long as some runner makes progress.
func (p *projection) awaitLive(ctx context.Context, streamSeq uint64) (live *checkpoint.Generation, err error) {
	watchdog := p.newWatchdog()
	err = p.watch(ctx, func(c *checkpoint.Checkpoint) (bool, error) {
		live = c.Live
		err := p.tryRead(ctx, c, streamSeq, Read{}, func(store.Collection) error { return nil })
		if !errors.Is(err, errBehind) && !needsRebuild(err) {
			return true, failure.Unavailable(ctx, err)
		}
		if errors.Is(err, errBehind) {
			// The wanted commit may have been damaged or lost since the wait began.
			if streamSeq, err = p.log.LastUpTo(ctx, streamSeq); err != nil {
				return false, err
			}
		}
		p.queryWaiting.Notify()
		return false, watchdog.check(c, time.Now())
	})
	return live, err
}
