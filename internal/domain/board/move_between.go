package board

import (
	"cmp"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

func (d *draft) moveCardToBoard(command *boardlogv1.MoveCardToBoard) error {
	if command.GetToBoardId() == d.id {
		return invalid("the card is on that board already; use moveCard")
	}
	to, err := d.otherBoard(command.GetToBoardId())
	if err != nil {
		return err
	}
	if err := cmp.Or(to.require(editor), to.requireOpen(), to.requireList(command.GetListId())); err != nil {
		return err
	}
	return d.handOver(to, command.GetCardId(), command.GetListId(), func(card *boardlogv1.Record) error {
		return to.place(card, amongCards(command))
	})
}

func (d *draft) otherBoard(boardID string) (*draft, error) {
	if d.other == nil || d.other.id != boardID {
		return nil, invalid("a request may move cards to or from one other board")
	}
	return d.other, nil
}

// handOver moves a card into a list of another board, where rank gives it its place.
func (d *draft) handOver(to *draft, cardID, listID string, rank func(card *boardlogv1.Record) error) error {
	key := api.CardKey(cardID)
	if _, err := d.find(key); err != nil {
		return err
	}
	if holder := to.state.Get(key); holder != nil {
		return refusal.New(refusal.IDTaken, "board %q has a card with the id %q already; copy the card and move the copy", to.id, cardID).
			WithCurrent(holder)
	}
	records := (&translation{from: d.state, to: to}).card(cardID)
	records[0].GetCard().ListId = listID
	if err := rank(records[0]); err != nil {
		return err
	}
	note := &boardlogv1.Record{Key: api.MovedCardKey(cardID), Value: &boardlogv1.Record_MovedCard{MovedCard: &boardlogv1.MovedCard{BoardId: to.id}}}
	if err := d.emit(api.EventCardMovedOut, cardID, append(d.state.removing(key), d.state.putting(note)...)); err != nil {
		return err
	}
	if err := to.emit(api.EventCardMovedIn, cardID, append(to.state.putting(records...), to.state.removing(note.GetKey())...)); err != nil {
		return err
	}
	linkHalves(d, to)
	return nil
}

func (d *draft) lastEvent() *boardlogv1.Event { return d.events[len(d.events)-1] }

// linkHalves makes the newest events of two boards name each other.
func linkHalves(a, b *draft) {
	a.lastEvent().OtherHalf = &boardlogv1.EventLink{BoardId: b.id, Seq: b.state.seq}
	b.lastEvent().OtherHalf = &boardlogv1.EventLink{BoardId: a.id, Seq: a.state.seq}
}
