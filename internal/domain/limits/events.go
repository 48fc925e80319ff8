package limits

import (
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// EventBytes is what an event counts toward the size of a history: its size in protobuf, and its
// framing in a commit. The tag and the mark that a request continues are left out, so the answer
// is the same however the history is cut into commits.
func EventBytes(event *boardlogv1.Event) int {
	const framing = 7 // It leaves room for that mark.
	uncounted := boardlogv1.Event{Tag: event.GetTag(), RequestContinues: event.GetRequestContinues()}
	return proto.Size(event) - proto.Size(&uncounted) + framing
}
