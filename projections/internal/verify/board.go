package verify

import (
	"context"
	"fmt"
	"maps"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/snapshotaudit"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
	"github.com/boardlog/boardlog/projections/internal/compare"
	"github.com/boardlog/boardlog/projections/internal/failure"
	"github.com/boardlog/boardlog/projections/internal/render"
	"github.com/boardlog/boardlog/projections/internal/scan"
	"github.com/boardlog/boardlog/projections/store"
)

// boardCheck compares one history with the snapshots and documents that are made from it.
//
// Writes go on during the check, so a correct document may come from any commit between its projection's position
// and the board's head. The check therefore has two steps. First it replays the history up to that position, and
// marks each document that differs as a suspect. Then it replays the rest one commit at a time, and clears a
// suspect as soon as a commit gives exactly that document.
type boardCheck struct {
	target      Target
	lives       []*checkpoint.Generation
	history     *eventlog.History
	replay      *render.Replay
	audit       *snapshotaudit.Audit
	projections []*projectionCheck

	findings
}

// findings is the outcome of a boardCheck. It holds none of the board's records or documents.
type findings struct {
	key                          eventlog.Key
	events, snapshots, documents uint64
	differences                  []*boardlogv1.Difference
	// broken is true if the history could not be read to its end.
	broken bool
	// unpurged is the board's tombstone, if commits from before it are still stored.
	unpurged *eventlog.Mark
	files    board.FileHistory
}

// projectionCheck is the part of a boardCheck that concerns one projection.
type projectionCheck struct {
	projection Projection
	live       *checkpoint.Generation
	documents  store.Collection
	expected   *render.Model
	parked     *boardlogv1.ParkedBoard
	suspects   map[string]compare.Pair
	// highest is the document with the highest sourceSeq.
	highest store.Document
}

// run reports whether its findings are valid. They are not if the board was purged or a generation was replaced
// meanwhile.
func (c *boardCheck) run(ctx context.Context) (valid bool, err error) {
	position := uint64(render.ToTheEnd)
	for i, live := range c.lives {
		p := c.target.Projections[i]
		expected, err := c.replay.AddModel(ctx, p.Projector)
		if err != nil {
			return false, err
		}
		position = min(position, live.Position.Seq)
		c.projections = append(c.projections, &projectionCheck{
			projection: p, live: live, documents: c.target.Store.Collection(live.Collection),
			expected: expected, suspects: map[string]compare.Pair{},
		})
	}
	valid, err = c.examine(ctx, position)
	c.events, c.snapshots, c.broken = c.replay.At.Seq, uint64(c.audit.Checked), failure.IsUnreadable(err)
	if !c.broken {
		return valid, err
	}
	c.note(kindLog, "", "", failure.Cause(err))
	// A purge during the replay also looks like a break in the history.
	err = c.replay.RefreshHead(ctx)
	return err != nil || !c.replay.PurgedAfter(position), nil
}

// examine does the work of run, but returns a break in the history as an error.
func (c *boardCheck) examine(ctx context.Context, position uint64) (valid bool, err error) {
	if c.audit, err = snapshotaudit.Start(ctx, c.history); err != nil {
		c.audit = new(snapshotaudit.Audit)
		return false, err
	}
	if err := c.replayAndCompare(ctx, position); err != nil || c.replay.PurgedAfter(position) {
		return false, err
	}
	if err := c.conclude(ctx); err != nil || len(c.differences) == 0 {
		return true, err
	}
	return c.unchanged(ctx, position)
}

func (c *boardCheck) replayAndCompare(ctx context.Context, position uint64) error {
	c.replay.OnCommit = func(ctx context.Context, commit *eventlog.Commit) error {
		return c.show(ctx, commit)
	}
	if err := c.replay.UpTo(ctx, position); err != nil {
		return err
	}
	c.replay.Models = nil
	for _, one := range c.projections {
		count, err := one.findSuspects(ctx)
		c.documents += count
		if err != nil {
			return err
		}
		if len(one.suspects) > 0 {
			c.replay.Models = append(c.replay.Models, one.expected)
		}
	}
	c.replay.OnCommit = func(ctx context.Context, commit *eventlog.Commit) error {
		if err := c.replay.Flush(ctx); err != nil {
			return err
		}
		for _, one := range c.projections {
			if err := one.clearSuspects(ctx); err != nil {
				return err
			}
		}
		return c.show(ctx, commit)
	}
	return c.replay.UpTo(ctx, render.ToTheEnd)
}

// show passes a commit that has just been replayed to the checks of snapshots and files.
func (c *boardCheck) show(ctx context.Context, commit *eventlog.Commit) error {
	c.files.Add(commit.Events...)
	return c.audit.Show(ctx, commit, c.replay.State)
}

