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
	"github.com/boardlog/boardlog/projections/store"
)

// maxRedos bounds the boards that may wait to be made again in one projection.
const maxRedos = 200

// RetryParked projects parked boards again from their first event, and says how each fared.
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
			return nil, unavailable(ctx, err)
		}
		for _, board := range parked {
			_, still, err := p.redoAndWait(ctx, keyOf(board.GetBoardId(), board.GetWorkspaceId()))
			if err != nil {
				return nil, err
			}
			retries = append(retries, &boardlogv1.Retry{Projection: p.spec.Name, Board: cmp.Or(still, board), Mended: still == nil})
		}
	}
	return retries, nil
}

// parkedNow returns the live generation's first parked boards or, given an id, that board if it is one.
func (p *projection) parkedNow(ctx context.Context, boardID string) ([]*boardlogv1.ParkedBoard, error) {
	current, err := p.load(ctx)
	if err != nil || current.Live == nil {
		return nil, err
	}
	if boardID == "" {
		parked, _, err := p.listParked(ctx, current.Live)
		return parked, err
	}
	note, err := p.parkedNote(ctx, current.Live, eventlog.Board(boardID))
	if note == nil {
		return nil, err
	}
	return []*boardlogv1.ParkedBoard{note}, nil
}

func keyOf(boardID, workspaceID string) eventlog.Key {
	if boardID != "" {
		return eventlog.Board(boardID)
	}
	return eventlog.Workspace(workspaceID)
}

// redoAndWait has the holder of the lease make one board's documents again. It returns the live
// generation, and the board's note if it is parked there afterwards.
func (p *projection) redoAndWait(ctx context.Context, key eventlog.Key) (live *generation, parked *boardlogv1.ParkedBoard, err error) {
	asked := redo{ID: ids.New(), Owner: string(key)}
	err = p.ask(func(c *checkpoint) error {
		if len(c.Redo) >= maxRedos {
			return refusal.New(refusal.Busy, "%d boards are waiting for the %s projection already; try again", maxRedos, p.spec.Name)
		}
		c.Redo = append(c.Redo, asked)
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	pulse := p.pulse()
	err = p.watch(ctx, func(c *checkpoint) (bool, error) {
		live = c.Live
		return live != nil && !slices.ContainsFunc(c.Redo, asked.is), pulse.check(c, time.Now())
	})
	if err == nil {
		parked, err = p.parkedNote(ctx, live, key)
	}
	return live, parked, unavailable(ctx, err)
}

func (r redo) is(other redo) bool { return r.ID == other.ID }

// redoNext makes again the board that has waited longest.
func (w *worker) redoNext(ctx context.Context) error {
	waiting := w.checkpoint().Redo
	if len(waiting) == 0 || w.live == nil {
		return nil
	}
	for _, f := range []*follower{w.live, w.building} {
		if f != nil {
			if err := f.redo(ctx, eventlog.Key(waiting[0].Owner)); err != nil {
				return err
			}
		}
	}
	return w.save(ctx, func(c *checkpoint) { c.Redo = slices.DeleteFunc(c.Redo, waiting[0].is) })
}

// restoreErased makes again one of the boards that the generation lost while it stood still.
func (w *worker) restoreErased(ctx context.Context) error {
	if err := w.building.redo(ctx, eventlog.Key(w.building.Erased[0])); err != nil {
		return err
	}
	return w.building.record(ctx, func(g *generation) { g.Erased = g.Erased[1:] })
}

// redo gives a board the documents that the log calls for at the follower's position, and unparks
// it. It writes only those that differ, each in one step, so queries go on. It trusts neither
// snapshots nor the cache.
func (f *follower) redo(ctx context.Context, key eventlog.Key) error {
	story := newReplay(f.held.Log, key)
	expected, err := story.model(ctx, f.held.projector)
	if err != nil {
		return err
	}
	board, at := &stretch{key: key}, f.followsFrom()
	if err := story.upTo(ctx, at); isUnreadable(err) {
		board.first, board.fault = story.at.Seq+1, err
	} else if err != nil {
		return err
	} else if expected.failed != nil {
		board = expected.failed
	}
	if story.purgedAfter(at) {
		return nil
	}

	work := f.newPass()
	work.overwrite, work.boards, board.redacted = true, map[string]*stretch{string(key): board}, story.redacted
	if board.fault == nil {
		if err := work.mend(ctx, expected); err != nil {
			return err
		}
	}
	if board.fault != nil {
		board.first = max(board.first, 1)
		return work.park(ctx, board)
	}
	// Only the holder of the lease may say that the board is whole.
	if err := f.record(ctx, func(*generation) {}); err != nil {
		return err
	}
	return f.documents.Unpark(ctx, string(key))
}

// mend overwrites the documents that differ from a model's.
func (p *pass) mend(ctx context.Context, expected *model) error {
	for both, err := range pairs(owned(ctx, expected.documents, expected.key), owned(ctx, p.documents, expected.key)) {
		if err != nil {
			return err
		}
		// A guard that is too high would shut out later writes.
		guard, _ := both.found.Lookup(store.FieldGuard).Int64OK()
		if sameContent(both.want, both.found) && guard > 0 && guard <= int64(expected.seq) {
			continue
		}
		row, err := store.NewRow(store.Write{ID: both.id}, string(expected.key), expected.seq)
		if both.want != nil {
			row, err = store.RowOf(both.want)
		}
		if err != nil || !p.add(ctx, both.id, row) {
			return errors.Join(err, p.failure)
		}
	}
	return p.flush(ctx)
}
