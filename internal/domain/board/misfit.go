package board

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Misfit returns an error if event cannot directly follow the state. Unlike CheckHistory, it checks
// no validation rules or limits, because the build that wrote the event may have had different ones.
func (s *State) Misfit(event *boardlogv1.Event) error {
	if event.GetTime().AsTime().Before(s.time) {
		return fmt.Errorf("event %d is dated before the event before it", event.GetSeq())
	}
	for _, change := range event.GetChanges() {
		if !s.precedes(event, change) {
			return fmt.Errorf(
				"event %d changes %s from a record that the events before it did not leave there",
				event.GetSeq(),
				change.GetKey(),
			)
		}
	}
	return nil
}

// ApplyChecked is like Apply, but calls report with the Misfit of each event that has one.
func (s *State) ApplyChecked(events []*boardlogv1.Event, report func(error)) *State {
	next := s.fork()
	for _, event := range events {
		if err := next.Misfit(event); err != nil {
			report(err)
		}
		next.apply(event)
	}
	return next
}

// precedes reports whether a change's Before matches the record in the state.
func (s *State) precedes(event *boardlogv1.Event, change *boardlogv1.Change) bool {
	current, before := s.Get(change.GetKey()), change.GetBefore()
	redaction := event.GetType() == api.EventRecordRedacted
	if redaction {
		current = blank(current) // A redaction doesn't repeat the text that it erases.
	}
	if proto.Equal(current, before) {
		return true
	}
	// In the first release, redaction kept every colour. So a redaction event from that release, and
	// the next change to the same record, can have colours in Before that this build has blanked.
	redacted := redaction || s.redacts(change.GetKey(), s.Entry(change.GetKey()).Seq)
	return redacted && proto.Equal(current, withoutTextColors(before))
}