func (one *projectionCheck) findSuspects(ctx context.Context) (count uint64, err error) {
	key := one.expected.Key
	if one.live.MayHaveParked {
		if one.parked, err = failure.FindParked(ctx, one.documents, key); err != nil {
			return 0, err
		}
	}
	if one.parked != nil || one.expected.Failed != nil {
		return 0, nil
	}
	for pair, err := range compare.Pairs(scan.Owned(ctx, one.expected.Documents, key), scan.Owned(ctx, one.documents, key)) {
		if err != nil {
			return 0, err
		}
		count++
		if !pair.Same() {
			one.suspects[pair.ID] = pair
		}
		if pair.Found != nil && (one.highest == nil || sourceSeq(pair.Found) > sourceSeq(one.highest)) {
			one.highest = pair.Found
		}
	}
	return count, nil
}

// sourceSeq returns the seq that a document was made from. A malformed value counts as the highest possible, since
// it blocks later writes in the same way.
func sourceSeq(document store.Document) uint64 {
	if seq, ok := document.Lookup(store.FieldGuard).Int64OK(); ok && seq >= 0 {
		return uint64(seq)
	}
	return render.ToTheEnd
}

// clearSuspects clears the suspects that match what the model's last batch wrote.
func (one *projectionCheck) clearSuspects(ctx context.Context) error {
	if len(one.suspects) == 0 {
		return nil
	}
	ids := slices.DeleteFunc(one.expected.Written, func(id string) bool { return one.suspects[id].ID == "" })
	one.expected.Written = nil
	if len(ids) == 0 {
		return nil
	}
	wanted, err := scan.ByID(ctx, one.expected.Documents, ids)
	for _, id := range ids {
		if found := one.suspects[id].Found; compare.SameContent(wanted[id], found) {
			delete(one.suspects, id)
		} else {
			one.suspects[id] = compare.Pair{ID: id, Want: wanted[id], Found: found}
		}
	}
	return err
}

func (c *boardCheck) conclude(ctx context.Context) (err error) {
	for _, misfit := range c.replay.Misfits {
		c.note(kindLog, "", "", misfit.Error())
	}
	if err := c.audit.End(ctx, c.replay.Head); err != nil {
		return err
	}
	if c.audit.Unpurged {
		c.unpurged = new(c.replay.Head.Mark)
		c.note(kindLog, "", "", "it was purged, but earlier commits are still stored")
	}
	for _, flaw := range c.audit.Flaws {
		c.note(kindSnapshot, "", string(flaw.Snapshot), flaw.Detail)
	}
	for _, one := range c.projections {
		if len(one.suspects) > 0 {
			if one.parked, err = failure.FindParked(ctx, one.documents, c.replay.Key); err != nil {
				return err
			}
		}
		c.concludeProjection(one)
	}
	return nil
}

func (c *boardCheck) concludeProjection(one *projectionCheck) {
	name := one.projection.Name
	if one.parked != nil {
		c.note(kindParked, name, "", fmt.Sprintf("is parked at event %d: %s", one.parked.GetSeq(), one.parked.GetCause()))
		return
	}
	if failed := one.expected.Failed; failed != nil {
		one.projection.Logger.Error("a projector failed while its documents were verified", failed.LogAttributes()...)
		cause := failure.Cause(failed.Err)
		if c.replay.Redacted {
			cause = failure.CauseWithheld
		}
		c.note(kindParked, name, "", "cannot be projected: "+cause)
		return
	}
	for _, id := range slices.Sorted(maps.Keys(one.suspects)) {
		c.differences = append(c.differences, one.suspects[id].Difference(name))
	}
	if one.highest != nil && sourceSeq(one.highest) > c.replay.At.Seq && one.suspects[scan.ID(one.highest)].ID == "" {
		c.note(kindDocument, name, scan.ID(one.highest), fmt.Sprintf(
			"%s is %s, and the log ends at event %d",
			store.FieldGuard, compare.Show(one.highest.Lookup(store.FieldGuard)), c.replay.At.Seq))
	}
}

// unchanged reports whether the board and the generations are still those that were compared.
func (c *boardCheck) unchanged(ctx context.Context, position uint64) (bool, error) {
	for _, one := range c.projections {
		current, err := one.projection.Checkpoints.Read(ctx)
		if err != nil || current.Live == nil || current.Live.ID != one.live.ID {
			return false, err
		}
		if intact, err := one.documents.Intact(ctx); !intact {
			return false, err
		}
	}
	err := c.replay.RefreshHead(ctx)
	return !c.replay.PurgedAfter(position), err
}

func (c *boardCheck) note(kind boardlogv1.DifferenceKind, projection, id, detail string) {
	c.differences = append(c.differences, compare.NewDifference(kind, c.replay.Key, projection, id, detail))
}
