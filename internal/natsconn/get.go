package natsconn

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func bucketStream(bucket string) string { return "KV_" + bucket }

// The reads below are answered by a stream's leader. The client library sends its own to any
// replica, which may be stale. Each returns nil if there is no such message.

// Last returns the newest message on a subject.
func (c *Conn) Last(ctx context.Context, stream, subject string) (*jetstream.RawStreamMsg, error) {
	if only, ok := c.onlyCopy(stream); ok {
		return getDirect(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
			return only.GetLastMsgForSubject(ctx, subject)
		})
	}
	return c.fromLeader(ctx, stream, messageRequest{LastBySubject: subject})
}

// Next returns the first message on a subject at or after a stream sequence.
func (c *Conn) Next(ctx context.Context, stream, subject string, from uint64) (*jetstream.RawStreamMsg, error) {
	if only, ok := c.onlyCopy(stream); ok {
		return getDirect(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
			return only.GetMsg(ctx, from, jetstream.WithGetMsgSubject(subject))
		})
	}
	return c.fromLeader(ctx, stream, messageRequest{NextBySubject: subject, Sequence: from})
}

// Value returns the newest message for a key of a bucket. Its sequence is the key's revision.
func (c *Conn) Value(ctx context.Context, bucket, key string) (*jetstream.RawStreamMsg, error) {
	return c.Last(ctx, bucketStream(bucket), "$KV."+bucket+"."+key)
}

// onlyCopy returns a stream of the embedded server that answers direct reads. With no replica to
// be stale, those are as good as the leader's, and spare the message a trip through JSON.
func (c *Conn) onlyCopy(name string) (jetstream.Stream, bool) {
	found, _ := c.onlyCopies.Load(name)
	stream, ok := found.(jetstream.Stream)
	return stream, ok
}

func getDirect(ctx context.Context, get func(context.Context) (*jetstream.RawStreamMsg, error)) (*jetstream.RawStreamMsg, error) {
	bounded, cancel := Bound(ctx, Timeout)
	defer cancel()
	message, err := get(bounded)
	if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, Unavailable(ctx, err)
	}
	return message, nil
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
