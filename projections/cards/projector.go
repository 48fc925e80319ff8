// Package cards projects one document per card, with everything needed to display the card and to search for it.
//
// A document is rendered whole from the board's state, so it depends only on the log. It is rendered again whenever
// the card changes, or when something that it copies from the board changes, such as a label's name. A card that is
// deleted or moved to another board leaves a tombstone.
package cards

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/store"
)

// Projector keeps the "cards" collection.
type Projector struct{}

// Spec implements projections.Projector.
func (Projector) Spec() projections.Spec {
	return projections.Spec{Name: documents.Cards, Version: 2, FromState: true, Indexes: []store.Index{
		documents.CardsByStatus, documents.CardsByList, documents.CardsByLabel, documents.CardsByAssignee,
		documents.CardsByField, documents.CardsByTerm, documents.CardsByDue, documents.CardsByShortLink,
		documents.CardsOfUser, documents.CardsOfUserByDue, documents.CardsOfParticipant, documents.CardsOfParticipantByDue,
		documents.CardsByData,
	}}
}

// Project implements projections.Projector.
func (Projector) Project(_ context.Context, batch projections.Batch) iter.Seq2[store.Write, error] {
	return func(yield func(store.Write, error) bool) {
		if batch.BoardID == "" {
			return
		}
		for _, cardID := range staleCards(batch) {
			write := store.Write{ID: documents.CardID(batch.BoardID, cardID)}
			if batch.State.Get(api.CardKey(cardID)).GetCard() != nil {
				write.Document = render(batch.State, batch.BoardID, cardID)
			}
			if !yield(write, nil) {
				return
			}
		}
	}
}

// changed lists the records that a batch changed and that card documents show.
type changed struct {
	board                        bool
	cards, lists, labels, fields map[string]bool
}

// staleCards returns the ids of the cards whose documents a batch makes out of date. When a list or a label has
// changed, it looks for the affected cards in a state that may be newer than the batch. That is safe: a card that
// has since left the list or lost the label has its own event, which updates its document.
func staleCards(batch projections.Batch) []string {
	c := changed{cards: map[string]bool{}, lists: map[string]bool{}, labels: map[string]bool{}, fields: map[string]bool{}}
	c.board = len(batch.Events) == 0
	for _, event := range batch.Events {
		for _, change := range event.GetChanges() {
			c.note(change)
		}
	}
	for listID := range c.lists {
		for record := range batch.State.Cards(listID) {
			c.cards[api.IDOf(record.GetKey())] = true
		}
	}
	if c.board || len(c.labels) > 0 || len(c.fields) > 0 {
		for record := range batch.State.WithPrefix(api.CardKey("")) {
			if c.outdates(record) {
				c.cards[api.CardIDOf(record.GetKey())] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(c.cards))
}

// container holds the fields of a board or a list that are copied into card documents.
type container interface {
	GetName() string
	GetArchived() bool
}

func (c *changed) note(change *boardlogv1.Change) {
	key, redacted := strings.CutPrefix(change.GetKey(), api.RedactionKey(""))
	before, after := change.GetBefore(), change.GetAfter()
	// A new board or list has no cards yet. But cards may still refer to a label or a field that is being
	// restored.
	outdated := func(old, now container) bool {
		return redacted || before != nil && (old.GetName() != now.GetName() || old.GetArchived() != now.GetArchived())
	}
	switch id := api.IDOf(key); {
	case api.CardIDOf(key) != "":
		c.cards[api.CardIDOf(key)] = true
	case key == api.BoardKey && outdated(before.GetBoard(), after.GetBoard()):
		c.board = true
	case key == api.ListKey(id) && outdated(before.GetList(), after.GetList()):
		c.lists[id] = true
	case key == api.LabelKey(id):
		c.labels[id] = true
	case key == api.FieldKey(id):
		c.fields[id] = true
	}
}

// outdates reports whether a record under a card refers to something that changed.
func (c *changed) outdates(record *boardlogv1.Record) bool {
	if card := record.GetCard(); card != nil {
		return c.board || slices.ContainsFunc(card.GetLabelIds(), func(id string) bool { return c.labels[id] })
	}
	return record.GetFieldValue() != nil && c.fields[api.IDOf(record.GetKey())]
}
