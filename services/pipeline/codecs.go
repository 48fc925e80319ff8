package pipeline

import (
	"bytes"
	"context"
	"io"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectproto"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/domain/appdata"
	"github.com/boardlog/boardlog/internal/domain/validate"
	"github.com/boardlog/boardlog/internal/formats/apijson"
)

// PreEncoded is a response that writes its own bytes, so that subscribers can share one encoding.
type PreEncoded interface {
	WriteBinary(to io.Writer) error
	WriteJSON(to io.Writer) error
}

// codecs are the standard two, with support for PreEncoded. They refuse JSON with an unknown field,
// which is either a typo or something that a newer client wants and this server would ignore.
func codecs() []connect.Codec {
	json := connectproto.NewJSONCodec()
	json.UnmarshalOptions.DiscardUnknown = false
	return []connect.Codec{
		frameCodec{connectproto.NewBinaryCodec(), PreEncoded.WriteBinary},
		frameCodec{json, PreEncoded.WriteJSON},
	}
}

type frameCodec struct {
	connect.StableCodec
	writeFrame func(PreEncoded, io.Writer) error
}

func (c frameCodec) MarshalWrite(ctx context.Context, to io.Writer, message any) error {
	if frame, ok := message.(PreEncoded); ok {
		return c.writeFrame(frame, to)
	}
	return c.StableCodec.MarshalWrite(ctx, to, message)
}

// UnmarshalRead counts the memory that the decompressed request will need, before decoding it.
func (c frameCodec) UnmarshalRead(ctx context.Context, from io.Reader, message any) error {
	encoded, ok := from.(*bytes.Buffer)
	if !ok {
		encoded = new(bytes.Buffer)
		if _, err := encoded.ReadFrom(from); err != nil {
			return err
		}
	}
	request, ok := message.(proto.Message)
	if !ok {
		return c.StableCodec.UnmarshalRead(ctx, encoded, message)
	}
	in, raw := inboundOf(ctx), encoded.Bytes()
	var weight int
	weight, in.refused = validate.Weigh(raw, c.IsBinary(), request.ProtoReflect().Descriptor())
	if err := in.grow(weight); err != nil {
		return err
	}
	err := c.StableCodec.UnmarshalRead(ctx, encoded, message)
	if err != nil && !c.IsBinary() {
		err = apijson.Retry(raw, request, err)
	}
	if err != nil || c.IsBinary() {
		return err
	}
	in.refused = appdata.CheckNumbers(raw, request)
	return in.refused
}
