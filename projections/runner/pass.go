package runner

import (
	"cmp"
	"context"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/store"
)

const (
	// One event can call for a write to every card of a board, so writes go out as they mount up.
	flushRows  = 5000
	flushBytes = 8 << 20
)

// pass is the work on one batch of commits.
type pass struct {
	*follower
	// backfill is true while nobody reads the collection, and overwrite for a repair.
	backfill, overwrite bool
	// horizon and hidden are what the checkpoint must say before the rows are written.
	horizon position
	hidden  []string

	// boards has every owner of a row.
	boards map[string]*stretch
	rows   []store.Row
	// rowOf finds a row by its id, so that the last write to a document wins.
	rowOf map[string]int
	bytes int

	// failure is an error of the store or the log. It ends the pass, and is no board's fault.
	failure error
}

// stretch is one board's or workspace's part of a batch. In a sweep it has no events.
type stretch struct {
	key    eventlog.Key
	first  uint64
	last   eventlog.Mark
	events []*boardlogv1.Event
	purged bool
	// parked is set if an earlier batch parked the board, and fault if this one must.
	parked *store.Parked
	fault  error
	// redacted is true if the fault may quote text that has been redacted since.
	redacted bool
}

func (f *follower) newPass() *pass {
	return &pass{follower: f, horizon: f.Horizon, hidden: slices.Clone(f.Hidden), rowOf: map[string]int{}}
}

func (p *pass) run(ctx context.Context, stretches []*stretch) error {
	p.boards = make(map[string]*stretch, len(stretches))
	for _, board := range stretches {
		p.boards[string(board.key)] = board
	}
	if err := p.markParked(ctx); err != nil {
		return err
	}
	for _, board := range stretches {
		if !board.purged && board.parked == nil && board.fault == nil {
			fault := p.project(ctx, board)
			board.fault = cmp.Or(board.fault, fault)
		}
		if err := cmp.Or(p.failure, ctx.Err()); err != nil {
			return err
		}
	}
	if err := p.flush(ctx); err != nil {
		return err
	}
	for _, board := range stretches {
		if err := p.settle(ctx, board); err != nil {
			return err
		}
	}
	return nil
}

func group(commits []*eventlog.Commit) []*stretch {
	var stretches []*stretch
	byOwner := map[string]*stretch{}
	for _, commit := range commits {
		board := byOwner[string(commit.Key)]
		if board == nil {
			board = &stretch{key: commit.Key, first: commit.First}
			stretches, byOwner[string(commit.Key)] = append(stretches, board), board
		}
		board.last, board.events = commit.Mark, append(board.events, commit.Events...)
		board.purged = board.purged || commit.Purged && commit.Err == nil
		board.fault = cmp.Or(board.fault, commit.Err)
	}
	return stretches
}

// project gathers a board's writes, and returns what keeps the board from being projected.
func (p *pass) project(ctx context.Context, board *stretch) error {
	view, err := p.held.Boards.AtLeast(ctx, board.key, board.last.StreamSeq)
	switch {
	case isUnreadable(err):
		return err
	case err != nil:
		p.failure = err
		return nil
	case view.Head.StreamSeq < board.last.StreamSeq:
		p.failure = errOtherLog
		return nil
	}
	p.horizon = p.horizon.orLater(position(view.Head.Position()))
	if view.Purged {
		return nil
	}
	return rendering{
		projector: p.held.projector, key: board.key, state: view.State, events: board.events,
		documents: p.documents, failure: &p.failure,
	}.run(ctx, func(id string, row store.Row) bool { return p.add(ctx, id, row) })
}

// isUnreadable reports whether an error is a fault of one board's history, which waiting won't mend.
func isUnreadable(err error) bool {
	reason := refusal.ReasonOf(err)
	return reason == refusal.Quarantined || reason == refusal.UpgradeNeeded
}

// add takes a row, and reports whether the pass can go on.
func (p *pass) add(ctx context.Context, id string, row store.Row) bool {
	p.bytes += row.Size()
	if at, again := p.rowOf[id]; again {
		p.rows[at] = row
	} else {
		p.rowOf[id], p.rows = len(p.rows), append(p.rows, row)
	}
	for _, field := range row.Hidden() {
		if !slices.Contains(p.hidden, field) {
			p.hidden = append(p.hidden, field)
		}
	}
	if len(p.rows) >= flushRows || p.bytes >= flushBytes {
		p.failure = p.flush(ctx)
	}
	return p.failure == nil
}

func (p *pass) flush(ctx context.Context) error {
	if len(p.rows) == 0 || p.failure != nil {
		return p.failure
	}
	if err := p.announce(ctx); err != nil {
		return err
	}
	write := p.documents.Apply
	if p.overwrite {
		write = p.documents.Overwrite
	} else if p.backfill || p.held.spec.MostlyInserts {
		write = p.documents.Fill
	}
	rejections, err := write(ctx, p.held.term, p.rows)
	for _, rejection := range rejections {
		board := p.boards[rejection.Owner]
		board.fault = cmp.Or(board.fault, rejection.Err)
	}
	p.rows, p.bytes = nil, 0
	clear(p.rowOf)
	return err
}

// announce records what the documents are about to reflect and to hold.
func (p *pass) announce(ctx context.Context) error {
	hidesMore := len(p.hidden) > len(p.Hidden)
	if p.horizon == p.Horizon && !hidesMore {
		return nil
	}
	err := p.record(ctx, func(g *generation) { g.Horizon, g.Hidden = p.horizon, slices.Clone(p.hidden) })
	if err == nil && hidesMore {
		return p.republish(ctx)
	}
	return err
}
