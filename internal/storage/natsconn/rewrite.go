package natsconn

import (
	"context"
	"maps"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/encoding/protowire"
)

// DropDamaged removes the damaged messages of a stream. The stream must keep one message per subject, and every
// subject must begin with prefix. The intact messages get new sequences. It is safe to interrupt DropDamaged,
// and to run it while others write.
//
// NATS cannot remove or replace a message that it cannot read, and after a crash it would truncate the block at
// that message. NATS can drop whole blocks, so the intact messages are copied to new blocks first.
func (c *Conn) DropDamaged(ctx context.Context, stream, prefix string) error {
	end, err := c.startNewBlock(ctx, stream, prefix+"padding.0")
	if err != nil {
		return err
	}
	for from := uint64(1); ; {
		message, err := c.Next(ctx, stream, AllSubjects, from)
		if err != nil {
			return err
		}
		if message == nil || message.Sequence > end {
			if err := c.Purge(ctx, stream, "", end+1); err != nil {
				return err
			}
			return c.recountSubjects(ctx, stream)
		}
		copied := &nats.Msg{Subject: message.Subject, Data: message.Data, Header: nats.Header{
			jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(message.Sequence, 10)},
		}}
		if _, err := c.publish(ctx, copied); err != nil && !IsSequenceConflict(err) {
			return err
		}
		from = message.Sequence + 1
	}
}

// recountingMetadata marks a stream while recountSubjects has raised its per-subject message limit.
const recountingMetadata = "boardlog.recounting"

// recountSubjects makes NATS correct its per-subject message counts. NATS may still count a damaged message
// that it has dropped, and would then remove each new message on that subject as over the limit. NATS recounts
// when the per-subject limit is lowered, so recountSubjects raises the limit and lowers it again.
func (c *Conn) recountSubjects(ctx context.Context, stream string) error {
	ctx, cancel := Bound(ctx, Timeout)
	defer cancel()
	info, err := c.Info(ctx, stream, "")
	if err != nil {
		return err
	}
	raised := info.Config
	raised.MaxMsgsPerSubject, raised.Metadata = 2, map[string]string{recountingMetadata: "true"}
	maps.Copy(raised.Metadata, info.Config.Metadata)
	updated, err := c.JetStream.UpdateStream(ctx, raised)
	if err == nil {
		_, err = c.finishRecount(ctx, updated)
	}
	if err != nil {
		return Unavailable(ctx, err)
	}
	return nil
}

// finishRecount sets a stream's limit of messages per subject back to 1, if recountSubjects has raised it. It also
// runs when a stream is opened, in case a crash interrupted recountSubjects.
func (c *Conn) finishRecount(ctx context.Context, stream jetstream.Stream) (jetstream.Stream, error) {
	config := stream.CachedInfo().Config
	if config.Metadata[recountingMetadata] == "" {
		return stream, nil
	}
	config.MaxMsgsPerSubject, config.Metadata = 1, maps.Clone(config.Metadata)
	delete(config.Metadata, recountingMetadata)
	return c.JetStream.UpdateStream(ctx, config)
}

// startNewBlock makes NATS start a new block, by writing a block's worth of padding. It returns the stream
// sequence of the last padding message.
//
// It writes a single message if possible, so that nothing more goes into the old block. If a block's oldest
// message is damaged, the next write to that block makes NATS lose the block's intact messages.
func (c *Conn) startNewBlock(ctx context.Context, stream, subject string) (last uint64, err error) {
	const unknownField, framing = 15_000, 16
	block, limit := int64(blockBytes), c.configOf(stream).MaxBytes
	if limit < 4*blockBytes { // NATS uses smaller blocks for a bucket with a low size limit, or with no limit.
		block /= 2
	}
	size := min(block, c.JetStream.Conn().MaxPayload())
	if limit > 0 {
		size = min(size, limit/4)
	}
	if ctx.Value(essentialKey{}) != nil {
		ctx = context.WithValue(ctx, essentialKey{}, int(size))
	}
	// The padding is one unknown protobuf field, so any reader decodes it as an empty message.
	padding := protowire.AppendBytes(protowire.AppendTag(nil, unknownField, protowire.BytesType), make([]byte, size-framing))
	for written := int64(0); written < block; written += size {
		if last, err = c.publish(ctx, &nats.Msg{Subject: subject, Data: padding}); err != nil {
			return 0, err
		}
	}
	return last, c.Purge(ctx, stream, subject, 0)
}

func (c *Conn) publish(ctx context.Context, message *nats.Msg) (uint64, error) {
	if c.config.Domain != "" && strings.HasPrefix(message.Subject, "$KV.") {
		// Writes to a bucket cross a leaf node only under the domain's API prefix.
		message.Subject = c.api(message.Subject)
	}
	return c.writeOne(ctx, len(message.Data), func(ctx context.Context) (uint64, error) {
		ack, err := c.JetStream.PublishMsg(ctx, message)
		if err != nil {
			return 0, err
		}
		return ack.Sequence, nil
	})
}
