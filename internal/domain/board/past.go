package board

import (
	"maps"
	"slices"
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// Past holds the facts from a board's history that redact commands need and that the state doesn't have.
type Past struct {
	// unseen holds the keys to redact that are not in the state, or in any event added so far.
	unseen map[string]bool
	// cards holds the cards in which a checklist or an item is to be redacted.
	cards map[string]bool
	// moves holds the old and the new key for each move of an item between checklists of those cards.
	moves [][2]string
}

// PastFor returns the initial Past for commands. Pass the board's events to Add until Complete is true.
func PastFor(state *State, commands []*boardlogv1.Command) Past {
	past := Past{unseen: map[string]bool{}, cards: map[string]bool{}}
	for _, command := range commands {
		key := command.GetRedact().GetKey()
		if !isRedactable(key) {
			continue
		}
		if state.Get(key) == nil {
			past.unseen[key] = true
		}
		if cardID := api.CardIDOf(key); cardID != "" && strings.HasPrefix(key, api.ChecklistKey(cardID, "")) {
			past.cards[cardID] = true
		}
	}
	return past
}

// Complete reports whether the Past needs no more events.
func (p *Past) Complete() bool { return len(p.unseen) == 0 && len(p.cards) == 0 }

// Add updates the Past with some of the board's events.
func (p *Past) Add(events []*boardlogv1.Event) {
	for _, event := range events {
		changes := event.GetChanges()
		for _, change := range changes {
			delete(p.unseen, change.GetKey())
		}
		if event.GetType() == api.EventItemMoved && len(changes) > 1 && p.cards[api.CardIDOf(changes[0].GetKey())] {
			for _, change := range changes[1:] {
				if schema.KindAt(change.GetKey()) == kindItem {
					p.moves = append(p.moves, [2]string{changes[0].GetKey(), change.GetKey()})
				}
			}
		}
	}
}

func (p *Past) with(events []*boardlogv1.Event) *Past {
	later := &Past{unseen: maps.Clone(p.unseen), cards: p.cards, moves: slices.Clip(p.moves)}
	later.Add(events)
	return later
}

// otherKeys returns the keys that the items at or under key have had in other checklists.
func (p *Past) otherKeys(key string) []string {
	within := func(other string) bool { return other == key || strings.HasPrefix(other, key+"/") }
	found := map[string]bool{}
	for grew := true; grew; {
		grew = false
		for _, move := range p.moves {
			for i, from := range move {
				if to := move[1-i]; (found[from] || within(from)) && !found[to] && !within(to) {
					found[to], grew = true, true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}
