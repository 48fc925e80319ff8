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

	// boards holds the owner of every row, by key.
	boards map[string]*boardBatch
	rows   []store.Row
	// rowIndex finds a row by its id, so that the last write to a document wins.
	rowIndex map[string]int
	bytes    int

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
	// parked is set once the board is parked, perhaps by an earlier batch.
	parked *store.Parked
	// fault says why the board must be parked.
	fault error
	// redacted is true if the fault may quote text that has been redacted since.
	redacted bool
}

func (f *follower) newBatchWriter() *batchWriter {
	return &batchWriter{
		follower: f, horizon: f.generation.Horizon, hidden: slices.Clone(f.generation.Hidden), rowIndex: map[string]int{},
	}
}

func groupByBoard(commits []*eventlog.Commit) []*boardBatch {
	var boards []*boardBatch
	byKey := map[eventlog.Key]*boardBatch{}
	for _, commit := range commits {
		board := byKey[commit.Key]
		if board == nil {
			board = &boardBatch{key: commit.Key, first: commit.First}
			boards = append(boards, board)
			byKey[commit.Key] = board
		}
		board.last = commit.Mark
		board.events = append(board.events, commit.Events...)
		board.purged = board.purged || commit.Purged && commit.Err == nil
		board.fault = cmp.Or(board.fault, commit.Err)
	}
	return boards
}

// write projects the boards and stores their rows. It then purges or parks the boards that need it.
func (b *batchWriter) write(ctx context.Context, boards []*boardBatch) error {
	b.boards = make(map[string]*boardBatch, len(boards))
	for _, board := range boards {
		b.boards[string(board.key)] = board
	}
	if err := b.markParked(ctx); err != nil {
		return err
	}
	for _, board := range boards {
		if !board.purged && board.parked == nil && board.fault == nil {
			// A flush during the call may set the board's fault too. The first fault is kept.
			fault := b.project(ctx, board)
			board.fault = cmp.Or(board.fault, fault)
		}
		if b.outage != nil {
			return b.outage
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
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
	return render.Rows(ctx, p.projector, input, func(id string, row store.Row) bool { return b.add(ctx, id, row) })
}

// add queues a row, and reports whether the batch can go on.
func (b *batchWriter) add(ctx context.Context, id string, row store.Row) bool {
	b.bytes += row.Size()
	if at, again := b.rowIndex[id]; again {
		b.rows[at] = row
	} else {
		b.rowIndex[id] = len(b.rows)
		b.rows = append(b.rows, row)
	}
	for _, field := range row.Hidden() {
		if !slices.Contains(b.hidden, field) {
			b.hidden = append(b.hidden, field)
		}
	}
	if len(b.rows) >= flushRows || b.bytes >= flushBytes {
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
	write := f.documents.Apply
	if b.overwrite {
		write = f.documents.Overwrite
	} else if b.backfill || f.projection.spec.MostlyInserts {
		write = f.documents.Fill
	}
	rejections, err := write(ctx, f.term.Number(), b.rows)
	for _, rejection := range rejections {
		board := b.boards[rejection.Owner]
		board.fault = cmp.Or(board.fault, rejection.Err)
	}
	b.rows, b.bytes = nil, 0
	clear(b.rowIndex)
	return err
}

// saveHorizon writes the horizon and the hidden fields to the checkpoint, if they have changed.
// Call it before any change to the documents.
func (b *batchWriter) saveHorizon(ctx context.Context) error {
	f := b.follower
	hidesMore := len(b.hidden) > len(f.generation.Hidden)
	if b.horizon == f.generation.Horizon && !hidesMore {
		return nil
	}
	err := f.save(ctx, func(g *checkpoint.Generation) { g.Horizon, g.Hidden = b.horizon, slices.Clone(b.hidden) })
	if err == nil && hidesMore {
		return f.republish(ctx)
	}
	return err
}
