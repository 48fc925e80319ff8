package board

import (
	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

func (tx *transaction) moveCardToBoard(command *boardlogv1.MoveCardToBoard) error {
	if command.GetToBoardId() == tx.id {
		return invalid("the card is on that board already; use moveCard")
	}
	to, err := tx.otherBoard(command.GetToBoardId())
	if err != nil {
		return err
	}
	if err := to.require(editor); err != nil {
		return err
	}
	if err := tx.caller().RequireMayTakeOut(tx.state, to.state.Board().GetWorkspaceId()); err != nil {
		return err
	}
	if err := to.requireOpen(); err != nil {
		return err
	}
	if err := to.requireList(command.GetListId()); err != nil {
		return err
	}
	return tx.handOver(to, command.GetCardId(), command.GetListId(), func(card *boardlogv1.Record) error {
		return to.place(card, amongCards(command))
	})
}

func (tx *transaction) otherBoard(boardID string) (*transaction, error) {
	if tx.other == nil || tx.other.id != boardID {
		return nil, invalid("a request may move cards to or from one other board")
	}
	return tx.other, nil
}

// handOver moves a card into a list of another board. It calls rank to set the card's rank in that list.
func (tx *transaction) handOver(to *transaction, cardID, listID string, rank func(card *boardlogv1.Record) error) error {
	key := api.CardKey(cardID)
	if _, err := tx.find(key); err != nil {
		return err
	}
	if holder := to.state.Get(key); holder != nil {
		return refusal.New(refusal.IDTaken, "board %q has a card with the id %q already; copy the card and move the copy", to.id, cardID).
			WithCurrent(holder)
	}
	if err := to.admitData(tx.state, cardID); err != nil {
		return err
	}
	records := (&translation{from: tx.state, to: to}).card(cardID)
	records[0].GetCard().ListId = listID
	if err := rank(records[0]); err != nil {
		return err
	}
	note := &boardlogv1.Record{
		Key:   api.MovedCardKey(cardID),
		Value: &boardlogv1.Record_MovedCard{MovedCard: &boardlogv1.MovedCard{BoardId: to.id}},
	}
	return tx.transfer(to, cardID, records, tx.state.putting(note))
}

// transfer emits both events of a move between boards. records are what the other board gets, and more are the
// changes to this one besides the card's removal.
func (tx *transaction) transfer(to *transaction, cardID string, records []*boardlogv1.Record, more []*boardlogv1.Change) error {
	if err := tx.emit(api.EventCardMovedOut, cardID, append(tx.state.removing(api.CardKey(cardID)), more...)); err != nil {
		return err
	}
	arriving := append(to.state.putting(records...), to.state.removing(api.MovedCardKey(cardID))...)
	if err := to.emit(api.EventCardMovedIn, cardID, arriving); err != nil {
		return err
	}
	linkHalves(tx, to)
	return nil
}

func (tx *transaction) lastEvent() *boardlogv1.Event { return tx.events[len(tx.events)-1] }

// linkHalves links the two events of a move between boards. They are the newest events of a and b.
func linkHalves(a, b *transaction) {
	a.lastEvent().OtherHalf = &boardlogv1.EventLink{BoardId: b.id, Seq: b.state.seq}
	b.lastEvent().OtherHalf = &boardlogv1.EventLink{BoardId: a.id, Seq: a.state.seq}
}
