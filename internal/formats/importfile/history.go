package importfile

import (
	"iter"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// History yields a new board's events from the first, and stops after an error. It can be iterated
// more than once, so a long history never has to be in memory all at once.
type History = iter.Seq2[*boardlogv1.Event, error]

// HistoryOf returns the History of events that are in memory.
func HistoryOf(events []*boardlogv1.Event) History {
	return func(yield func(*boardlogv1.Event, error) bool) {
		for _, event := range events {
			if !yield(event, nil) {
				return
			}
		}
	}
}
