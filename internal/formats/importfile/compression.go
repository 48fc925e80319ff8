package importfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// Compression is a way in which an export may be compressed.
type Compression string

// The supported compressions. The values are the names that users type.
const (
	Plain Compression = "none"
	Gzip  Compression = "gzip"
	Zstd  Compression = "zstd"
)

const (
	// zstdWindow is larger than any event, so text that repeats from the previous event compresses to almost nothing.
	zstdWindow = 4 << 20
	// maxZstdWindow limits the memory that decompressing a file may need. The zstd program has the same limit.
	maxZstdWindow = 128 << 20
)

// CompressionOf detects how a file is compressed, without consuming any bytes.
func CompressionOf(file *bufio.Reader) (Compression, error) {
	start, err := file.Peek(4)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return Plain, err
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return Gzip, nil
	case bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")):
		return Zstd, nil
	}
	return Plain, nil
}

// Compressor compresses what is written to it. Close ends the file, and leaves the destination open.
type Compressor interface {
	io.WriteCloser
	Flush() error
}

// Writer returns a Compressor that writes to a destination. It starts no goroutine.
func (c Compression) Writer(to io.Writer) (Compressor, error) {
	switch c {
	case Gzip:
		return gzip.NewWriter(to), nil
	case Zstd:
		return zstd.NewWriter(to, zstd.WithWindowSize(zstdWindow), zstd.WithEncoderConcurrency(1))
	default:
		return uncompressed{to}, nil
	}
}

type uncompressed struct{ io.Writer }

func (uncompressed) Flush() error { return nil }
func (uncompressed) Close() error { return nil }

// Decompress returns the content of a plain, gzip or zstd file. Corrupt data causes a refusal, and
// an error from reading file is returned unchanged. Decompress starts no goroutine.
func Decompress(file io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(file)
	compression, err := CompressionOf(buffered)
	if compression == Plain {
		return buffered, err
	}
	d := &decompressing{source: compressedSource{from: buffered}}
	if compression == Gzip {
		d.content, err = gzip.NewReader(&d.source)
	} else {
		d.content, err = zstd.NewReader(&d.source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	}
	return d, d.explain(err)
}

type decompressing struct {
	source  compressedSource
	content io.Reader
}

func (d *decompressing) Read(into []byte) (int, error) {
	n, err := d.content.Read(into)
	if n > 0 {
		d.source.idle = 0
	}
	return n, d.explain(err)
}

func (d *decompressing) explain(err error) error {
	switch {
	case d.source.err != nil:
		return d.source.err
	case err == nil, errors.Is(err, io.EOF):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return refusal.New(refusal.Invalid, "the compressed file is cut off; export the board again")
	}
	return refusal.New(refusal.Invalid, "the file cannot be decompressed (%s); export the board again", err)
}

// compressedSource reads the compressed bytes and remembers any read error. It refuses a file if
// too many bytes in a row decompress to nothing.
type compressedSource struct {
	from io.Reader
	// idle counts the bytes read since the decompressor last produced output.
	idle int
	err  error
}

func (s *compressedSource) Read(into []byte) (int, error) {
	const maxIdle = 4 << 20
	if s.idle > maxIdle {
		s.err = refusal.New(refusal.Invalid, "the compressed file has %d MiB that hold nothing; export the board again", maxIdle>>20)
		return 0, s.err
	}
	n, err := s.from.Read(into)
	s.idle += n
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}
