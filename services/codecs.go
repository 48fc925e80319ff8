package services

import (
	"bytes"
	"context"
	"io"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectproto"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/domain/validate"
	"github.com/boardlog/boardlog/services/replay"
)

// codecs are the standard two, but they send a replay.Frame's ready bytes, and JSON with an
// unknown field is refused: it is a typo, or a newer client's intent.
func codecs() []connect.Codec {
	json := connectproto.NewJSONCodec()
	json.UnmarshalOptions.DiscardUnknown = false
	return []connect.Codec{
		frameCodec{connectproto.NewBinaryCodec(), (*replay.Frame).WriteBinary},
		frameCodec{json, (*replay.Frame).WriteJSON},
	}
}

type frameCodec struct {
	connect.StableCodec
	writeFrame func(*replay.Frame, io.Writer) error
}

func (c frameCodec) MarshalWrite(ctx context.Context, to io.Writer, message any) error {
	if frame, ok := message.(*replay.Frame); ok {
		return c.writeFrame(frame, to)
	}
	return c.StableCodec.MarshalWrite(ctx, to, message)
}

// UnmarshalRead first counts what the request will take, now that it is inflated.
func (c frameCodec) UnmarshalRead(ctx context.Context, from io.Reader, message any) error {
	encoded, ok := from.(*bytes.Buffer)
	if !ok {
		encoded = new(bytes.Buffer)
		if _, err := encoded.ReadFrom(from); err != nil {
			return err
		}
	}
	if request, ok := message.(proto.Message); ok {
		in := inboundOf(ctx)
		var weight int
		weight, in.refused = validate.Weigh(encoded.Bytes(), c.IsBinary(), request.ProtoReflect().Descriptor())
		if err := in.grow(weight); err != nil {
			return err
		}
	}
	return c.StableCodec.UnmarshalRead(ctx, encoded, message)
}
