package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/snapshotaudit"
	"github.com/boardlog/boardlog/projections/store"
)

// boardCheck compares one history with all that is made from it.
//
// Writes go on meanwhile, so a document may be as any commit left it, from its projection's
// position before it was read to the board's head afterwards. The history is replayed to that
// position, and a document that differs there is a suspect. The rest is then replayed one commit
// at a time, and a suspect is cleared by the first commit that gives exactly that document.
type boardCheck struct {
	*Runner
	lives []*generation
	story *replay
	audit *snapshotaudit.Audit
	cases []*projectionCase

	documents   uint64
	differences []*boardlogv1.Difference
	// broken is true if the history could not be read to its end.
	broken bool
}

// projectionCase is what a boardCheck knows of one projection.
type projectionCase struct {
	*projection
	live     *generation
	expected *model
	parked   *boardlogv1.ParkedBoard
	suspects map[string]pair
	// highest is the document with the highest guard.
	highest store.Document
}

// run reports whether its findings stand. They don't if the board was purged meanwhile, or a
// generation replaced.
func (c *boardCheck) run(ctx context.Context) (stands bool, err error) {
	position := uint64(toTheEnd)
	for i, live := range c.lives {
		p := c.projections[i]
		expected, err := c.story.model(ctx, p.projector)
		if err != nil {
			return false, err
		}
		position = min(position, live.Position.Seq)
		c.cases = append(c.cases, &projectionCase{projection: p, live: live, expected: expected, suspects: map[string]pair{}})
	}
	stands, err = c.examine(ctx, position)
	c.broken = isUnreadable(err)
	if !c.broken {
		return stands, err
	}
	c.note(boardlogv1.DifferenceKind_DIFFERENCE_KIND_LOG, "", "", causeOf(err))
	// A purge under the replay also looks like a break.
	c.story.head, err = c.config.Log.Head(ctx, c.story.key)
	return err != nil || !c.story.purgedAfter(position), nil
}

// examine is run, but fails at a break in the history.
func (c *boardCheck) examine(ctx context.Context, position uint64) (stands bool, err error) {
	if c.audit, err = snapshotaudit.Start(ctx, c.config.Log, c.config.Boards, c.story.key); err != nil {
		c.audit = new(snapshotaudit.Audit)
		return false, err
	}
	if err := c.compare(ctx, position); err != nil || c.story.purgedAfter(position) {
		return false, err
	}
	if err := c.conclude(ctx); err != nil || len(c.differences) == 0 {
		return true, err
	}
	return c.unchanged(ctx, position)
}

func (c *boardCheck) compare(ctx context.Context, position uint64) error {
	c.story.each = func(ctx context.Context, commit *eventlog.Commit) error {
		return c.audit.Show(ctx, commit, c.story.state)
	}
	if err := c.story.upTo(ctx, position); err != nil {
		return err
	}
	c.story.models = nil
	for _, one := range c.cases {
		count, err := one.findSuspects(ctx)
		if c.documents += count; err != nil {
			return err
		}
		if len(one.suspects) > 0 {
			c.story.models = append(c.story.models, one.expected)
		}
	}
	c.story.each = func(ctx context.Context, commit *eventlog.Commit) error {
		if err := c.story.project(ctx); err != nil {
			return err
		}
		for _, one := range c.cases {
			if err := one.clearSuspects(ctx); err != nil {
				return err
			}
		}
		return c.audit.Show(ctx, commit, c.story.state)
	}
	return c.story.upTo(ctx, toTheEnd)
}

func (one *projectionCase) findSuspects(ctx context.Context) (count uint64, err error) {
	key := one.expected.key
	if one.live.MayHaveParked {
		if one.parked, err = one.parkedNote(ctx, one.live, key); err != nil {
			return 0, err
		}
	}
	if one.parked != nil || one.expected.failed != nil {
		return 0, nil
	}
	for both, err := range pairs(owned(ctx, one.expected.documents, key), owned(ctx, one.Store.Collection(one.live.Collection), key)) {
		if err != nil {
			return 0, err
		}
		if count++; !sameContent(both.want, both.found) {
			one.suspects[both.id] = both
		}
		if both.found != nil && (one.highest == nil || guardOf(both.found) > guardOf(one.highest)) {
			one.highest = both.found
		}
	}
	return count, nil
}

