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
		current := s.Get(change.GetKey())
		if event.GetType() == api.EventRecordRedacted {
			current = blank(current)
		}
		if !proto.Equal(current, change.GetBefore()) {
			return fmt.Errorf("event %d changes %s from a record that the events before it did not leave there", event.GetSeq(), change.GetKey())
		}
	}
	return nil
}
