package main

import "google.golang.org/protobuf/encoding/protowire"

// numberReader calls visit for each sequence number in a message, and stops if visit returns an error.
type numberReader func(message []byte, visit func(uint64) error) error

// fieldPath is a list of protobuf field numbers that leads through nested messages to an integer field.
type fieldPath []protowire.Number

// The paths to the sequence numbers in each server's messages.
var (
	seqsInSocketResponse = fieldPath{2, 2, 1} // watch.events.seq
	seqsInCommit         = fieldPath{1, 1}    // events.seq
	offsetInReply        = fieldPath{4, 4, 6} // Centrifuge's push.pub.offset
)

// each calls visit for each number at the path, and decodes nothing else. This keeps receivers cheap enough to
// run thousands on the server's machine, and makes their cost the same for every server.
func (path fieldPath) each(message []byte, visit func(uint64) error) error {
	for len(message) > 0 {
		number, kind, length := protowire.ConsumeField(message)
		if length < 0 {
			return protowire.ParseError(length)
		}
		field := message[protowire.SizeTag(number):length]
		message = message[length:]
		var err error
		switch {
		case number != path[0]:
		case len(path) == 1 && kind == protowire.VarintType:
			value, _ := protowire.ConsumeVarint(field)
			err = visit(value)
		case len(path) > 1 && kind == protowire.BytesType:
			inner, _ := protowire.ConsumeBytes(field)
			err = path[1:].each(inner, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// eachDelimited calls each on every message in a series of length-prefixed messages.
func (path fieldPath) eachDelimited(messages []byte, visit func(uint64) error) error {
	for len(messages) > 0 {
		message, length := protowire.ConsumeBytes(messages)
		if length < 0 {
			return protowire.ParseError(length)
		}
		if err := path.each(message, visit); err != nil {
			return err
		}
		messages = messages[length:]
	}
	return nil
}
