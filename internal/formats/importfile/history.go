package importfile

import (
	"iter"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// History yields a new board's events from the first, and ends after an error. It can be read any
// number of times, so a long one need never be in memory whole.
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
