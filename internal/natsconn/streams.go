package natsconn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// EnsureStream returns the stream that config names, and creates it if there is none. An existing
// stream keeps its settings, but for a replica count that the connection's Config states.
func (c *Conn) EnsureStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	return c.ensure(ctx, config.Name, func() error {
		config.Replicas = c.replicas
		_, err := c.JetStream.CreateStream(ctx, config)
		return err
	})
}

// EnsureBucket is EnsureStream for a key-value bucket.
func (c *Conn) EnsureBucket(ctx context.Context, config jetstream.KeyValueConfig) (jetstream.KeyValue, error) {
	_, err := c.ensure(ctx, bucketStream(config.Bucket), func() error {
		config.Replicas = c.replicas
		_, err := c.JetStream.CreateKeyValue(ctx, config)
		return err
	})
	if err != nil {
		return nil, err
	}
	return c.JetStream.KeyValue(ctx, config.Bucket)
}

func (c *Conn) ensure(ctx context.Context, name string, create func() error) (jetstream.Stream, error) {
	stream, err := c.JetStream.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		// Another node may create it first, which is as good.
		if err = create(); err == nil || errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			stream, err = c.JetStream.Stream(ctx, name)
		}
	}
	if errors.Is(err, nats.ErrNoResponders) {
		err = fmt.Errorf("the NATS server has no JetStream; start it with -js: %w", err)
	}
	if err == nil && c.replicas != 0 && stream.CachedInfo().Config.Replicas != c.replicas {
		config := stream.CachedInfo().Config
		config.Replicas = c.replicas
		stream, err = c.JetStream.UpdateStream(ctx, config)
	}
	if err != nil {
		return nil, fmt.Errorf("open JetStream stream %s: %w", name, err)
	}
	return stream, nil
}

// LostGuard reports whether a guarded write was turned down because another write, or an earlier
// try of the same one, came first. The server says so in a different way for each set-up.
func LostGuard(err error) bool {
	const (
		wrongLastSequence = 10071
		duplicateInFlight = 10158
		guardedInFlight   = 10164
		duplicateInBatch  = 10201
	)
	refused, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains([]jetstream.ErrorCode{wrongLastSequence, duplicateInFlight, guardedInFlight, duplicateInBatch}, refused.ErrorCode)
}

func bucketStream(bucket string) string { return "KV_" + bucket }

// The reads below are answered by a stream's leader. The client library sends its own to any
// replica, which may be stale. Each returns nil if there is no such message.

// Last returns the newest message on a subject.
func (c *Conn) Last(ctx context.Context, stream, subject string) (*jetstream.RawStreamMsg, error) {
	return c.fromLeader(ctx, stream, messageRequest{LastBySubject: subject})
}

// Next returns the first message on a subject at or after a stream sequence.
func (c *Conn) Next(ctx context.Context, stream, subject string, from uint64) (*jetstream.RawStreamMsg, error) {
	return c.fromLeader(ctx, stream, messageRequest{NextBySubject: subject, Sequence: from})
}

// Value returns the newest message for a key of a bucket. Its sequence is the key's revision.
func (c *Conn) Value(ctx context.Context, bucket, key string) (*jetstream.RawStreamMsg, error) {
	return c.Last(ctx, bucketStream(bucket), "$KV."+bucket+"."+key)
}

type messageRequest struct {
	Sequence      uint64 `json:"seq,omitempty"`
	LastBySubject string `json:"last_by_subj,omitempty"`
	NextBySubject string `json:"next_by_subj,omitempty"`
}

type messageResponse struct {
	Error   *jetstream.APIError `json:"error"`
	Message struct {
		Subject  string `json:"subject"`
		Sequence uint64 `json:"seq"`
		Header   []byte `json:"hdrs"`
		Data     []byte `json:"data"`
	} `json:"message"`
}

func (c *Conn) fromLeader(ctx context.Context, stream string, request messageRequest) (*jetstream.RawStreamMsg, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	bounded, cancel := Bound(ctx, Timeout)
	defer cancel()
	reply, err := c.JetStream.Conn().RequestWithContext(bounded, jetstream.DefaultAPIPrefix+"STREAM.MSG.GET."+stream, body)
	if err != nil {
		return nil, Unavailable(ctx, err)
	}
	var response messageResponse
	if err := json.Unmarshal(reply.Data, &response); err != nil {
		return nil, Unavailable(ctx, err)
	}
	if response.Error != nil {
		if response.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound {
			return nil, nil
		}
		return nil, Unavailable(ctx, response.Error)
	}
	found := response.Message
	message := &jetstream.RawStreamMsg{Subject: found.Subject, Sequence: found.Sequence, Data: found.Data}
	if len(found.Header) > 0 {
		if message.Header, err = nats.DecodeHeadersMsg(found.Header); err != nil {
			return nil, Unavailable(ctx, err)
		}
	}
	return message, nil
}
