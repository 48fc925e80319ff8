package board

import (
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// The names of the board-wide tallies. A card's bytes are tallied under the card's key, and a
// list's unarchived cards under the list's key.
const (
	tallyBytes   = "#bytes"
	tallyCards   = "#cards"
	tallyFields  = "#fields"
	tallyMembers = "#members"
)

// Bytes returns the size of all records, as limits count it.
func (s *State) Bytes() int { return s.tally(tallyBytes) }

// CardCount returns the number of cards, archived ones too.
func (s *State) CardCount() int { return s.tally(tallyCards) }

// OpenCards returns the number of unarchived cards in a list.
func (s *State) OpenCards(listID string) int { return s.tally(api.ListKey(listID)) }

func (s *State) tally(name string) int {
	total, _ := s.tallies.Get(name)
	return total
}

// recordBytes is at least what the record takes in the event that removes it, so that
// whatever fits in a card can be deleted in one request.
func recordBytes(key string, record *boardlogv1.Record) int {
	const framing = 16
	if record == nil {
		return 0
	}
	return proto.Size(record) + len(key) + framing
}

func (s *State) retally(key string, before, after *boardlogv1.Record) {
	growth := recordBytes(key, after) - recordBytes(key, before)
	s.add(tallyBytes, growth)
	if cardID := api.CardIDOf(key); cardID != "" {
		s.add(api.CardKey(cardID), growth)
	}
	s.count(before, -1)
	s.count(after, +1)
}

func (s *State) count(record *boardlogv1.Record, step int) {
	switch value := record.GetValue().(type) {
	case *boardlogv1.Record_Card:
		s.add(tallyCards, step)
		if !value.Card.GetArchived() {
			s.add(api.ListKey(value.Card.GetListId()), step)
		}
	case *boardlogv1.Record_Field:
		s.add(tallyFields, step)
	case *boardlogv1.Record_Member:
		s.add(tallyMembers, step)
	}
}

func (s *State) add(name string, amount int) {
	if amount == 0 {
		return
	}
	if total := s.tally(name) + amount; total == 0 {
		s.tallies.Delete(name)
	} else {
		s.tallies.Set(name, total)
	}
}
