package runner

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// sweepBoards bounds the boards in one step of a sweep.
const sweepBoards = 500

// sweep is how far a generation has come that is filled from the boards' states, in the order of
// their keys. Each state holds all that the log had when the generation was started, so the
// generation afterwards follows the log from there, and never reads what came before.
type sweep struct {
	// Until is where the log ended then.
	Until position `bson:"until"`
	// Through is the last board or workspace whose documents are stored.
	Through string `bson:"through"`
	// Commits is the same share of the log, to show progress.
	Commits uint64 `bson:"commits"`
	Unknown bson.M `bson:",inline"`
}

// startSweep also sets the horizon, so that no step is recorded from a log that ends before it.
func (t *tenure) startSweep(ctx context.Context, g *generation) error {
	until, err := t.Log.PositionAt(ctx, g.BackfillUntil)
	g.Sweep, g.Horizon = &sweep{Until: position(until)}, position(until)
	return err
}

// sweepOn renders the next boards, until they have had about limit records.
func (f *follower) sweepOn(ctx context.Context, limit int) (err error) {
	listed := f.owners != nil
	if !listed {
		if f.owners, err = f.held.Log.Histories(ctx); err != nil {
			return err
		}
	}
	next, found := slices.BinarySearch(f.owners, eventlog.Key(f.Sweep.Through))
	if found {
		next++
	}
	if next == len(f.owners) {
		return f.endSweep(ctx)
	}
	if !listed {
		if f.preloading, f.preloaded = f.held.Boards.PreloadOf(f.owners[next:]), true; f.preloading != nil {
			return nil
		}
	}

	var stretches []*stretch
	var events uint64
	for records := 0; next < len(f.owners) && records < limit && len(stretches) < sweepBoards; next++ {
		board := &stretch{key: f.owners[next], first: 1}
		view, err := f.held.Boards.Current(ctx, board.key)
		if err != nil && !isUnreadable(err) {
			return err
		}
		if err == nil && view.Head.Seq == 0 {
			return refusal.New(refusal.Unavailable, "NATS counts commits of %s, but returned none", board.key)
		}
		board.last, board.fault, board.redacted = view.Head, err, err == nil && view.State.RedactedThrough() > 0
		if stretches = append(stretches, board); err == nil && !view.Purged {
			records, events = records+view.State.Len(), events+view.Head.Seq
		}
	}
	work := f.newPass()
	work.backfill = true
	if err := work.run(ctx, stretches); err != nil {
		return err
	}
	if err := f.checkIntact(ctx); err != nil {
		return err
	}
	return f.record(ctx, func(g *generation) {
		g.Horizon, g.Events = work.horizon, g.Events+int64(events)
		g.Sweep.Through, g.Sweep.Commits = string(f.owners[next-1]), g.BackfillUntil*uint64(next)/uint64(len(f.owners))
	})
}

func (f *follower) endSweep(ctx context.Context) error {
	until := f.Sweep.Until
	f.owners, f.scanner, f.scanned = nil, f.held.window.Scan(until.Seq), until.Seq
	return f.record(ctx, func(g *generation) { g.Sweep, g.Position = nil, until })
}

// followsFrom returns the stream sequence after which the follower has yet to see every commit.
func (f *follower) followsFrom() uint64 {
	if f.Sweep != nil {
		return f.Sweep.Until.Seq
	}
	return f.scanned
}

// commitsDone says how far a generation has come.
func (g *generation) commitsDone() uint64 {
	if g.Sweep != nil {
		return g.Sweep.Commits
	}
	return g.Position.Seq
}
