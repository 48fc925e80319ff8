package services

import (
	"context"
	"io"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectproto"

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
