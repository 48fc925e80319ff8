package main

import (
	"slices"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/readmodel/search"
)

// namedCards holds the cards that --card means across boards: those with that id, and those that have had that title.
type namedCards struct {
	ref, title string
	// titled holds card ids, by board.
	titled map[string][]string
}

func newNamedCards(ref string) namedCards {
	return namedCards{ref: ref, title: search.NameKey(ref), titled: map[string][]string{}}
}

// learn notes the cards that have the title in a frame.
func (c namedCards) learn(frame *boardlogv1.ReplayLogResponse) {
	if c.title == "" {
		return
	}
	boardID := frame.GetBoardId()
	note := func(id, title string) {
		if search.NameKey(title) == c.title && !slices.Contains(c.titled[boardID], id) {
			c.titled[boardID] = append(c.titled[boardID], id)
		}
	}
	for _, event := range frame.GetEvents() {
		note(event.GetCard().GetId(), event.GetCard().GetTitle())
		for _, change := range event.GetChanges() {
			note(api.IDOf(change.GetKey()), change.GetBefore().GetCard().GetTitle())
			note(api.IDOf(change.GetKey()), change.GetAfter().GetCard().GetTitle())
		}
	}
}

// on returns the ids to look for on a board. Without --card, that is only the empty id, which selects every event.
func (c namedCards) on(boardID string) []string { return append([]string{c.ref}, c.titled[boardID]...) }
