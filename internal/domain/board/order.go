package board

import (
	"iter"
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// Lists yields the board's lists in order, archived ones too.
func (s *State) Lists() iter.Seq[*boardlogv1.Record] { return s.ordered(api.ListKey("")) }

// Fields yields the board's custom fields in order.
func (s *State) Fields() iter.Seq[*boardlogv1.Record] { return s.ordered(api.FieldKey("")) }

// Cards yields a list's cards in order, archived ones too.
func (s *State) Cards(listID string) iter.Seq[*boardlogv1.Record] {
	return s.ordered(api.ListKey(listID))
}

// Checklists yields a card's checklists in order.
func (s *State) Checklists(cardID string) iter.Seq[*boardlogv1.Record] {
	return s.ordered(api.ChecklistKey(cardID, ""))
}

// Items yields a checklist's items in order.
func (s *State) Items(cardID, checklistID string) iter.Seq[*boardlogv1.Record] {
	return s.ordered(api.ItemKey(cardID, checklistID, ""))
}

func (s *State) ordered(scope string) iter.Seq[*boardlogv1.Record] {
	prefix := scope + orderSeparator
	return func(yield func(*boardlogv1.Record) bool) {
		s.order.Ascend(prefix, func(place, key string) bool {
			return strings.HasPrefix(place, prefix) && yield(s.Get(key))
		})
	}
}

// orderSeparator sorts before every byte of a rank, so the index sorts as the ranks do.
const orderSeparator = "\x00"

// placeOf returns a record's scope and rank. A scope identifies the siblings that are ordered together. It is
// the list's key for a card, the key without its id for other ranked records, and "" for unranked records.
func placeOf(key string, record *boardlogv1.Record) (scope, rank string) {
	if card := record.GetCard(); card != nil {
		return api.ListKey(card.GetListId()), card.GetRank()
	}
	if rank, ranked := schema.Rank(record); ranked {
		return strings.TrimSuffix(key, api.IDOf(key)), rank
	}
	return "", ""
}

func orderKey(scope, rank, id string) string {
	return scope + orderSeparator + rank + orderSeparator + id
}

func (s *State) reorder(key string, before, after *boardlogv1.Record) {
	oldScope, oldRank := placeOf(key, before)
	newScope, newRank := placeOf(key, after)
	if oldScope == newScope && oldRank == newRank {
		return
	}
	if oldScope != "" {
		s.order.Delete(orderKey(oldScope, oldRank, api.IDOf(key)))
	}
	if newScope != "" {
		s.order.Set(orderKey(newScope, newRank, api.IDOf(key)), key)
	}
}
