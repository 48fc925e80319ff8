package reports

import (
	"encoding/binary"
	"iter"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// traits is a set of facts about a card. The values are stored.
type traits uint8

const (
	onBoard traits = 1 << iota
	archived
	complete
	// inList is never set in a place. In the set of traits that a step changed, it means that the list
	// changed.
	inList
)

// place is the state of a card at one time, as far as flow reports need it. A card that is not on the board has the
// zero place.
type place struct {
	listID string
	traits traits
}

func placeOf(card *boardlogv1.Card) place {
	if card == nil {
		return place{}
	}
	return place{card.GetListId(), onBoard | traitIf(card.GetArchived(), archived) | traitIf(card.GetDone(), complete)}
}

func traitIf(holds bool, trait traits) traits {
	if holds {
		return trait
	}
	return 0
}

func (p place) is(trait traits) bool { return p.traits&trait != 0 }

// shownIn returns the list that shows the card, or "".
func (p place) shownIn() string {
	if p.is(archived) {
		return ""
	}
	return p.listID
}

// differences returns the traits in which two places differ. If the card joins or leaves the board, all
// differ.
func (p place) differences(other place) traits {
	if p.is(onBoard) != other.is(onBoard) {
		return onBoard | archived | complete | inList
	}
	return p.traits ^ other.traits | traitIf(p.listID != other.listID, inList)
}

// taking returns a copy of the place, with the given traits copied from another.
func (p place) taking(some traits, from place) place {
	if some&inList != 0 {
		p.listID = from.listID
	}
	p.traits = p.traits&^some | from.traits&some
	return p
}

// step is a card's arrival at another place or, without a card, a list being archived or restored.
type step struct {
	cardID string
	place
	seq, undoes uint64
	unixMicro   int64
	day         day
}

// stepsOf reads an event's changes and ignores its type. So it also handles copies, imports, undos and types
// that this build does not know.
func stepsOf(event *boardlogv1.Event) iter.Seq[step] {
	return func(yield func(step) bool) {
		for _, change := range event.GetChanges() {
			var next step
			before, after := change.GetBefore(), change.GetAfter()
			if to := placeOf(after.GetCard()); to != placeOf(before.GetCard()) {
				next = step{cardID: api.IDOf(change.GetKey()), place: to}
			} else if hidden := after.GetList().GetArchived(); hidden != before.GetList().GetArchived() {
				next = step{place: place{api.IDOf(change.GetKey()), traitIf(hidden, archived)}}
			} else {
				continue
			}
			next.seq, next.undoes = event.GetSeq(), event.GetUndoesSeq()
			next.unixMicro, next.day = event.GetTime().AsTime().UnixMicro(), dayOfEvent(event)
			if !yield(next) {
				return
			}
		}
	}
}

// appendTo stores a step as seven signed varints, given the numbers of its card and its list.
func (s step) appendTo(steps []byte, card, list int) []byte {
	for _, field := range [...]int64{
		int64(card), int64(list), int64(s.traits), int64(s.seq), int64(s.undoes), s.unixMicro, int64(s.day),
	} {
		steps = binary.AppendVarint(steps, field)
	}
	return steps
}

func (p *Page) eachStep(visit func(step)) error {
	cards, lists := p.Card.values(), p.List.values()
	for rest := p.Steps; len(rest) > 0; {
		var fields [7]int64
		for i := range fields {
			field, size := binary.Varint(rest)
			if size <= 0 {
				return errDamaged()
			}
			fields[i], rest = field, rest[size:]
		}
		card, list := uint64(fields[0]), uint64(fields[1])
		if card >= uint64(len(cards)) || list >= uint64(len(lists)) {
			return errDamaged()
		}
		at := place{lists[list], traits(fields[2])}
		visit(step{cards[card], at, uint64(fields[3]), uint64(fields[4]), fields[5], day(fields[6])})
	}
	return nil
}
