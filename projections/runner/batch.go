package runner

import (
	"cmp"
	"context"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
	"github.com/boardlog/boardlog/projections/internal/failure"
	"github.com/boardlog/boardlog/projections/internal/render"
	"github.com/boardlog/boardlog/projections/store"
)

// One event can change every card of a board, so rows are flushed whenever they reach one of these limits.
const (
	flushRows  = 5000
	flushBytes = 8 << 20
)

// batchWriter projects one batch of commits into one generation.
type batchWriter struct {
	follower *follower
	// backfill is true while nobody reads the collection.
	backfill bool
	// overwrite is true for a repair, which replaces documents whatever their sourceSeq.
	overwrite bool
	// horizon and hidden must be in the checkpoint before the rows are written.
	horizon checkpoint.Position
	hidden  []string
	// hidesMore is true while hidden has a field that this writer has yet to publish.
	hidesMore bool

	// boards holds the owner of every row, by key.
	boards map[string]*boardBatch
	rows   []store.Row
	bytes  int

	// onLarge, if set, is called for each row once the rows are too many for one turn. That is before any flush.
	onLarge func()

	// outage is an error of the store or the log. It ends the batch, and parks no board.
	outage error
}

// boardBatch is one board's or workspace's part of a batch. In a sweep it has no events.
type boardBatch struct {
	key    eventlog.Key
	first  uint64
	last   eventlog.Mark
	events []*boardlogv1.Event
	purged bool
	// encoded is true if events lacks those of a commit that was not decoded.
	encoded bool
	// span describes the commits, if they came from a scan of the log and none is damaged.
	span checkpoint.Span
	// parked is set once the board is parked, perhaps by an earlier batch.
	parked *store.Parked
	// fault says why the board must be parked.
	fault error
	// redacted is true if the fault may quote text that has been redacted since.
	redacted bool
}

func (f *follower) newBatchWriter() *batchWriter {
	return &batchWriter{follower: f, horizon: f.generation.Horizon, hidden: slices.Clip(f.generation.Hidden)}
}

// groupByBoard splits the commits that follow a position.
func groupByBoard(since checkpoint.Position, commits []*eventlog.Commit) []*boardBatch {
	var boards []*boardBatch
	byKey := make(map[eventlog.Key]*boardBatch, len(commits))
	for _, commit := range commits {
		board, span := byKey[commit.Key], spanOf(commit, since)
		if board == nil {
			board = &boardBatch{key: commit.Key, first: commit.First, span: span}
			boards = append(boards, board)
			byKey[commit.Key] = board
		}
		board.add(commit)
		board.span, since = board.span.Through(span), span.Last
	}
	return boards
}

func (b *boardBatch) add(commit *eventlog.Commit) {
	b.last = commit.Mark
	b.events = append(b.events, commit.Events...)
	b.purged = b.purged || commit.Purged && commit.Err == nil
	b.encoded = b.encoded || commit.Events == nil && commit.Err == nil
	b.fault = cmp.Or(b.fault, commit.Err)
}

// write projects the boards and stores their rows. It then purges or parks the boards that need it.
func (b *batchWriter) write(ctx context.Context, boards []*boardBatch) error {
	if err := b.renderAll(ctx, boards); err != nil {
		return err
	}
	return b.finish(ctx, boards)
}

func (b *batchWriter) renderAll(ctx context.Context, boards []*boardBatch) error {
	if err := b.begin(ctx, boards); err != nil {
		return err
	}
	for _, board := range boards {
		if err := b.render(ctx, board); err != nil {
			return err
		}
	}
	return nil
}

func (b *batchWriter) begin(ctx context.Context, boards []*boardBatch) error {
	b.rows = slices.Grow(b.rows, 2*len(boards))
	b.boards = make(map[string]*boardBatch, len(boards))
	for _, board := range boards {
		b.boards[string(board.key)] = board
	}
	return b.markParked(ctx)
}

// render adds a board's rows, unless it is purged, parked or at fault. It fails only on an outage.
func (b *batchWriter) render(ctx context.Context, board *boardBatch) error {
	if board.purged {
		b.horizon = b.horizon.Max(checkpoint.Position(board.last.Position()))
	} else if board.parked == nil && board.fault == nil {
		// A flush during the call may set the board's fault too. The first fault is kept.
		fault := b.project(ctx, board)
		board.fault = cmp.Or(board.fault, fault)
	}
	if b.outage != nil {
		return b.outage
	}
	return ctx.Err()
}

