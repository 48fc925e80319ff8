package board

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/appdata"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// reverse emits the event that undoes one event. It skips changes that have already been undone.
func (u *undoing) reverse(event *boardlogv1.Event) error {
	cardID := event.GetCard().GetId()
	withCard := addsOrRemovesCard(event)
	for _, change := range event.GetChanges() {
		if err := u.permitInverse(event, change, withCard); err != nil {
			return err
		}
	}
	if cardID != "" && event.GetOtherHalf() == nil {
		if err := u.checkNotMoved(cardID); err != nil {
			return err
		}
	}
	reversible, err := u.withoutModerated(event)
	if err != nil {
		return err
	}
	var changes []*boardlogv1.Change
	for _, change := range reversible {
		if !u.rewinding && schema.KindAt(change.GetKey()) == kindRuleFailure {
			continue // The rule may have failed again since, which is no conflict.
		}
		restored, err := u.restored(event, change)
		if err != nil {
			return err
		}
		if current := u.state.Get(change.GetKey()); !proto.Equal(current, restored) {
			changes = append(changes, &boardlogv1.Change{Key: change.GetKey(), Before: current, After: restored})
		}
	}
	changes = u.settleRules(changes)
	if err := u.checkRestoredData(changes, withCard); err != nil {
		return err
	}
	if err := u.checkWhole(event, changes); err != nil {
		return err
	}
	if err := u.kept.check(event.GetSeq(), changes); err != nil {
		return err
	}
	if err := u.settleRanks(changes); err != nil {
		return err
	}
	return u.emitEvent(&boardlogv1.Event{
		Type: schema.UndoneBy(event.GetType()), Changes: changes, Housekeeping: event.GetHousekeeping(), UndoesSeq: event.GetSeq(),
	}, cardID)
}

// restored returns the record that a change's key should hold after the change is undone.
func (u *undoing) restored(event *boardlogv1.Event, change *boardlogv1.Change) (*boardlogv1.Record, error) {
	key := change.GetKey()
	entry := u.state.Entry(key)
	before, after, current := unlessVoid(change.GetBefore()), unlessVoid(change.GetAfter()), entry.Record
	// If only housekeeping has changed the rank since the event, the record has not moved, so that is no conflict.
	untouched := entry.UnixMicro == event.GetTime().AsTime().UnixMicro() ||
		u.kept != nil && !u.kept.after(event.GetSeq(), key, placePart)
	if untouched && after != nil && !samePlace(before, after) && scopeOf(current) == scopeOf(after) {
		after = proto.CloneOf(after)
		schema.SetRank(after, rankOf(current))
	}
	clashes := &update{current: current}
	switch {
	case proto.Equal(current, after) || proto.Equal(current, before):
		return before, nil
	case proto.Equal(before, after):
		return current, nil // Only text changed, and it has been redacted.
	case before == nil || after == nil || current == nil || isOneValue(schema.KindOf(current)):
		clashes.clash("", summary(after), summary(current), summary(before))
		return nil, clashes.err(key)
	case current.GetData() != nil:
		return u.revertData(current, before, after)
	}
	restored := clashes.revert(before, after)
	return restored, clashes.err(key)
}

// isOneValue reports whether undo treats a kind of record as a whole, and not field by field. A rule is one value
// because a mix of two people's edits would be a rule that neither of them wrote.
func isOneValue(kind schema.Kind) bool {
	return kind == "" || kind == kindFieldValue || kind == kindRule || kind == kindRuleFailure || kind == kindNamespace
}

// summary returns the text that represents a whole record in a conflict. It is "" unless the
// record is a single value: a description, a field value or data.
func summary(record *boardlogv1.Record) string {
	return cmp.Or(record.GetDescription().GetText(), formatFieldValue(record.GetFieldValue()), appdata.Text(record.GetData().GetValue()))
}

// checkWhole refuses the changes that undo an event if they would leave the board inconsistent, or
// remove something that was added after the event.
func (u *undoing) checkWhole(event *boardlogv1.Event, changes []*boardlogv1.Change) error {
	trial := u.state.Apply(&boardlogv1.Event{Changes: changes})
	for _, change := range changes {
		key := change.GetKey()
		if change.GetAfter() != nil {
			if holder := holderOf(change.GetAfter()); holder != "" && trial.Get(holder) == nil {
				return errHolderGone(key, holder)
			}
			if cardID := api.CardIDOf(key); cardID != "" && trial.Get(api.MovedCardKey(cardID)) != nil {
				return u.checkNotMoved(cardID)
			}
		} else if added := trial.firstIn(key); added != nil && schema.KindAt(key) == kindList {
			return errListNotEmpty(key, added)
		} else if added != nil {
			refused := refusal.New(refusal.Conflict, "%s has gained %s since; delete that first", describe(key), describe(added.GetKey()))
			refused.Detail.Conflicts = []*boardlogv1.Conflict{{Key: added.GetKey(), Current: summary(added)}}
			return refused.WithCurrent(added)
		}
	}
	// Moving an item to another checklist is two changes. Undoing only one would lose or duplicate the item.
	if event.GetType() == api.EventItemMoved && len(changes) > 0 && len(changes) < len(event.GetChanges()) {
		return refusal.New(refusal.Conflict, "the item has been moved or deleted since")
	}
	return nil
}

func (u *undoing) requireHolder(record *boardlogv1.Record) error {
	if holder := holderOf(record); u.state.Get(holder) == nil {
		return errHolderGone(record.GetKey(), holder)
	}
	return nil
}

func errHolderGone(key, holder string) error {
	return refusal.New(
		refusal.NotUndoable,
		"%s cannot go back, since %s has been deleted; undo that first",
		describe(key),
		describe(holder),
	)
}

// settleRanks gives a new rank to each restored record whose old rank now belongs to a sibling.
func (u *undoing) settleRanks(changes []*boardlogv1.Change) error {
	if u.rewinding {
		return nil
	}
	for _, change := range changes {
		if change.GetAfter() != nil && !samePlace(change.GetBefore(), change.GetAfter()) {
			change.After = proto.CloneOf(change.GetAfter())
			if err := u.placeAgain(change.GetAfter()); err != nil {
				return err
			}
		}
	}
	// placeAgain may have changed the ranks of these records to make room, so read each Before again.
	for _, change := range changes {
		change.Before = u.state.Get(change.GetKey())
	}
	return nil
}
