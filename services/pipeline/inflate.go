package pipeline

import (
	"io"

	"connectrpc.com/connect/v2"

	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/server/admission"
)

// fewAtOnce is a compressor that inflates only so many requests at once, since a request's true
// size can be counted only afterwards. Inflating needs no I/O, so the wait is short.
type fewAtOnce struct {
	connect.Compressor
	slots admission.Slots
}

func (c fewAtOnce) Decompress(from io.Reader) (io.ReadCloser, error) {
	c.slots <- struct{}{}
	packed := &countingReader{from: from}
	inflated, err := c.Compressor.Decompress(packed)
	if err != nil {
		c.slots.Free()
		return nil, err
	}
	return &inflating{ReadCloser: inflated, slots: c.slots, packed: packed}, nil
}

type countingReader struct {
	from  io.Reader
	bytes int
}

func (r *countingReader) Read(into []byte) (int, error) {
	n, err := r.from.Read(into)
	r.bytes += n
	return n, err
}

// inflating refuses a body whose compression ratio is so high that a small upload could fill memory.
type inflating struct {
	io.ReadCloser
	slots  admission.Slots
	packed *countingReader
	bytes  int
}

func (i *inflating) Read(into []byte) (int, error) {
	if i.bytes > limits.RequestBytes.Max && i.bytes/limits.Inflation.Max > i.packed.bytes {
		return 0, limits.Inflation.Passed()
	}
	n, err := i.ReadCloser.Read(into)
	i.bytes += n
	return n, err
}

func (i *inflating) Close() error {
	defer i.slots.Free()
	return i.ReadCloser.Close()
}
