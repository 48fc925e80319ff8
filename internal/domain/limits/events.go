package limits

import (
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// EventBytes returns an event's size as counted for the limits on a history: its protobuf size
// plus its framing in a commit. Tag and RequestContinues are not counted, so the result does not
// depend on how the history is split into commits.
func EventBytes(event *boardlogv1.Event) int {
	const framing = 7 // This includes room for RequestContinues.
	uncounted := boardlogv1.Event{Tag: event.GetTag(), RequestContinues: event.GetRequestContinues()}
	return proto.Size(event) - proto.Size(&uncounted) + framing
}
