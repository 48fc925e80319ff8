package board

import (
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/appdata"
)

// totals holds running figures for the whole board, so that no command has to scan it.
type totals struct {
	bytes, cards, fields, members, admins, rules, namespaces int
	// lastRedaction is the sequence number of the newest redaction, or zero.
	lastRedaction uint64
}

// Bytes returns the total size of all records, as counted for limits.BoardBytes.
func (s *State) Bytes() int { return s.totals.bytes }

// CardCount returns the number of cards, archived ones too.
func (s *State) CardCount() int { return s.totals.cards }

// OpenCards returns the number of unarchived cards in a list.
func (s *State) OpenCards(listID string) int { return s.tally(api.ListKey(listID)) }

func (s *State) tally(name string) int {
	total, _ := s.tallies.Get(name)
	return total
}

// recordBytes returns a record's size as counted for the limits. It is at least the size of the change
// that removes the record, so a card that is within its limit can always be deleted in one request.
func recordBytes(key string, record *boardlogv1.Record) int {
	const framing = 16
	if record == nil {
		return 0
	}
	return proto.Size(record) + len(key) + framing + appdata.Overhead(record.GetData().GetValue())
}

func (s *State) retally(key string, before, after *boardlogv1.Record) {
	growth := recordBytes(key, after) - recordBytes(key, before)
	s.totals.bytes += growth
	s.totals.lastRedaction = max(s.totals.lastRedaction, after.GetRedaction().GetSeq())
	if cardID := api.CardIDOf(key); cardID != "" {
		s.add(api.CardKey(cardID), growth)
	}
	if from, to := openIn(before), openIn(after); from != to {
		s.add(from, -1)
		s.add(to, +1)
	}
	s.totals.count(before, -1)
	s.totals.count(after, +1)
}

// openIn returns the key of the list whose work-in-progress limit a record counts toward, or "".
func openIn(record *boardlogv1.Record) string {
	if card := record.GetCard(); card != nil && !card.GetArchived() {
		return api.ListKey(card.GetListId())
	}
	return ""
}

func (t *totals) count(record *boardlogv1.Record, step int) {
	switch value := record.GetValue().(type) {
	case *boardlogv1.Record_Card:
		t.cards += step
	case *boardlogv1.Record_Field:
		t.fields += step
	case *boardlogv1.Record_Rule:
		t.rules += step
	case *boardlogv1.Record_Namespace:
		t.namespaces += step
	case *boardlogv1.Record_Member:
		t.members += step
		if value.Member.GetRole() == admin {
			t.admins += step
		}
	}
}

func (s *State) add(name string, amount int) {
	if name == "" || amount == 0 {
		return
	}
	if total := s.tally(name) + amount; total == 0 {
		s.tallies.Delete(name)
	} else {
		s.tallies.Set(name, total)
	}
}

// RedactedThrough returns the sequence number of the newest event that Blank may change, or zero.
func (s *State) RedactedThrough() uint64 { return s.totals.lastRedaction }