// take adds the rows that another writer has rendered.
func (b *batchWriter) take(ctx context.Context, other *batchWriter) error {
	b.horizon = b.horizon.Max(other.horizon)
	for _, row := range other.rows {
		if !b.add(ctx, row) {
			break
		}
	}
	return b.outage
}

func (b *batchWriter) finish(ctx context.Context, boards []*boardBatch) error {
	if err := b.flush(ctx); err != nil {
		return err
	}
	for _, board := range boards {
		if err := b.purgeOrPark(ctx, board); err != nil {
			return err
		}
	}
	return nil
}

// project adds one board's rows. It returns an error only if the board is at fault.
func (b *batchWriter) project(ctx context.Context, board *boardBatch) error {
	p := b.follower.projection
	view, err := p.boards.AtLeast(ctx, board.key, board.last.StreamSeq)
	switch {
	case failure.IsUnreadable(err):
		return err
	case err != nil:
		b.outage = err
		return nil
	case view.Head.StreamSeq < board.last.StreamSeq:
		b.outage = errOtherLog
		return nil
	}
	b.horizon = b.horizon.Max(checkpoint.Position(view.Head.Position()))
	if view.Purged {
		return nil
	}
	input := render.Input{
		Key: board.key, State: view.State, Events: board.events, Documents: b.follower.documents,
		OnStoreError: func(err error) { b.outage = cmp.Or(b.outage, err) },
	}
	return render.Rows(ctx, p.projector, input, func(_ string, row store.Row) bool { return b.add(ctx, row) })
}

// add queues a row, and reports whether the batch can go on.
func (b *batchWriter) add(ctx context.Context, row store.Row) bool {
	b.rows, b.bytes = append(b.rows, row), b.bytes+row.Size()
	for _, field := range row.Hidden() {
		if !slices.Contains(b.hidden, field) {
			b.hidden, b.hidesMore = append(b.hidden, field), true
		}
	}
	holds := func(rows, bytes int) bool { return len(b.rows) >= rows || b.bytes >= bytes }
	if b.onLarge != nil && holds(turnRows, turnBytes) {
		b.onLarge()
	}
	if holds(flushRows, flushBytes) || b.follower.background && holds(backgroundRows, backgroundBytes) {
		b.outage = b.flush(ctx)
	}
	return b.outage == nil
}

func (b *batchWriter) flush(ctx context.Context) error {
	if len(b.rows) == 0 || b.outage != nil {
		return b.outage
	}
	if err := b.saveHorizon(ctx); err != nil {
		return err
	}
	f := b.follower
	if f.background {
		select {
		case f.writeSlots <- struct{}{}:
			defer func() { <-f.writeSlots }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	write := f.documents.Apply
	if b.overwrite {
		write = f.documents.Overwrite
	} else if b.backfill || f.projection.spec.MostlyInserts {
		write = f.documents.Fill
	}
	rejections, err := write(ctx, f.term.Number(), lastOfEach(b.rows))
	for _, rejection := range rejections {
		board := b.boards[rejection.Owner]
		board.fault = cmp.Or(board.fault, rejection.Err)
	}
	b.rows, b.bytes = nil, 0
	return err
}

// lastOfEach keeps only the last row for each document. It reuses the memory of rows.
func lastOfEach(rows []store.Row) []store.Row {
	places, kept := make(map[string]int, len(rows)), rows[:0]
	for _, row := range rows {
		if place, again := places[row.ID()]; again {
			kept[place] = row
		} else {
			places[row.ID()], kept = len(kept), append(kept, row)
		}
	}
	return kept
}

// saveHorizon writes the horizon and the hidden fields to the checkpoint, if they have changed.
// Call it before any change to the documents.
func (b *batchWriter) saveHorizon(ctx context.Context) error {
	f := b.follower
	if b.horizon.Seq <= f.generation.Horizon.Seq && !b.hidesMore {
		return nil
	}
	err := f.save(ctx, func(g *checkpoint.Generation) { g.Horizon, g.Hidden = b.horizon, slices.Clone(b.hidden) })
	if err == nil && b.hidesMore {
		b.hidesMore = false
		return f.republish(ctx)
	}
	return err
}