// guardOf takes a guard that is not a count for the highest, since it shuts out writes just the same.
func guardOf(document store.Document) uint64 {
	if guard, ok := document.Lookup(store.FieldGuard).Int64OK(); ok && guard >= 0 {
		return uint64(guard)
	}
	return toTheEnd
}

// clearSuspects compares the suspects that the model's last batch wrote.
func (one *projectionCase) clearSuspects(ctx context.Context) error {
	if len(one.suspects) == 0 {
		return nil
	}
	ids := slices.DeleteFunc(one.expected.written, func(id string) bool { return one.suspects[id].id == "" })
	if one.expected.written = nil; len(ids) == 0 {
		return nil
	}
	wanted, err := withIDs(ctx, one.expected.documents, ids)
	for _, id := range ids {
		if found := one.suspects[id].found; sameContent(wanted[id], found) {
			delete(one.suspects, id)
		} else {
			one.suspects[id] = pair{id, wanted[id], found}
		}
	}
	return err
}

func (c *boardCheck) conclude(ctx context.Context) (err error) {
	for _, misfit := range c.story.misfits {
		c.note(boardlogv1.DifferenceKind_DIFFERENCE_KIND_LOG, "", "", misfit.Error())
	}
	if err := c.audit.End(ctx, c.story.head); err != nil {
		return err
	}
	if c.audit.Unpurged {
		c.note(boardlogv1.DifferenceKind_DIFFERENCE_KIND_LOG, "", "", "it was purged, but earlier commits are still stored")
	}
	for _, flaw := range c.audit.Flaws {
		c.note(boardlogv1.DifferenceKind_DIFFERENCE_KIND_SNAPSHOT, "", string(flaw.Snapshot), flaw.Detail)
	}
	for _, one := range c.cases {
		if len(one.suspects) > 0 {
			if one.parked, err = one.parkedNote(ctx, one.live, c.story.key); err != nil {
				return err
			}
		}
		c.concludeCase(one)
	}
	return nil
}

func (c *boardCheck) concludeCase(one *projectionCase) {
	const parked = boardlogv1.DifferenceKind_DIFFERENCE_KIND_PARKED
	name := one.spec.Name
	if one.parked != nil {
		c.note(parked, name, "", fmt.Sprintf("is parked at event %d: %s", one.parked.GetSeq(), one.parked.GetCause()))
		return
	}
	if failed := one.expected.failed; failed != nil {
		one.Logger.Error("a projector failed while its documents were verified", failed.attributes()...)
		cause := causeOf(failed.fault)
		if c.story.redacted {
			cause = causeWithheld
		}
		c.note(parked, name, "", "cannot be projected: "+cause)
		return
	}
	for _, id := range slices.Sorted(maps.Keys(one.suspects)) {
		c.differences = append(c.differences, one.suspects[id].difference(name))
	}
	if one.highest != nil && guardOf(one.highest) > c.story.at.Seq && one.suspects[idOf(one.highest)].id == "" {
		c.note(boardlogv1.DifferenceKind_DIFFERENCE_KIND_DOCUMENT, name, idOf(one.highest), fmt.Sprintf(
			"%s is %s, and the log ends at event %d", store.FieldGuard, show(one.highest.Lookup(store.FieldGuard)), c.story.at.Seq))
	}
}

// unchanged reports whether the board and the generations are still those that were compared.
func (c *boardCheck) unchanged(ctx context.Context, position uint64) (bool, error) {
	for _, one := range c.cases {
		current, err := one.load(ctx)
		if err != nil || current.Live == nil || current.Live.ID != one.live.ID {
			return false, err
		}
		if intact, err := one.Store.Collection(one.live.Collection).Intact(ctx); !intact {
			return false, err
		}
	}
	var err error
	c.story.head, err = c.config.Log.Head(ctx, c.story.key)
	return !c.story.purgedAfter(position), err
}

func (c *boardCheck) note(kind boardlogv1.DifferenceKind, projection, id, detail string) {
	c.differences = append(c.differences, newDifference(kind, c.story.key, projection, id, detail))
}
