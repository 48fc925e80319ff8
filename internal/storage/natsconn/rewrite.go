package natsconn

import (
	"context"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/encoding/protowire"
)

// DropDamaged removes the damaged messages of a stream that keeps one message for each subject, all
// of which begin with prefix. The others get new sequences. It is safe to cut short, and beside writers.
//
// NATS cannot remove or replace a message that it cannot read, and after a crash it would truncate
// the block there. It can drop whole blocks, so the sound messages are copied to new ones.
func (c *Conn) DropDamaged(ctx context.Context, stream, prefix string) error {
	end, err := c.startNewBlock(ctx, stream, prefix+"padding.")
	if err != nil {
		return err
	}
	for from := uint64(1); ; {
		message, err := c.Next(ctx, stream, AllSubjects, from)
		if err != nil {
			return err
		}
		if message == nil || message.Sequence > end {
			return c.Purge(ctx, stream, "", end+1)
		}
		copied := &nats.Msg{Subject: message.Subject, Data: message.Data, Header: nats.Header{
			jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(message.Sequence, 10)},
		}}
		if _, err := c.publish(ctx, copied); err != nil && !LostGuard(err) {
			return err
		}
		from = message.Sequence + 1
	}
}

// startNewBlock writes more than a block holds, and returns the last sequence that it used.
func (c *Conn) startNewBlock(ctx context.Context, stream, prefix string) (last uint64, err error) {
	const writes, unknownField = 3, 15_000
	size := int64(blockBytes/writes + 1)
	if limit := c.configOf(stream).MaxBytes; limit > 0 {
		size = min(size, limit/8) // Its blocks hold a quarter of its limit.
	}
	// To any reader that meets it, this is an empty protobuf message.
	padding := protowire.AppendBytes(protowire.AppendTag(nil, unknownField, protowire.BytesType), make([]byte, size))
	for n := range writes {
		if last, err = c.publish(ctx, &nats.Msg{Subject: prefix + strconv.Itoa(n), Data: padding}); err != nil {
			return 0, err
		}
	}
	return last, c.Purge(ctx, stream, prefix+"*", 0)
}

func (c *Conn) publish(ctx context.Context, message *nats.Msg) (uint64, error) {
	if c.config.Domain != "" && strings.HasPrefix(message.Subject, "$KV.") {
		message.Subject = c.api(message.Subject) // Only this way do a bucket's subjects cross a leaf node.
	}
	return c.writeOne(ctx, len(message.Data), func(ctx context.Context) (uint64, error) {
		ack, err := c.JetStream.PublishMsg(ctx, message)
		if err != nil {
			return 0, err
		}
		return ack.Sequence, nil
	})
}
