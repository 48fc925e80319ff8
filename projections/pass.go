package projections

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime/debug"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/boardcache"
	"github.com/boardlog/boardlog/internal/eventlog"
	"github.com/boardlog/boardlog/internal/refusal"
	"github.com/boardlog/boardlog/projections/store"
)

const (
	// One event can call for a write to every card of a board, so writes go out as they mount up.
	flushRows  = 5000
	flushBytes = 8 << 20
	findPage   = 500
)

// pass is the work on one batch of commits.
type pass struct {
	*follower
	backfill bool
	// horizon and hidden are what the checkpoint must say before the rows are written.
	horizon position
	hidden  []string

	rows []store.Row
	// rowOf finds a row by its id, so that the last write to a document wins.
	rowOf map[string]int
	bytes int

	// failure is an error of the store or the log. It ends the pass, and is no board's fault.
	failure error
}

// stretch is one board's or workspace's part of a batch.
type stretch struct {
	key    eventlog.Key
	first  uint64
	last   eventlog.Mark
	events []*boardlogv1.Event
	purged bool
	// parked is set if an earlier batch parked the board, and fault if this one must.
	parked *store.Parked
	fault  error
}

func (p *pass) run(ctx context.Context, commits []*eventlog.Commit) error {
	stretches, byOwner := group(commits)
	if err := p.markParked(ctx, byOwner); err != nil {
		return err
	}
	p.rowOf = map[string]int{}
	flush := func() { p.failure = cmp.Or(p.failure, p.flush(ctx, byOwner)) }
	for _, board := range stretches {
		if !board.purged && board.parked == nil && board.fault == nil {
			fault := p.project(ctx, board, flush)
			board.fault = cmp.Or(board.fault, fault)
		}
		if err := cmp.Or(p.failure, ctx.Err()); err != nil {
			return err
		}
	}
	if flush(); p.failure != nil {
		return p.failure
	}
	for _, board := range stretches {
		if err := p.settle(ctx, board); err != nil {
			return err
		}
	}
	return nil
}

func group(commits []*eventlog.Commit) ([]*stretch, map[string]*stretch) {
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
	return stretches, byOwner
}

// project gathers a board's writes, and returns what keeps the board from being projected.
func (p *pass) project(ctx context.Context, board *stretch, flush func()) (fault error) {
	view, err := p.held.Boards.AtLeast(ctx, board.key, board.last.StreamSeq)
	switch reason := refusal.ReasonOf(err); {
	case reason == refusal.Quarantined, reason == refusal.UpgradeNeeded:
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

	defer func() {
		if value := recover(); value != nil {
			fault = fmt.Errorf("the projector panicked: %v", value)
			p.held.Logger.Error("a projector panicked", "of", board.key.String(), "stack", string(debug.Stack()))
		}
	}()
	owner := string(board.key)
	for write, err := range p.held.projector.Project(ctx, Batch{
		BoardID: board.key.BoardID(), WorkspaceID: board.key.WorkspaceID(),
		Events: boardcache.Blanked(view.State, board.events), State: State{view.State},
		Backfill: p.backfill, Find: p.finder(owner),
	}) {
		if err != nil {
			return err
		}
		row, err := store.NewRow(write, owner, view.State.Seq())
		if err != nil {
			return err
		}
		if p.add(write.ID, row); len(p.rows) >= flushRows || p.bytes >= flushBytes {
			flush()
		}
		if p.failure != nil {
			break
		}
	}
	return nil
}

func (p *pass) add(id string, row store.Row) {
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
}

func (p *pass) flush(ctx context.Context, byOwner map[string]*stretch) error {
	if len(p.rows) == 0 || p.failure != nil {
		return nil
	}
	if err := p.announce(ctx); err != nil {
		return err
	}
	write := p.documents.Apply
	if p.backfill {
		write = p.documents.Fill
	}
	rejections, err := write(ctx, p.held.term, p.rows)
	for _, rejection := range rejections {
		board := byOwner[rejection.Owner]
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

// finder returns a Batch's Find. It reads by pages in id order, which writes in between don't disturb.
func (p *pass) finder(owner string) func(context.Context, ...store.Condition) iter.Seq2[store.Document, error] {
	return func(ctx context.Context, where ...store.Condition) iter.Seq2[store.Document, error] {
		return func(yield func(store.Document, error) bool) {
			query := store.Query{
				Where: append([]store.Condition{{Field: store.FieldOwner, Value: owner}}, where...),
				Sort:  []string{store.FieldID}, Limit: findPage,
			}
			for {
				page, err := p.documents.Find(ctx, query)
				if err != nil {
					if !errors.Is(err, store.ErrBadQuery) {
						p.failure = cmp.Or(p.failure, err)
					}
					yield(nil, err)
					return
				}
				for _, document := range page {
					if !yield(document, nil) {
						return
					}
				}
				if len(page) < findPage {
					return
				}
				query.After = []any{page[findPage-1].Lookup(store.FieldID).StringValue()}
			}
		}
	}
}
