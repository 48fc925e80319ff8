package board

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// Decide does as many of the remaining tasks as fit in one request. half is for the move that NextMove returns.
// Decide does not change the plan.
func (r *Rewind) Decide(state *State, request Request, half Half) (Step, error) {
	s, err := startStep(state, request, admin)
	if err != nil {
		return Step{}, err
	}
	if move := r.NextMove(); move != nil {
		if err := s.try(func() error { return r.moveBack(s, move, half) }); err != nil {
			s.addConflict(&boardlogv1.RecoveryConflict{Key: r.tasks[0].key}, errStays(state.Blank(move), err))
		}
		s.step.Taken = 1
		return s.finish(), nil
	}
	for _, next := range r.tasks {
		if next.isMove() || s.isFull() {
			break
		}
		done := true
		err := s.try(func() (err error) {
			done, err = r.restore(s, next.key)
			return err
		})
		if s.waitsForNextStep(err) || err == nil && !done {
			break
		}
		if err != nil {
			s.addConflict(&boardlogv1.RecoveryConflict{Key: next.key}, err)
		}
		s.step.Taken++
	}
	return s.finish(), nil
}

// wanted returns the record that belongs at key after the rewind, or nil. state has the redactions that apply.
func (r *Rewind) wanted(state *State, key string) *boardlogv1.Record {
	record := r.target.Get(key)
	if record == nil {
		return nil
	}
	if state.redacts(key, r.target.seq+1) || r.redactedElsewhere(key) {
		record = blank(record)
	}
	if key == api.BoardKey {
		record = proto.CloneOf(record)
		record.GetBoard().WorkspaceId, record.GetBoard().Visibility = state.Board().GetWorkspaceId(), state.Board().GetVisibility()
	}
	return unlessVoid(withPresentUsers(record, r.merged))
}

func (r *Rewind) redactedElsewhere(key string) bool {
	for ; len(r.redacted) > 0 && strings.Contains(key, "/"); key = key[:strings.LastIndexByte(key, '/')] {
		if r.redacted[key] {
			return true
		}
	}
	return false
}

// withPresentUsers returns a record as ReplaceUser would have left it, so that a rewind does not take back a merge.
func withPresentUsers(record *boardlogv1.Record, merged map[string]string) *boardlogv1.Record {
	if len(merged) == 0 {
		return record
	}
	record = proto.CloneOf(record)
	switch value := record.GetValue().(type) {
	case *boardlogv1.Record_Rule:
		value.Rule.AuthorId = cmp.Or(merged[value.Rule.GetAuthorId()], value.Rule.GetAuthorId())
	case *boardlogv1.Record_Item:
		value.Item.AssigneeId = cmp.Or(merged[value.Item.GetAssigneeId()], value.Item.GetAssigneeId())
	case *boardlogv1.Record_Card:
		for _, userID := range slices.Clone(value.Card.GetAssigneeIds()) {
			if intoID := merged[userID]; intoID != "" {
				value.Card.AssigneeIds = withID(withoutID(value.Card.GetAssigneeIds(), userID), intoID)
			}
		}
	}
	return record
}

// restore emits the events of one task. It returns false if the step became full first.
func (r *Rewind) restore(s *stepping, key string) (done bool, _ error) {
	if r.stays[key] {
		return true, nil
	}
	cardID := api.CardIDOf(key)
	if cardID == "" {
		return true, r.restoreAlone(s, key)
	}
	// A card is never on the board together with its note of having moved, so the note goes first, or comes last.
	note := api.MovedCardKey(cardID)
	if r.target.Get(note) == nil {
		if err := r.restoreAlone(s, note); err != nil {
			return false, err
		}
	}
	for i, changes := range r.cardChanges(s.state, key) {
		if i > 0 && s.isFull() {
			return false, nil
		}
		if err := s.emitRewound(changes); err != nil {
			return false, err
		}
	}
	return true, r.restoreAlone(s, note)
}

// restoreAlone restores a record that is not part of a card.
func (r *Rewind) restoreAlone(s *stepping, key string) error {
	current, wanted := s.state.Get(key), r.wanted(s.state, key)
	if proto.Equal(current, wanted) {
		return nil
	}
	if card := s.state.firstIn(key); card != nil && wanted == nil {
		return refusal.New(refusal.NotEmpty, "%s stays, since it holds %s", describe(key), describe(card.GetKey())).WithCurrent(card)
	}
	if rule := wanted.GetRule(); rule != nil && !rule.GetPaused() && !s.mayRun(wanted) {
		wanted = PausedIfRule(wanted)
		paused := refusal.New(refusal.Forbidden, "%s comes back paused, since it would act as someone else; resume it to take it over",
			describe(key)).WithCurrent(wanted)
		s.addConflict(&boardlogv1.RecoveryConflict{Key: key}, s.withTitles(paused, nil))
		if proto.Equal(current, wanted) {
			return nil
		}
	}
	return s.emitRewound([]*boardlogv1.Change{{Key: key, Before: current, After: wanted}})
}

