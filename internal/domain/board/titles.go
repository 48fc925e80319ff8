package board

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// A refusal is worded with ids, and gets its titles just before it goes to the caller. A rule's failure never gets
// them: it is stored in the log, where a redaction of the card would miss the title.

// titleCharacters is how much of a title a refusal shows.
const titleCharacters = 60

// withTitles names the records that a refusal is about by title as well as id. If the refusal comes from undoing an
// event, pass that event, blanked: it has the titles of records that are gone.
func (tx *transaction) withTitles(err error, undone *boardlogv1.Event) error {
	refused, ok := errors.AsType[*refusal.Error](err)
	if !ok {
		return err
	}
	current := refused.Detail.GetCurrent()
	known := map[string]*boardlogv1.Record{}
	for _, change := range undone.GetChanges() {
		known[change.GetKey()] = cmp.Or(tx.state.Get(change.GetKey()), change.GetBefore(), change.GetAfter())
	}
	for _, conflict := range refused.Detail.GetConflicts() {
		known[conflict.GetKey()] = cmp.Or(known[conflict.GetKey()], tx.state.Get(conflict.GetKey()))
	}
	if current != nil {
		known[current.GetKey()] = current
	}
	card, titles := undone.GetCard(), map[string]string{}
	former := map[string]string{
		api.CardKey(card.GetId()): card.GetTitle(), api.ListKey(card.GetListId()): card.GetListName(),
		api.ListKey(card.GetFromListId()): card.GetFromListName(),
	}
	for key, record := range known {
		for _, related := range append(namedWith(key, record), key) {
			titles[related] = cmp.Or(titleOf(cmp.Or(known[related], tx.state.Get(related))), former[related])
		}
	}
	var pairs []string
	for key, title := range titles {
		noun, id := string(schema.KindAt(key)), api.IDOf(key)
		if key == api.BoardKey {
			id = tx.idOfBoard(known[key])
		}
		if plain := fmt.Sprintf("%s %q", noun, id); title != "" && title != id && strings.Contains(refused.Message, plain) {
			pairs = append(pairs, plain, fmt.Sprintf("%s %q (%s)", noun, shorten(title), id))
		}
	}
	refused.Message = strings.NewReplacer(pairs...).Replace(refused.Message)
	return err
}

// namedWith returns the other keys that a refusal about a record may name: those of its containers, and its field.
func namedWith(key string, record *boardlogv1.Record) []string {
	keys := []string{holderOf(record)}
	for parent := parentOf(key); parent != ""; parent = parentOf(parent) {
		keys = append(keys, parent)
	}
	if schema.KindAt(key) == kindFieldValue {
		keys = append(keys, api.FieldKey(api.IDOf(key)))
	}
	return keys
}

// idOfBoard returns the id of the board that has the given settings, which may be the request's second board.
func (tx *transaction) idOfBoard(settings *boardlogv1.Record) string {
	if tx.other != nil && tx.other.state.Get(api.BoardKey) == settings {
		return tx.other.id
	}
	return tx.id
}

// titleOf returns the text by which people know a record, or "".
func titleOf(record *boardlogv1.Record) string {
	return cmp.Or(
		record.GetCard().GetTitle(), record.GetList().GetName(), record.GetLabel().GetName(), record.GetField().GetName(),
		record.GetComment().GetText(), record.GetChecklist().GetName(), record.GetItem().GetText(),
		record.GetAttachment().GetName(), record.GetAttachment().GetUrl(), record.GetRule().GetName(), record.GetBoard().GetName(),
	)
}

func shorten(title string) string {
	if short := fmt.Sprintf("%.*s", titleCharacters, title); short != title {
		return short + "…"
	}
	return title
}
