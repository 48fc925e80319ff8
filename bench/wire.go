package main

import "google.golang.org/protobuf/encoding/protowire"

// numberReader visits the sequence numbers in a message, until visit fails.
type numberReader func(message []byte, visit func(uint64) error) error

// fieldPath leads through nested protobuf messages to a number.
type fieldPath []protowire.Number

// Where the sequence numbers lie in what each server sends.
var (
	seqsInSocketResponse = fieldPath{2, 2, 1} // watch.events.seq
	seqsInCommit         = fieldPath{1, 1}    // events.seq
	offsetInReply        = fieldPath{4, 4, 6} // Centrifuge's push.pub.offset
)

// each visits the numbers at the path, and decodes nothing else. So thousands of receivers fit
// beside a server, and cost the same whichever server it is.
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

// eachDelimited is each for several messages, each after its length.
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
