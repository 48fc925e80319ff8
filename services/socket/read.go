package socket

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/coder/websocket"

	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/server/admission"
	"github.com/boardlog/boardlog/services/pipeline"
)

// incoming implements pipeline.Message.
type incoming struct {
	wire   *wire
	reader io.Reader
}

// await returns the next message, once it has begun to arrive.
func (w *wire) await() (pipeline.Message, error) {
	_, reader, err := w.conn.Reader(context.Background())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errHungUp, err)
	}
	return incoming{wire: w, reader: reader}, nil
}

func (m incoming) IsBinary() bool { return m.wire.format == websocket.MessageBinary }

// Read closes the socket if the message arrives too slowly.
func (m incoming) Read(maxBytes int, take func(bytes int) error) ([]byte, error) {
	timeout := m.wire.receiveTimeout
	slow := time.AfterFunc(timeout, func() { m.wire.close(admission.TooSlow(timeout)) })
	defer slow.Stop()
	var message bytes.Buffer
	for step := pipeline.SmallMessageBytes + 1; ; step = admission.Stride {
		_, err := io.CopyN(&message, m.reader, int64(step))
		switch {
		case message.Len() > maxBytes:
			limit := limits.RequestBytes
			limit.Max = maxBytes
			return nil, limit.Passed()
		case err == io.EOF: //nolint:errorlint // A wrapped EOF ends the connection, not the message.
			return message.Bytes(), nil
		case err != nil:
			return nil, fmt.Errorf("%w: %w", errHungUp, err)
		}
		if err := take(admission.Stride); err != nil {
			return nil, err
		}
		slow.Reset(timeout)
	}
}
