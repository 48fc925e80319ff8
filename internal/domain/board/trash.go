package board

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// Removals holds the newest event that took a card or a list off a board, by the record's key. The state keeps
// nothing of a deleted record, so a restore reads it from that event.
type Removals map[string]*boardlogv1.Event

// RemovalTypes are the types of event that take a card or a list off a board.
var RemovalTypes = []string{api.EventCardDeleted, api.EventCardMovedOut, api.EventListDeleted}

// RemovedBy returns the cards and lists that an event takes off its board, as they were.
func RemovedBy(event *boardlogv1.Event) (removed []*boardlogv1.Record) {
	for _, change := range event.GetChanges() {
		if before := change.GetBefore(); change.GetAfter() == nil && (before.GetCard() != nil || before.GetList() != nil) {
			removed = append(removed, before)
		}
	}
	return removed
}

// With returns the Removals after the board's next events. It leaves r unchanged.
func (r Removals) With(events []*boardlogv1.Event) Removals {
	later := Removals{}
	maps.Copy(later, r)
	for _, event := range events {
		for _, record := range RemovedBy(event) {
			later[record.GetKey()] = event
		}
	}
	return later
}

// RestoredKeys returns the keys of the cards and lists that commands would bring back.
func RestoredKeys(commands []*boardlogv1.Command) (keys []string) {
	for _, command := range commands {
		if restore := command.GetRestoreCard(); restore != nil {
			keys = append(keys, api.CardKey(restore.GetCardId()))
		}
		if restore := command.GetRestoreList(); restore != nil {
			keys = append(keys, api.ListKey(restore.GetListId()))
		}
	}
	return keys
}

// TrashItem describes the record at key for the trash, given the newest event that removed it. It returns nil if the
// record is on the board again, or has moved to another.
func (s *State) TrashItem(key string, removal *boardlogv1.Event) *boardlogv1.TrashItem {
	if s.Get(key) != nil || removal.GetType() == api.EventCardMovedOut {
		return nil
	}
	removal = s.Blank(removal)
	records := removedTree(removal, key)
	return &boardlogv1.TrashItem{
		Record: records[0], ListName: removal.GetCard().GetListName(), RecordsUnder: uint32(len(records) - 1),
		Seq: removal.GetSeq(), Time: removal.GetTime(), ActorId: removal.GetActorId(), RequestId: removal.GetRequestId(),
		RuleId: removal.GetCause().GetRuleId(),
	}
}

// removedTree returns a copy of the record that an event removed at key, and then the records that it removed under it.
func removedTree(removal *boardlogv1.Event, key string) []*boardlogv1.Record {
	records := []*boardlogv1.Record{proto.CloneOf(changeAt(removal, key).GetBefore())}
	for _, change := range removal.GetChanges() {
		if record := unlessVoid(change.GetBefore()); record != nil && strings.HasPrefix(change.GetKey(), key+"/") {
			records = append(records, record)
		}
	}
	return records
}

// deletionOf returns the event that last deleted the record at key, without redacted text.
func (tx *transaction) deletionOf(key string) (*boardlogv1.Event, error) {
	if current := tx.state.Get(key); current != nil {
		return nil, refusal.New(refusal.IDTaken, "%s is on the board, and not in the trash", describe(key)).WithCurrent(current)
	}
	if err := tx.checkNotMoved(api.CardIDOf(key)); err != nil {
		return nil, err
	}
	removal := tx.request.Removals[key]
	for _, event := range slices.Backward(tx.events) {
		if changeAt(event, key) != nil {
			removal = event
			break
		}
	}
	if removal == nil || removal.GetType() == api.EventCardMovedOut {
		return nil, refusal.New(refusal.NotFound, "%s is not in this board's trash", describe(key))
	}
	return tx.state.Blank(removal), nil
}

func (tx *transaction) restoreList(command *boardlogv1.RestoreList) error {
	key := api.ListKey(command.GetListId())
	deletion, err := tx.deletionOf(key)
	if err != nil {
		return err
	}
	records := removedTree(deletion, key)
	if err := tx.placeAgain(records[0]); err != nil {
		return err
	}
	return tx.emitEvent(&boardlogv1.Event{
		Type: api.EventListCreated, Changes: tx.state.putting(records...), UndoesSeq: deletion.GetSeq(),
	}, "")
}

func (tx *transaction) restoreCard(command *boardlogv1.RestoreCard) error {
	key := api.CardKey(command.GetCardId())
	deletion, err := tx.deletionOf(key)
	if err != nil {
		return err
	}
	records := removedTree(deletion, key)
	if err := tx.placeRestored(records[0], command.GetListId()); err != nil {
		return err
	}
	return tx.emitEvent(&boardlogv1.Event{
		Type: api.EventCardCreated, Changes: tx.state.putting(records...), UndoesSeq: deletion.GetSeq(),
	}, command.GetCardId())
}

// placeRestored puts a card at the end of a list or, if listID is empty, in its old place. It restores the card's
// old list if that has been deleted.
func (tx *transaction) placeRestored(card *boardlogv1.Record, listID string) error {
	if listID != "" {
		card.GetCard().ListId = listID
		if err := tx.requireList(listID); err != nil {
			return err
		}
		return tx.place(card, placement{})
	}
	if listID = card.GetCard().GetListId(); tx.state.list(listID) == nil {
		if err := tx.restoreList(&boardlogv1.RestoreList{ListId: listID}); err != nil {
			return err
		}
	}
	return tx.placeAgain(card)
}
