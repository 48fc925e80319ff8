package runner

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
)

// A board whose commits take long to project is deferred, so that it does not hold up the others. A background task
// projects it, while the live follower goes on through the log and only notes how far the board's commits go. Once the
// tasks have caught up with those notes, the follower takes the board back. So one goroutine at a time writes a
// board's documents, in the order of its events.

const (
	// maxDeferred is how many boards of a projection may be deferred. The follower waits for any further one.
	maxDeferred = 16
	// backgroundWrites is how many tasks of a projection may write rows at once.
	backgroundWrites = 2
	// A task holds about this many rows, and this many bytes each of rows and of commits.
	backgroundRows, backgroundBytes = 2000, 2 << 20
)

// deferral is the state of one deferred board.
type deferral struct {
	task *task
	// running is what the task projects, and waiting is what the follower has skipped since. Either may be nil.
	running, waiting *checkpoint.Span
	// reserved keeps the follower from starting a task, because the worker is about to start a redo.
	reserved bool
}

func (d *deferral) start(t *task, span *checkpoint.Span) {
	d.task, d.running = t, span
	t.wakes.Store(true)
}

// fork returns a follower of the same generation for a task. It stores documents, and never moves the position.
func (f *follower) fork() *follower {
	forked := &follower{
		projection: f.projection, term: f.term, generation: f.generation, documents: f.documents,
		background: true, writeSlots: f.writeSlots,
	}
	forked.generation.Ahead = nil
	return forked
}

// skipDeferred notes the parts of deferred boards for later, and returns the other parts. It also defers the boards
// whose commits were too large to decode.
func (f *follower) skipDeferred(ctx context.Context, parts []*boardBatch) (others []*boardBatch, _ error) {
	for _, part := range parts {
		switch d := f.deferred[part.key]; {
		case d == nil && part.encoded:
			if err := f.deferBoard(ctx, part.key, &deferral{waiting: new(part.span)}); err != nil {
				return nil, err
			}
		case d == nil:
			others = append(others, part)
		case part.fault != nil:
			// A span cannot describe a damaged commit, so the follower takes the board back to park it.
			if err := f.takeBack(ctx, part.key); err != nil {
				return nil, err
			}
			others = append(others, part)
		case d.waiting == nil:
			d.waiting = new(part.span)
		default:
			d.waiting = new(d.waiting.Through(part.span))
		}
	}
	return others, nil
}

// deferBoard adds a deferred board. If that makes too many, it waits for the board instead.
func (f *follower) deferBoard(ctx context.Context, key eventlog.Key, d *deferral) error {
	f.deferred[key] = d
	if len(f.deferred) > maxDeferred {
		return f.takeBack(ctx, key)
	}
	return nil
}

// settle takes back the boards whose tasks have caught up, and saves the position that this allows.
func (f *follower) settle(ctx context.Context) error {
	deadline, changed := time.Now().Add(f.projection.timing.boardTurn), false
	for key, d := range f.deferred {
		before := d.task
		if err := f.tend(ctx, key); err != nil {
			return err
		}
		changed = changed || d.task != before
		if d.task == nil || d.task == before {
			continue
		}
		// Wait briefly for the new task. Otherwise a board with a commit in every batch would stay deferred for ever.
		if err := pause(ctx, time.Until(deadline), d.task.done); err != nil {
			return err
		}
		if err := f.tend(ctx, key); err != nil {
			return err
		}
	}
	if !changed {
		return nil
	}
	return f.save(ctx, func(g *checkpoint.Generation) { g.Advance(g.Reached(), f.deferredSpans()) })
}

// tend does nothing while a deferred board's task runs. After that it starts the next task, or takes the board back.
func (f *follower) tend(ctx context.Context, key eventlog.Key) error {
	d := f.deferred[key]
	if d.task != nil {
		if !isClosed(d.task.done) {
			return nil
		}
		if d.task.err != nil {
			return d.task.err
		}
		d.task, d.running = nil, nil
		f.refresh() // The task may have parked the board.
	}
	switch span := d.waiting; {
	case d.reserved:
	case span == nil:
		delete(f.deferred, key)
	default:
		forked := f.fork()
		d.start(f.spawn(ctx, func(ctx context.Context) error { return forked.projectSpan(ctx, *span) }), span)
		d.waiting = nil
	}
	return nil
}

// takeBack waits until a deferred board has caught up with the follower.
func (f *follower) takeBack(ctx context.Context, key eventlog.Key) error {
	for d := f.deferred[key]; d != nil; d = f.deferred[key] {
		d.reserved = false
		if d.task != nil {
			if err := d.task.wait(ctx); err != nil {
				return err
			}
		}
		if err := f.tend(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

// takeAllBack waits for every deferred board, so that the generation's position is the follower's.
func (f *follower) takeAllBack(ctx context.Context) error {
	if len(f.deferred) == 0 {
		return nil
	}
	for key := range f.deferred {
		if err := f.takeBack(ctx, key); err != nil {
			return err
		}
	}
	return f.save(ctx, func(g *checkpoint.Generation) { g.Advance(g.Reached(), nil) })
}

func (f *follower) stopDeferred() {
	for _, d := range f.deferred {
		if d.task != nil {
			d.task.stop()
		}
	}
}

// deferredSpans returns the commits that the follower has passed, and that are not projected yet.
func (f *follower) deferredSpans() (spans []checkpoint.Span) {
	for _, key := range slices.Sorted(maps.Keys(f.deferred)) {
		switch d := f.deferred[key]; {
		case d.running != nil && d.waiting != nil:
			spans = append(spans, d.running.Through(*d.waiting))
		case d.running != nil:
			spans = append(spans, *d.running)
		case d.waiting != nil:
			spans = append(spans, *d.waiting)
		}
	}
	return spans
}

func (f *follower) projectSpan(ctx context.Context, span checkpoint.Span) error {
	p := f.projection
	for !span.IsEmpty() {
		reader := spanReader{log: p.log, maxCommits: p.batchCommits, maxBytes: backgroundBytes}
		part, rest, err := reader.read(ctx, span)
		if err != nil {
			return err
		}
		if err := f.newBatchWriter().write(ctx, []*boardBatch{part}); err != nil {
			return err
		}
		span = rest
	}
	return f.checkIntact(ctx)
}
