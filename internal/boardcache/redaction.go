package boardcache

import (
	"slices"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/board"
)

// Redacts reports whether any of events erases text that snapshots may hold.
func Redacts(events []*boardlogv1.Event) bool {
	return slices.ContainsFunc(events, func(event *boardlogv1.Event) bool {
		return event.GetType() == api.EventRecordRedacted
	})
}

// Blanked returns events without the text that a board, as it is now, has redacted.
func Blanked(now *board.State, events []*boardlogv1.Event) []*boardlogv1.Event {
	blanked := make([]*boardlogv1.Event, len(events))
	for i, event := range events {
		blanked[i] = now.Blank(event)
	}
	return blanked
}

func redactedAfter(state *board.State, seq uint64) bool {
	for record := range state.WithPrefix(api.RedactionKey("")) {
		if state.Entry(record.GetKey()).Seq > seq {
			return true
		}
	}
	return false
}
