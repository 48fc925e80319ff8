package board

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Misfit returns why an event cannot have come next after the state, or nil if it can. Unlike
// CheckHistory it holds the event to no rule or limit, since another build's may differ.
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

// precedes reports whether a change starts from the record that the state has.
func (s *State) precedes(event *boardlogv1.Event, change *boardlogv1.Change) bool {
	current, before := s.Get(change.GetKey()), change.GetBefore()
	redaction := event.GetType() == api.EventRecordRedacted
	if redaction {
		current = blank(current) // A redaction doesn't repeat the text that it erases.
	}
	if proto.Equal(current, before) {
		return true
	}
	// The first release wrote its redactions, and the next change to each record, with every colour kept.
	redacted := redaction || s.redacts(change.GetKey(), s.Entry(change.GetKey()).Seq)
	return redacted && proto.Equal(current, withoutTextColors(before))
}
