package replay

import (
	"io"
	"sync"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Frame is a WatchResponse whose events may be shared with other subscribers, so that each event
// is encoded once for each format however many receive it.
type Frame struct {
	message *boardlogv1.WatchResponse
	// A frame's events come either from a board's ring buffer (events) or from the log (logged).
	events []*sharedEvent
	logged loggedEvents
}

// watchEventsField is the number of WatchResponse.events.
const watchEventsField = 2

// decodeLogged moves the events from the log into the message.
func (f *Frame) decodeLogged() (err error) {
	if len(f.logged) > 0 {
		f.message.Events, err = f.logged.decode()
		f.logged = nil
	}
	return err
}

type sharedEvent struct {
	*boardlogv1.Event
	bytes int
	// tagBefore is the tag of the cursor that the event follows.
	tagBefore string
	// asField is a WatchResponse that holds only this event. Such encodings can be concatenated.
	asField func() ([]byte, error)
	asJSON  func() ([]byte, error)
}

func share(event *boardlogv1.Event, tagBefore string) *sharedEvent {
	return &sharedEvent{
		Event: event, bytes: proto.Size(event), tagBefore: tagBefore,
		asField: sync.OnceValues(func() ([]byte, error) {
			return proto.Marshal(&boardlogv1.WatchResponse{Events: []*boardlogv1.Event{event}})
		}),
		asJSON: sync.OnceValues(func() ([]byte, error) { return protojson.Marshal(event) }),
	}
}

// WriteBinary writes the frame as a WatchResponse in protobuf's binary format.
func (f *Frame) WriteBinary(to io.Writer) error {
	out := frameWriter{to: to}
	out.write(proto.Marshal(f.message))
	for _, event := range f.events {
		out.write(event.asField())
	}
	var field []byte
	for _, event := range f.logged {
		field = protowire.AppendTag(field[:0], watchEventsField, protowire.BytesType)
		field = protowire.AppendVarint(field, uint64(event.Size()))
		field = event.AppendTo(field)
		out.write(field, nil)
	}
	return out.err
}

// WriteJSON writes the frame as a WatchResponse in protobuf's JSON format.
func (f *Frame) WriteJSON(to io.Writer) error {
	if err := f.decodeLogged(); err != nil {
		return err
	}
	return writeWithEvents(to, f.message, f.events)
}

// BinarySize is the number of bytes that WriteBinary writes.
func (f *Frame) BinarySize() int {
	size := proto.Size(f.message)
	for _, event := range f.events {
		size += 1 + protowire.SizeBytes(event.bytes)
	}
	for _, event := range f.logged {
		size += 1 + protowire.SizeBytes(event.Size())
	}
	return size
}

// writeWithEvents writes a message in JSON, with shared events as its field `events`.
func writeWithEvents(to io.Writer, message proto.Message, events []*sharedEvent) error {
	out := frameWriter{to: to}
	rest, err := protojson.Marshal(message)
	if err != nil || len(events) == 0 {
		out.write(rest, err)
		return out.err
	}
	// A message with events always has a cursor, so the object that they go into is not empty.
	out.write(rest[:len(rest)-1], nil)
	separator := []byte(`,"events":[`)
	for _, event := range events {
		out.write(separator, nil)
		out.write(event.asJSON())
		separator = separator[:1]
	}
	out.write([]byte("]}"), nil)
	return out.err
}

// frameWriter stops at the first error.
type frameWriter struct {
	to  io.Writer
	err error
}

func (w *frameWriter) write(part []byte, err error) {
	if w.err == nil {
		w.err = err
	}
	if w.err == nil {
		_, w.err = w.to.Write(part)
	}
}
