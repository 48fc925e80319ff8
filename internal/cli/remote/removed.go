package remote

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// Cards yields the cards of a board.
func Cards(state *board.State) iter.Seq[*boardlogv1.Record] {
	return func(yield func(*boardlogv1.Record) bool) {
		for record := range state.WithPrefix(api.CardKey("")) {
			if record.GetCard() != nil && !yield(record) {
				return
			}
		}
	}
}

// FindEver is like FindRecord, but returns an id, and also finds what has been deleted from a board or moved away.
// That goes by its last name. The board's history is read only if nothing in present has exactly that id or name.
func (c *Client) FindEver(ctx context.Context, boardID string, present iter.Seq[*boardlogv1.Record], kind, ref string) (string, error) {
	record, err := FindRecord(present, kind, ref)
	for other := range present {
		if api.IDOf(other.GetKey()) == ref || nameOf(other) == ref {
			return api.IDOf(record.GetKey()), err
		}
	}
	removed, err := c.removed(ctx, boardID, kind)
	if err != nil {
		return "", err
	}
	if _, ok := removed[ref]; ok {
		return ref, nil
	}
	var all []named[string]
	for record := range present {
		id := api.IDOf(record.GetKey())
		all = append(all, named[string]{nameOf(record), candidate[string]{id, id}})
	}
	for _, id := range slices.Sorted(maps.Keys(removed)) {
		all = append(all, removed[id])
	}
	return byName(all, false, kind, ref, "`boardlog replay BOARD --type "+kind+"` shows all that the board has had")
}

// FindCardEver is FindEver for a filter of events. It accepts any id that looks like no title, because the card may
// be yet to come.
func (c *Client) FindCardEver(ctx context.Context, boardID, ref string) (string, error) {
	state, err := c.Outline(ctx, boardID)
	if err != nil {
		return "", err
	}
	id, err := c.FindEver(ctx, boardID, Cards(state), "card", ref)
	if missing, ok := errors.AsType[noMatchError](err); ok && api.ValidID(ref) && len(missing.near) == 0 {
		return ref, nil
	}
	return id, err
}

// removed returns the records of one kind that a board has had and no longer has, by id.
func (c *Client) removed(ctx context.Context, boardID, kind string) (map[string]named[string], error) {
	removed := map[string]named[string]{}
	for event, err := range c.Events(ctx, boardID) {
		if err != nil {
			return nil, err
		}
		for _, change := range event.GetChanges() {
			id := api.IDOf(change.GetKey())
			switch {
			case string(schema.KindAt(change.GetKey())) != kind:
			case change.GetAfter() != nil:
				delete(removed, id)
			default:
				line := fmt.Sprintf("%s (removed by event %d)", id, event.GetSeq())
				removed[id] = named[string]{nameOf(change.GetBefore()), candidate[string]{id, line}}
			}
		}
	}
	return removed, nil
}
