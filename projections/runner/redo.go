package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
	"github.com/boardlog/boardlog/projections/internal/compare"
	"github.com/boardlog/boardlog/projections/internal/failure"
	"github.com/boardlog/boardlog/projections/internal/render"
	"github.com/boardlog/boardlog/projections/internal/scan"
	"github.com/boardlog/boardlog/projections/store"
)

// maxRedos limits how many boards may be queued for a rebuild of their documents in one projection.
const maxRedos = 200

// RetryParked projects parked boards again from their first event, and returns the result for each.
func (r *Runner) RetryParked(ctx context.Context, request *boardlogv1.RetryParkedRequest) ([]*boardlogv1.Retry, error) {
	chosen, err := r.chosen(request.GetProjection())
	if err != nil {
		return nil, err
	}
	if boardID := request.GetBoardId(); boardID != "" {
		if _, err := r.lastSeqOf(ctx, boardID); err != nil {
			return nil, err
		}
	}
	var retries []*boardlogv1.Retry
	for _, p := range chosen {
		parked, err := p.parkedNow(ctx, request.GetBoardId())
		if err != nil {
			return nil, failure.Unavailable(ctx, err)
		}
		for _, board := range parked {
			_, stillParked, err := p.redoAndWait(ctx, checkpoint.Redo{Owner: string(keyOf(board))})
			if err != nil {
				return nil, err
			}
			retries = append(retries, &boardlogv1.Retry{
				Projection: p.spec.Name, Board: cmp.Or(stillParked, board), Mended: stillParked == nil,
			})
		}
	}
	return retries, nil
}

// parkedNow lists the first parked boards of the live generation. Given a board's id, it looks only for that board.
func (p *projection) parkedNow(ctx context.Context, boardID string) ([]*boardlogv1.ParkedBoard, error) {
	current, err := p.checkpoints.Read(ctx)
	if err != nil || current.Live == nil {
		return nil, err
	}
	if boardID == "" {
		parked, _, err := p.listParked(ctx, current.Live)
		return parked, err
	}
	note, err := failure.FindParked(ctx, p.store.Collection(current.Live.Collection), eventlog.Board(boardID))
	if note == nil {
		return nil, err
	}
	return []*boardlogv1.ParkedBoard{note}, nil
}

func keyOf(parked *boardlogv1.ParkedBoard) eventlog.Key {
	if parked.GetBoardId() != "" {
		return eventlog.Board(parked.GetBoardId())
	}
	return eventlog.Workspace(parked.GetWorkspaceId())
}

