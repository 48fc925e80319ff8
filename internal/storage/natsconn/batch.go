package natsconn

import (
	"context"
	"encoding/json"
	"iter"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

// Batch asks for the messages on a subject at or after a stream sequence.
type Batch struct {
	Stream, Subject string
	From            uint64
	// Count is at most MaxFetch.
	Count, MaxBytes int
	// ByConsumer must be set for a stream that allows no direct reads.
	ByConsumer bool
}

// Fetch calls visit with the first messages of a batch, in order. Any replica may answer. Fetch may return no
// error after only some of the messages, or none, so a short result does not prove that there are no more.
func (c *Conn) Fetch(ctx context.Context, batch Batch, visit func(*jetstream.RawStreamMsg)) error {
	bounded, cancel := Bound(ctx, Timeout)
	defer cancel()
	fetch := c.fetchDirect
	// Reading through a consumer costs a third as much per message. It is used only with the embedded server,
	// because in a cluster, creating a consumer needs a Raft round.
	if batch.Count == MaxFetch && c.embedded != nil || batch.ByConsumer {
		fetch = c.fetchByConsumer
	}
	if err := fetch(bounded, batch, visit); err != nil {
		return Unavailable(ctx, err)
	}
	return nil
}

func (c *Conn) fetchDirect(ctx context.Context, batch Batch, visit func(*jetstream.RawStreamMsg)) error {
	messages, err := jetstreamext.GetBatch(ctx, c.JetStream, batch.Stream, batch.Count,
		jetstreamext.GetBatchSubject(batch.Subject), jetstreamext.GetBatchSeq(batch.From), jetstreamext.GetBatchMaxBytes(batch.MaxBytes))
	if err != nil {
		return err
	}
	visitUntilGap(messages, visit)
	return nil
}

// visitUntilGap stops at the first error, or where a message is missing. NATS sends a batch as separate
// messages, and can lose some of them when a connection between its servers breaks. Each message names the
// sequence of the message before it in the batch.
func visitUntilGap(messages iter.Seq2[*jetstream.RawStreamMsg, error], visit func(*jetstream.RawStreamMsg)) {
	var previous uint64
	for message, err := range messages {
		if err != nil || message.Header.Get(jetstream.LastSequenceHeader) != strconv.FormatUint(previous, 10) {
			return
		}
		previous = message.Sequence
		visit(message)
	}
}

func (c *Conn) fetchByConsumer(ctx context.Context, batch Batch, visit func(*jetstream.RawStreamMsg)) error {
	consumer, err := c.JetStream.CreateConsumer(ctx, batch.Stream, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: batch.From, FilterSubject: batch.Subject,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, InactiveThreshold: Timeout,
	})
	if err != nil {
		return err
	}
	name, client := consumer.CachedInfo().Name, c.JetStream.Conn()
	// The error is ignored, because an unused consumer expires.
	defer func() { _ = c.JetStream.DeleteConsumer(ctx, batch.Stream, name) }()
	inbox, err := client.SubscribeSync(client.NewInbox())
	if err != nil {
		return err
	}
	defer func() { _ = inbox.Unsubscribe() }()

	// The pull request is built by hand, because the client library cannot limit a pull by both count and bytes.
	pull, err := json.Marshal(map[string]any{"batch": batch.Count, "max_bytes": batch.MaxBytes, "no_wait": true})
	if err == nil {
		err = client.PublishRequest(c.api("CONSUMER.MSG.NEXT."+batch.Stream+"."+name), inbox.Subject, pull)
	}
	for left := min(uint64(batch.Count), consumer.CachedInfo().NumPending); err == nil && left > 0; left-- {
		var message *nats.Msg
		if message, err = inbox.NextMsgWithContext(ctx); err != nil {
			break
		}
		metadata, notStored := message.Metadata()
		if notStored != nil { // This is not a stored message, but the status that ends the pull.
			break
		}
		visit(
			&jetstream.RawStreamMsg{
				Subject:  message.Subject,
				Sequence: metadata.Sequence.Stream,
				Header:   message.Header,
				Data:     message.Data,
			},
		)
	}
	return err
}
