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

// DropDamaged removes the damaged messages of a stream that keeps one message for each subject, all
// of which begin with prefix. The others get new sequences. It is safe to cut short, and beside writers.
//
// NATS cannot remove or replace a message that it cannot read, and after a crash it would truncate
// the block there. It can drop whole blocks, so the sound messages are copied to new ones.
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

// recountingMetadata marks a stream whose limit for each subject recountSubjects has raised.
const recountingMetadata = "boardlog.recounting"

// recountSubjects makes NATS forget the damaged messages that it has dropped. It may still count one
// under its subject, and would then remove each new message there as one too many. NATS checks its
// counts when the limit for each subject is lowered, so this raises the limit and lowers it again.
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

// finishRecount lowers the limit again. Opening a stream does so too, in case of a crash in between.
func (c *Conn) finishRecount(ctx context.Context, stream jetstream.Stream) (jetstream.Stream, error) {
	config := stream.CachedInfo().Config
	if config.Metadata[recountingMetadata] == "" {
		return stream, nil
	}
	config.MaxMsgsPerSubject, config.Metadata = 1, maps.Clone(config.Metadata)
	delete(config.Metadata, recountingMetadata)
	return c.JetStream.UpdateStream(ctx, config)
}

// startNewBlock writes as much as a block holds, and returns the last sequence that it used.
//
// It uses one message if it can, so that nothing more goes into the old block. If a block's oldest
// message is damaged, the next write to that block makes NATS forget the sound messages in it.
func (c *Conn) startNewBlock(ctx context.Context, stream, subject string) (last uint64, err error) {
	const unknownField, framing = 15_000, 16
	block, limit := int64(blockBytes), c.configOf(stream).MaxBytes
	if limit < 4*blockBytes { // NATS gives smaller blocks to a bucket with a low limit, or none.
		block /= 2
	}
	size := min(block, c.JetStream.Conn().MaxPayload())
	if limit > 0 {
		size = min(size, limit/4)
	}
	if ctx.Value(essentialKey{}) != nil {
		ctx = context.WithValue(ctx, essentialKey{}, int(size))
	}
	// To any reader that meets it, this is an empty protobuf message.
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
