package importfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// Stream reads a boardlog export one JSON value at a time. It refuses the same malformed files as Kind.Open.
//
// It reads at most limits.ExportJSONPerByte bytes for each byte of the events so far, plus limits.ExportSpareBytes.
// This limits memory use and stops a decompression bomb early, without refusing a valid export that compresses well.
type Stream struct {
	decoder *json.Decoder
	text    *meteredText
	value   json.RawMessage
	top     outline
}

// NewStream returns a Stream of a file that is not compressed.
func NewStream(file io.Reader) *Stream {
	text := &meteredText{
		from:    transform.NewReader(file, unicode.BOMOverride(transform.Nop)),
		allowed: int64(limits.ExportSpareBytes.Max), digest: newDigester(),
	}
	return &Stream{decoder: json.NewDecoder(text), text: text}
}

// Members reads the file's top-level object to its end. It calls read with each key except
// "format". read must consume the key's value by calling Value or Elements.
func (s *Stream) Members(read func(key string) error) error {
	first, err := s.decoder.Token()
	if first != json.Delim('{') {
		return s.notAnObject(err)
	}
	for s.decoder.More() {
		token, err := s.decoder.Token()
		if err != nil {
			return s.explain(err)
		}
		key, _ := token.(string)
		if err := s.member(key, read); err != nil {
			return err
		}
	}
	if _, err := s.decoder.Token(); err != nil {
		return s.explain(err)
	}
	if _, err := s.decoder.Token(); !errors.Is(err, io.EOF) {
		return s.explain(errors.New("more follows the export's end"))
	}
	return Own.require(s.top)
}

func (s *Stream) member(key string, read func(key string) error) error {
	if strings.EqualFold(key, "format") {
		value, err := s.Value()
		if err != nil {
			return err
		}
		var format string
		_ = json.Unmarshal(value, &format) // Anything but a string is some other format.
		s.top.Format = format
		return nil
	}
	s.top.note(key)
	return read(key)
}

// Value returns the next value, which is valid JSON in UTF-8. The next call overwrites it.
func (s *Stream) Value() (json.RawMessage, error) {
	if err := s.decoder.Decode(&s.value); err != nil {
		return nil, s.explain(err)
	}
	if !utf8.Valid(s.value) {
		return nil, notUTF8()
	}
	return s.value, nil
}

// Elements calls read for each element of the next value, which must be an array. read returns the
// size of the event that it decoded, which increases how much more of the file may be read.
func (s *Stream) Elements(read func(json.RawMessage) (eventBytes int, err error)) error {
	first, err := s.decoder.Token()
	if err != nil {
		return s.explain(err)
	}
	if first != json.Delim('[') {
		return Own.Refuse("has no list of events")
	}
	for s.decoder.More() {
		value, err := s.Value()
		if err != nil {
			return err
		}
		eventBytes, err := read(value)
		if err != nil {
			return err
		}
		s.text.allowed = min(
			s.text.allowed+int64(eventBytes*limits.ExportJSONPerByte),
			s.decoder.InputOffset()+int64(limits.ExportSpareBytes.Max))
	}
	if _, err := s.decoder.Token(); err != nil {
		return s.explain(err)
	}
	return nil
}

// Digest returns the same hash as the package's Digest function would for the file. Call it after Members.
func (s *Stream) Digest() string { return s.text.digest.sum() }

func (s *Stream) notAnObject(err error) error {
	start := bytes.TrimSpace(s.text.start)
	if s.text.err != nil && !errors.Is(s.text.err, io.EOF) && (len(start) == 0 || start[0] == '"') {
		return s.explain(err)
	}
	if bytes.HasPrefix(start, []byte("[")) {
		return Own.Refuse(notOneObject)
	}
	return Own.Refuse("%s", whyNotAnObject(start, json.Unmarshal(start, new(outline))))
}

// explain returns the refusal for an error of the decoder.
func (s *Stream) explain(err error) error {
	ended := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	_, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case errors.Is(s.text.err, errPastAllowance) && !malformed:
		return s.pastAllowance()
	case s.text.err != nil && !errors.Is(s.text.err, io.EOF) && !errors.Is(s.text.err, errPastAllowance):
		return s.text.err
	case ended:
		return Own.Refuse(cutOff, s.text.bytes)
	}
	unread, _ := io.ReadAll(s.decoder.Buffered()) // It is in memory.
	unread = bytes.TrimLeft(unread, ", \t\r\n")
	line, offset := 1+s.text.lineEnds-bytes.Count(unread, []byte("\n")), s.text.bytes-int64(len(unread))
	return Own.Refuse("has broken JSON in what starts on line %d, at byte %d (%s)", line, offset, err)
}

// pastAllowance returns the refusal for exceeding the read limit. A large file of another kind
// also exceeds that limit, so the message first says if the file is not a boardlog export.
func (s *Stream) pastAllowance() error {
	err := limits.ExportSpareBytes.Passed()
	if refused, ok := errors.AsType[*refusal.Error](err); ok && s.top.Format != OwnFormat {
		refused.Message = "this is not " + Own.name + ": " + refused.Message + "; if it is Trello's, " + Trello.howToImport
	}
	return err
}

var errPastAllowance = errors.New("past the allowance")

// meteredText reads a UTF-8 file up to a byte limit, and counts and hashes the bytes that it reads.
type meteredText struct {
	from           io.Reader
	bytes, allowed int64
	lineEnds       int
	digest         *digester
	// start is the file's first bytes, which tell what kind of file it is.
	start []byte
	// err is why reading ended.
	err error
}

// Read fills the buffer as far as it can. Short reads would be slow, because the JSON decoder
// scans a run of spaces again after every read.
func (t *meteredText) Read(into []byte) (int, error) {
	if t.err == nil && t.bytes >= t.allowed {
		t.err = errPastAllowance
	}
	into = into[:min(int64(len(into)), t.allowed-t.bytes)]
	filled := 0
	for filled < len(into) && t.err == nil {
		var n int
		n, t.err = t.from.Read(into[filled:])
		filled += n
	}
	if filled == 0 {
		return 0, t.err
	}
	text := into[:filled]
	if t.bytes == 0 {
		t.start = bytes.Clone(text)
	}
	t.bytes, t.lineEnds = t.bytes+int64(filled), t.lineEnds+bytes.Count(text, []byte("\n"))
	t.digest.add(text)
	return filled, nil
}
