package board

import (
	"regexp"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

var eventTypeName = regexp.MustCompile(`^[a-z][a-z0-9_.]{0,63}$`)

// CheckHistory validates a board's whole history and returns the final state. It checks that:
//
//   - events are numbered from 1 without gaps, and time never goes backward;
//   - each change starts from the record that earlier events left;
//   - each record is well formed, its key matches its kind, and the record that contains it exists;
//   - the board stays within the limits, and ends with an admin.
//
// It accepts event types, record kinds and fields that this build doesn't know.
func CheckHistory(events []*boardlogv1.Event) (*State, error) {
	checker := NewHistoryChecker()
	for _, event := range events {
		if err := checker.Add(event); err != nil {
			return nil, err
		}
	}
	return checker.Finish()
}

func (s *State) checkAndApply(event *boardlogv1.Event) error {
	if err := s.checkEnvelope(event); err != nil {
		return err
	}
	if err := checkContext(event.GetCard()); err != nil {
		return err
	}
	if err := checkValues(event.GetCause()); err != nil {
		return err
	}
	seen := make(map[string]bool, len(event.GetChanges()))
	for _, change := range event.GetChanges() {
		if seen[change.GetKey()] {
			return invalid("it changes %q twice", change.GetKey())
		}
		seen[change.GetKey()] = true
		if err := s.checkChange(event, change); err != nil {
			return err
		}
	}
	before := s.totals
	s.apply(event)
	if s.Board() == nil {
		return invalid("it leaves no board record; a history starts by creating the board")
	}
	for _, change := range event.GetChanges() {
		if err := s.checkReferences(change); err != nil {
			return err
		}
	}
	return s.checkEvent(event, before)
}

func (s *State) checkEnvelope(event *boardlogv1.Event) error {
	const day = 24 * 60 * 60
	switch {
	case event.GetSeq() != s.seq+1:
		return invalid("its seq is %d; events count from 1 with no gaps", event.GetSeq())
	case !eventTypeName.MatchString(event.GetType()) || event.GetType() == api.EventBoardPurged:
		return invalid("%.80q is not a type of event that a history can hold", event.GetType())
	case !event.GetTime().IsValid():
		return invalid("its time is missing, or outside the years 1 to 9999")
	case event.GetTime().AsTime().Before(s.time):
		return invalid("its time is before that of the event before it")
	case event.GetUtcOffsetSeconds() <= -day || event.GetUtcOffsetSeconds() >= day:
		return invalid("its UTC offset is a day or more")
	case event.GetUndoesSeq() >= event.GetSeq():
		return invalid("it undoes event %d, which is not an earlier one", event.GetUndoesSeq())
	}
	if err := checkOptionalIDs(event.GetActorId(), event.GetRequestId(), event.GetOtherHalf().GetBoardId()); err != nil {
		return err
	}
	return limits.RequestEventBytes.Check(proto.Size(event))
}

func checkContext(card *boardlogv1.CardContext) error {
	if err := checkValues(card); err != nil {
		return err
	}
	return checkCardSets(card.GetLabelIds(), card.GetAssigneeIds())
}

func (s *State) checkChange(event *boardlogv1.Event, change *boardlogv1.Change) error {
	key, after := change.GetKey(), change.GetAfter()
	if !isKey(key) {
		return invalid("%.80q is not a key", key)
	}
	current := s.Get(key)
	what := schema.KindAt(key)
	scope, rank := placeOf(key, after)
	switch {
	case !s.precedes(event, change):
		return invalid("its record before the change to %q is not what earlier events left there", key)
	case after == nil && (current == nil || what == kindRedaction):
		return invalid("it removes %q, which is not there or cannot be removed", key)
	case after == nil:
		return nil
	case after.GetKey() != key || schema.KindOf(after) != what || what == kindWorkspace:
		return invalid("the record put at %q does not belong at that key", key)
	case scope != "" && (!isRank(rank) || len(rank) > maxRankBytes):
		return invalid("%.80q, the rank of %s, is malformed", rank, describe(key))
	case what == kindRedaction && after.GetRedaction().GetSeq() != event.GetSeq():
		return invalid("the redaction at %q names another event than its own", key)
	}
	return nil
}

// checkReferences refuses a change that leaves a record without its container, such as a card
// without its list. Call it after the change has been applied.
func (s *State) checkReferences(change *boardlogv1.Change) error {
	key := change.GetKey()
	if change.GetAfter() == nil {
		if orphan := s.firstIn(key); orphan != nil {
			return invalid("%s is removed while it still holds %s", describe(key), describe(orphan.GetKey()))
		}
		return nil
	}
	if holder := holderOf(change.GetAfter()); holder != "" && s.Get(holder) == nil {
		return invalid("%s lies in %s, which does not exist", describe(key), describe(holder))
	}
	cardID := api.CardIDOf(key)
	if change.GetAfter().GetMovedCard() != nil {
		cardID = api.IDOf(key)
	}
	if s.card(cardID) != nil && s.Get(api.MovedCardKey(cardID)) != nil {
		return invalid("card %q is both on the board and moved away", cardID)
	}
	return nil
}

// holderOf returns the key of the record's container, such as a card's list or a comment's card.
// It returns "" if the record has no container.
func holderOf(record *boardlogv1.Record) string {
	if card := record.GetCard(); card != nil {
		return api.ListKey(card.GetListId())
	}
	parent := parentOf(record.GetKey())
	for parent != "" && schema.KindAt(parent) == "" {
		parent = parentOf(parent)
	}
	return parent
}

// firstIn returns the first record that the record at key contains, such as a card in a list, or nil.
func (s *State) firstIn(key string) *boardlogv1.Record {
	for card := range s.ordered(key) {
		return card
	}
	if api.CardIDOf(key) != "" && schema.KindAt(key) != "" {
		for child := range s.Under(key) {
			return child
		}
	}
	return nil
}
