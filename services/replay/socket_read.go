package replay

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/validate"
	"github.com/boardlog/boardlog/internal/server/admission"
)

// await returns the next message, once it has begun to arrive.
func (w *socketWire) await() (io.Reader, error) {
	_, reader, err := w.conn.Reader(context.Background())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errHungUp, err)
	}
	return reader, nil
}

// read returns a message's request. With a refusal, it returns as much of it as could be read, or nil
// if the message was not even decoded; that has no id to answer, so it ends the socket.
// take is told of the memory that a message needs beyond a greeting's, and may refuse it.
func (w *socketWire) read(reader io.Reader, maxBytes int, take func(bytes int) error) (*boardlogv1.SocketRequest, error) {
	slow := time.AfterFunc(w.receiveTimeout, func() { w.close(admission.TooSlow(w.receiveTimeout)) })
	defer slow.Stop()
	var message bytes.Buffer
	for step := greetingBytes + 1; ; step = admission.Stride {
		_, err := io.CopyN(&message, reader, int64(step))
		switch {
		case message.Len() > maxBytes:
			limit := limits.RequestBytes
			limit.Max = maxBytes
			return nil, limit.Passed()
		case err == io.EOF: //nolint:errorlint // A wrapped one is the connection's, not the message's.
			slow.Stop()
			return decodeRequest(message.Bytes(), w.format == websocket.MessageBinary, take)
		case err != nil:
			return nil, fmt.Errorf("%w: %w", errHungUp, err)
		}
		if err := take(admission.Stride); err != nil {
			return nil, err
		}
		slow.Reset(w.receiveTimeout)
	}
}

func decodeRequest(message []byte, binary bool, take func(bytes int) error) (*boardlogv1.SocketRequest, error) {
	request := new(boardlogv1.SocketRequest)
	weight, err := validate.Weigh(message, binary, request.ProtoReflect().Descriptor())
	if err == nil && weight > greetingBytes {
		err = take(weight - len(message))
	}
	if err != nil {
		return nil, err
	}
	if binary {
		err = proto.Unmarshal(message, request)
	} else if err = protojson.Unmarshal(message, request); err != nil {
		// A refusal needs the request's id, which may come after the field at fault.
		_ = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(message, request)
	}
	if err != nil {
		return request, refusal.New(refusal.Invalid, "the message cannot be read: %.300s", err.Error())
	}
	return request, validate.Request(request)
}

// countless is take for a greeting, which is small and has no user to count it against.
func countless(int) error { return nil }

// serve reads and handles one request, as one call of its user's.
func (s *socket) serve(ctx context.Context, message io.Reader) (*boardlogv1.SocketRequest, error) {
	users := s.Replay.config.Users
	var pass *admission.Pass
	defer func() {
		if pass != nil {
			pass.Leave()
		}
	}()
	// An idle socket holds no pass.
	take := func(bytes int) (err error) {
		if pass == nil {
			if pass, err = users.Enter(ctx); err != nil {
				return err
			}
		}
		return pass.Take(bytes)
	}
	request, err := s.wire.read(message, limits.RequestBytes.Max, take)
	if request == nil || ctx.Err() != nil {
		return nil, err
	}
	if refused := users.CountRequest(ctx); refused != nil {
		return request, refused
	}
	if err == nil {
		err = take(0)
	}
	if err == nil {
		err = s.handle(ctx, request)
	}
	return request, err
}
