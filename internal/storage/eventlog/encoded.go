package eventlog

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// The protobuf field numbers of stored.Commit.events, and of an Event's seq, tag and request_continues.
const (
	eventsField    = 1
	seqField       = 1
	tagField       = 2
	continuesField = 10
)

// EncodedEvent is an event in its stored form. Forwarding it in this form is much cheaper than decoding it.
type EncodedEvent struct {
	Seq              uint64
	Tag              string
	RequestContinues bool
	// body may lack the tag, which is stored once for a commit.
	body []byte
}

// Encode returns a decoded event as an EncodedEvent.
func Encode(event *boardlogv1.Event) (EncodedEvent, error) {
	body, err := proto.Marshal(event)
	return EncodedEvent{event.GetSeq(), event.GetTag(), event.GetRequestContinues(), body}, err
}

// Decode returns the event.
func (e EncodedEvent) Decode() (*boardlogv1.Event, error) {
	event := new(boardlogv1.Event)
	err := proto.Unmarshal(e.body, event)
	event.Tag = e.Tag
	return event, err
}

// Size returns the number of bytes that AppendTo appends.
func (e EncodedEvent) Size() int {
	return len(e.body) + protowire.SizeTag(tagField) + protowire.SizeBytes(len(e.Tag))
}

// AppendTo appends the event, with its tag, in protobuf's binary format.
func (e EncodedEvent) AppendTo(message []byte) []byte {
	return protowire.AppendString(protowire.AppendTag(append(message, e.body...), tagField, protowire.BytesType), e.Tag)
}

// Encoded returns the commit's events, whether or not it has been decoded.
func (c *Commit) Encoded() ([]EncodedEvent, error) {
	if c.Err != nil {
		return nil, c.Err
	}
	var events []EncodedEvent
	for _, event := range c.Events {
		encoded, err := Encode(event)
		if err != nil {
			return nil, err
		}
		events = append(events, encoded)
	}
	if events != nil {
		return events, nil
	}
	events, err := c.split()
	if err != nil {
		c.fail(c.damaged(err))
	}
	return events, c.Err
}

// split cuts the commit's body into encoded events. Like Decode, it checks that they match the commit's header.
func (c *Commit) split() (events []EncodedEvent, _ error) {
	err := eachField(c.body, func(number protowire.Number, _ uint64, body []byte) error {
		if number != eventsField {
			return nil
		}
		event := EncodedEvent{Tag: c.Tag, body: body}
		err := eachField(body, func(number protowire.Number, value uint64, _ []byte) error {
			switch number {
			case seqField:
				event.Seq = value
			case continuesField:
				event.RequestContinues = value != 0
			}
			return nil
		})
		if want := c.First + uint64(len(events)); err == nil && event.Seq != want {
			err = fmt.Errorf("it has event %d in place of %d", event.Seq, want)
		}
		events = append(events, event)
		return err
	})
	if err == nil && (len(events) == 0 || events[len(events)-1].Seq != c.Seq) {
		err = errors.New("it lacks some of its events")
	}
	return events, err
}

// eachField calls visit for each field of a protobuf message. It passes the value only for varint and bytes fields.
func eachField(message []byte, visit func(number protowire.Number, varint uint64, bytes []byte) error) error {
	for len(message) > 0 {
		number, kind, tagLength := protowire.ConsumeTag(message)
		if tagLength < 0 {
			return protowire.ParseError(tagLength)
		}
		var varint uint64
		var bytes []byte
		var length int
		switch message = message[tagLength:]; kind {
		case protowire.VarintType:
			varint, length = protowire.ConsumeVarint(message)
		case protowire.BytesType:
			bytes, length = protowire.ConsumeBytes(message)
		default:
			length = protowire.ConsumeFieldValue(number, kind, message)
		}
		if length < 0 {
			return protowire.ParseError(length)
		}
		if err := visit(number, varint, bytes); err != nil {
			return err
		}
		message = message[length:]
	}
	return nil
}