// cardChanges returns the changes that restore a card, grouped into events. A record that comes or goes shares an event
// with those under it. The events that shrink the card are first, so that it stays within its limit.
func (r *Rewind) cardChanges(state *State, key string) [][]*boardlogv1.Change {
	var keys []string
	for _, record := range slices.Concat(state.tree(key), r.target.tree(key)) {
		keys = append(keys, record.GetKey())
	}
	slices.Sort(keys)
	var groups [][]*boardlogv1.Change
	groupOf := map[string]int{}
	for _, key := range slices.Compact(keys) {
		change := &boardlogv1.Change{Key: key, Before: state.Get(key), After: r.wanted(state, key)}
		if proto.Equal(change.GetBefore(), change.GetAfter()) {
			continue
		}
		group, joins := groupOf[holderOf(cmp.Or(change.GetAfter(), change.GetBefore()))]
		if !joins {
			group, groups = len(groups), append(groups, nil)
		}
		groups[group] = append(groups[group], change)
		if change.GetBefore() == nil || change.GetAfter() == nil {
			groupOf[key] = group
		}
	}
	grows := func(changes []*boardlogv1.Change) int {
		return cmp.Compare(recordBytes("", changes[0].GetAfter()), recordBytes("", changes[0].GetBefore()))
	}
	slices.SortStableFunc(groups, func(a, b []*boardlogv1.Change) int { return cmp.Compare(grows(a), grows(b)) })
	return groups
}

// emitRewound emits one event of a rewind. A card or a list that comes or goes gets the usual type of event, so
// that the trash and outside systems see it.
func (s *stepping) emitRewound(changes []*boardlogv1.Change) error {
	first, eventType := changes[0], api.EventRecordRewound
	if comes := first.GetBefore() == nil; comes || first.GetAfter() == nil {
		if what := schema.KindAt(first.GetKey()); what == kindCard {
			eventType = choose(comes, api.EventCardCreated, api.EventCardDeleted)
		} else if what == kindList {
			eventType = choose(comes, api.EventListCreated, api.EventListDeleted)
		}
	}
	if err := s.emit(eventType, api.CardIDOf(first.GetKey()), changes); err != nil {
		return err
	}
	for _, change := range changes {
		if err := s.state.checkReferences(change); err != nil {
			return err
		}
	}
	return nil
}

// moveBack returns a card to the board that it came from, or fetches it from the board that it went to. The card
// moves as it is now, so that undoing the rewind loses no edit.
func (r *Rewind) moveBack(s *stepping, move *boardlogv1.Event, half Half) error {
	other, err := s.otherOf(move, half)
	if err != nil {
		return err
	}
	key := r.tasks[0].key
	from, to, old := other, s.transaction, r.target.Get(key)
	if r.tasks[0].phase == returnCards {
		from, to, old = to, from, changeAt(half.Event, key).GetBefore()
	}
	if from.state.Get(key) == nil && to.state.Get(key) != nil {
		return nil
	}
	if old == nil {
		return importedMove()
	}
	if err := other.requireOpen(); err != nil {
		return err
	}
	if err := s.caller().RequireMayTakeOut(from.state, to.state.Board().GetWorkspaceId()); err != nil {
		return err
	}
	if err := to.requireList(old.GetCard().GetListId()); err != nil {
		return err
	}
	err = from.handOver(to, api.CardIDOf(key), old.GetCard().GetListId(), func(card *boardlogv1.Record) error {
		schema.SetRank(card, rankOf(old))
		if to != other {
			return nil // Its neighbours are about to get their old ranks too.
		}
		return to.placeAgain(card)
	})
	if err == nil {
		s.lastEvent().UndoesSeq, other.lastEvent().UndoesSeq = move.GetSeq(), half.Event.GetSeq()
	}
	return err
}

// errStays words the conflict for a card that cannot be moved back.
func errStays(move *boardlogv1.Event, cause error) error {
	refused, card := refusal.Of(cause), move.GetCard()
	stays := refusal.New(refused.Detail.GetReason(), "card %q (%s) has moved between this board and %q, and cannot go back: %s",
		shorten(card.GetTitle()), card.GetId(), move.GetOtherHalf().GetBoardId(), refused.Message)
	stays.Detail = refused.Detail
	return stays
}
