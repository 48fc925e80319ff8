package archive

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"google.golang.org/protobuf/encoding/protodelim"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/formats/importfile"
)

// spool keeps events compressed in memory, so that they can be read more than once. A long history compresses well,
// so this uses little memory. A temporary file could leave text on disk that a redaction or purge would miss.
type spool struct {
	compressor importfile.Compressor
	pieces     pieces
}

// pieces is a buffer that grows without copying the data that it already holds.
type pieces [][]byte

func (p *pieces) Write(data []byte) (int, error) {
	*p = append(*p, bytes.Clone(data))
	return len(data), nil
}

func newSpool() (*spool, error) {
	s := new(spool)
	var err error
	s.compressor, err = importfile.Zstd.Writer(&s.pieces)
	return s, err
}

func (s *spool) add(event *boardlogv1.Event) error {
	_, err := protodelim.MarshalTo(s.compressor, event)
	return err
}

// finish returns the events that were added. Each iteration decodes new copies of them.
func (s *spool) finish() (importfile.History, error) {
	err := s.compressor.Close()
	return s.pieces.events, err
}

func (p pieces) events(yield func(*boardlogv1.Event, error) bool) {
	readers := make([]io.Reader, len(p))
	for i, piece := range p {
		readers[i] = bytes.NewReader(piece)
	}
	content, err := importfile.Decompress(io.MultiReader(readers...))
	if err != nil {
		yield(nil, err)
		return
	}
	for from := bufio.NewReaderSize(content, 256<<10); ; {
		event := new(boardlogv1.Event)
		err := protodelim.UnmarshalFrom(from, event)
		if errors.Is(err, io.EOF) || !yield(event, err) || err != nil {
			return
		}
	}
}