// redoAndWait asks the lease holder to make one board's documents again, and waits for that. It
// returns the live generation, and the board's note if the board is parked there afterwards.
func (p *projection) redoAndWait(
	ctx context.Context, asked checkpoint.Redo,
) (live *checkpoint.Generation, parked *boardlogv1.ParkedBoard, err error) {
	asked.ID = ids.New()
	err = p.requestWork(func(c *checkpoint.Checkpoint) error {
		if len(c.Redo) >= maxRedos {
			return refusal.New(refusal.Busy,
				"%d boards are waiting for the %s projection already; try again", maxRedos, p.spec.Name)
		}
		c.Redo = append(c.Redo, asked)
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	watchdog := p.newWatchdog()
	err = p.watch(ctx, func(c *checkpoint.Checkpoint) (bool, error) {
		live = c.Live
		return live != nil && !slices.ContainsFunc(c.Redo, asked.Is), watchdog.check(c, time.Now())
	})
	if err == nil {
		parked, err = failure.FindParked(ctx, p.store.Collection(live.Collection), eventlog.Key(asked.Owner))
	}
	return live, parked, failure.Unavailable(ctx, err)
}

// redoNext makes the documents again for the board that has waited longest.
func (w *worker) redoNext(ctx context.Context) error {
	waiting := w.term.Record().Redo
	if len(waiting) == 0 || w.live == nil {
		return nil
	}
	if done, err := w.redoLive(ctx, waiting[0]); err != nil || !done {
		return err
	}
	if w.building != nil {
		if err := w.redoBuilding(ctx, waiting[0]); err != nil {
			return err
		}
	}
	return w.term.Save(ctx, func(c *checkpoint.Checkpoint) { c.Redo = slices.DeleteFunc(c.Redo, waiting[0].Is) })
}

// redoLive defers a board while its documents are made again, so that the other boards go on. It returns false if
// the worker must try again.
func (w *worker) redoLive(ctx context.Context, asked checkpoint.Redo) (done bool, _ error) {
	f, key := w.live, eventlog.Key(asked.Owner)
	d := cmp.Or(f.deferred[key], new(deferral))
	f.deferred[key], d.reserved = d, true
	if d.task != nil {
		if err := w.followUntil(ctx, d.task); err != nil || w.live != f || f.deferred[key] != d {
			return false, err
		}
		if err := f.tend(ctx, key); err != nil {
			return false, err
		}
	}
	forked, position := f.fork(), f.followsFrom()
	redo := w.spawn(ctx, func(ctx context.Context) error { return forked.redo(ctx, asked, position) })
	d.start(redo, nil)
	d.reserved = false
	if err := w.followUntil(ctx, redo); err != nil || w.live != f {
		return false, err
	}
	if redo.err != nil {
		return false, redo.err
	}
	return true, f.settle(ctx)
}

func (w *worker) redoBuilding(ctx context.Context, asked checkpoint.Redo) error {
	f := w.building
	return w.besideLive(ctx, func(ctx context.Context) error { return f.redo(ctx, asked, f.followsFrom()) })
}

// restoreErased is a step of a revert. It makes the documents again for one board that was erased
// from the previous generation.
func (w *worker) restoreErased(ctx context.Context) error {
	erased := checkpoint.Redo{Owner: w.building.generation.Erased[0]}
	if err := w.redoBuilding(ctx, erased); err != nil {
		return err
	}
	return w.building.save(ctx, func(g *checkpoint.Generation) { g.Erased = g.Erased[1:] })
}

// redo replays a board up to a stream sequence, corrects its documents, and unparks it. It
// replaces only the documents that differ, each atomically, so queries can go on meanwhile.
func (f *follower) redo(ctx context.Context, asked checkpoint.Redo, position uint64) error {
	log, key := f.projection.log, eventlog.Key(asked.Owner)
	parked, err := failure.FindParked(ctx, f.documents, key)
	if err != nil {
		return err
	}
	replay := render.NewReplay(log, key)
	// The index may still have a commit that is damaged in the log, so it cannot show that a parked board is repaired.
	if asked.Indexed && parked == nil {
		replay = render.NewReplayOf(log.IndexedHistory(key))
	}
	expected, err := replay.AddModel(ctx, f.projection.projector)
	if err != nil {
		return err
	}
	board := &boardBatch{key: key}
	err = replay.UpTo(ctx, position)
	switch failed := expected.Failed; {
	case failure.IsUnreadable(err):
		board.first, board.fault = replay.At.Seq+1, err
	case err != nil:
		return err
	case failed != nil:
		board.first, board.events, board.fault = failed.First, failed.Events, failed.Err
	}
	if replay.PurgedAfter(position) {
		return nil
	}
	board.redacted = replay.Redacted

	writer := f.newBatchWriter()
	writer.overwrite, writer.boards = true, map[string]*boardBatch{string(key): board}
	if board.fault == nil {
		if err := writer.repair(ctx, expected); err != nil {
			return err
		}
	}
	if board.fault != nil {
		board.first = max(board.first, 1)
		return writer.park(ctx, board)
	}
	// Unpark is not fenced, so check first that the lease is still held.
	if err := f.save(ctx, func(*checkpoint.Generation) {}); err != nil {
		return err
	}
	return f.documents.Unpark(ctx, string(key))
}

// repair overwrites the documents that differ from a model's.
func (b *batchWriter) repair(ctx context.Context, expected *render.Model) error {
	wanted, found := scan.Owned(ctx, expected.Documents, expected.Key), scan.Owned(ctx, b.follower.documents, expected.Key)
	for pair, err := range compare.Pairs(wanted, found) {
		if err != nil {
			return err
		}
		// A sourceSeq that is too high would block later writes, even if the content is right.
		sourceSeq, _ := pair.Found.Lookup(store.FieldGuard).Int64OK()
		if pair.Same() && sourceSeq > 0 && sourceSeq <= int64(expected.Seq) {
			continue
		}
		row, err := store.NewRow(store.Write{ID: pair.ID}, string(expected.Key), expected.Seq)
		if pair.Want != nil {
			row, err = store.RowOf(pair.Want)
		}
		if err != nil || !b.add(ctx, row) {
			return errors.Join(err, b.outage)
		}
	}
	return b.flush(ctx)
}
