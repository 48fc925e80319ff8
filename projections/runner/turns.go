package runner

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/boardlog/boardlog/internal/domain/board"
)

// In a batch of the live generation, each board has a turn to render its rows. A board that needs more time than
// timing.boardTurn, or more rows or bytes than these, is deferred.
const turnRows, turnBytes = 500, 1 << 20

// renderAhead is how many boards' rows may wait for the batch's writer.
const renderAhead = 8

// writeLive is like batchWriter.write, but leaves slow and deferred boards to background tasks.
func (f *follower) writeLive(ctx context.Context, writer *batchWriter, parts []*boardBatch) error {
	parts, err := f.skipDeferred(ctx, parts)
	if err != nil {
		return err
	}
	if err := writer.begin(ctx, parts); err != nil {
		return err
	}
	var kept []*boardBatch
	isDamaged := func(part *boardBatch) bool { return part.fault != nil }
	for _, part := range parts {
		if isDamaged(part) {
			kept = append(kept, part)
		}
	}
	for parts = slices.DeleteFunc(parts, isDamaged); len(parts) > 0; {
		r := f.startRenderer(ctx, parts)
		taken, err := r.collect(ctx, writer, f.projection.timing.boardTurn)
		if err != nil {
			r.task.stop()
			return err
		}
		kept = append(kept, parts[:taken]...)
		if taken == len(parts) {
			break
		}
		slow, d := parts[taken], new(deferral)
		d.start(r.task, new(slow.span))
		if err := f.deferBoard(ctx, slow.key, d); err != nil {
			return err
		}
		parts = parts[taken+1:]
	}
	return writer.finish(ctx, kept)
}

// renderer is a task that renders boards one after another, and passes their rows to the batch's writer. At the first
// board that overruns its turn, it becomes that board's background task, and leaves the later boards alone. So no
// work is repeated, and a batch without slow boards needs only one goroutine.
type renderer struct {
	task  *task
	parts []*boardBatch
	// decided is set for a part by whichever comes first: its rows are ready, or it overruns its turn.
	decided []atomic.Bool
	// results has each part's rows, in order. It has nil for a part with too many.
	results chan *batchWriter
}

func (f *follower) startRenderer(ctx context.Context, parts []*boardBatch) *renderer {
	r := &renderer{
		parts: parts, decided: make([]atomic.Bool, len(parts)), results: make(chan *batchWriter, renderAhead),
	}
	forked := f.fork()
	r.task = f.spawn(ctx, func(ctx context.Context) error { return r.run(ctx, forked) })
	return r
}

func (r *renderer) run(ctx context.Context, f *follower) error {
	defer close(r.results)
	// decide sends a part's result, unless the part has overrun its turn already.
	decide := func(i int, result *batchWriter) bool {
		if !r.decided[i].CompareAndSwap(false, true) {
			return false
		}
		select {
		case r.results <- result:
		case <-ctx.Done():
		}
		return true
	}
	for i, part := range r.parts {
		own := f.newBatchWriter()
		own.boards = map[string]*boardBatch{string(part.key): part}
		own.onLarge = func() { decide(i, nil) }
		// An erasure may remove all of a board's documents, without rendering a row.
		if part.last.Seq > turnRows && (part.purged || board.Redacts(part.events)) {
			own.onLarge()
		}
		if err := own.render(ctx, part); err != nil {
			return err
		}
		if decide(i, own) {
			continue
		}
		if err := own.finish(ctx, []*boardBatch{part}); err != nil {
			return err
		}
		return f.checkIntact(ctx)
	}
	return nil
}

// collect adds the rendered rows to a writer. It returns the number of parts before the first that overran its turn.
func (r *renderer) collect(ctx context.Context, writer *batchWriter, turn time.Duration) (taken int, _ error) {
	timer := time.NewTimer(turn)
	defer timer.Stop()
	for taken < len(r.parts) {
		select {
		case <-timer.C:
			if r.decided[taken].CompareAndSwap(false, true) {
				return taken, nil
			}
		case own, open := <-r.results:
			if !open {
				return taken, r.task.wait(ctx)
			}
			if own == nil {
				return taken, nil
			}
			if err := writer.take(ctx, own); err != nil {
				return taken, err
			}
			taken++
			timer.Reset(turn)
		case <-ctx.Done():
			return taken, ctx.Err()
		}
	}
	return taken, nil
}
