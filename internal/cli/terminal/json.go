package terminal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/formats/apijson"
)

// Message makes a protobuf message part of a larger JSON value.
type Message struct{ proto.Message }

// MarshalJSON gives standard protobuf JSON.
func (m Message) MarshalJSON() ([]byte, error) { return protojson.Marshal(m.Message) }

// JSON encodes value as one line of JSON. Characters that would control a terminal are escaped, not removed, so
// decoding gives back the exact text.
func JSON(value any) ([]byte, error) {
	if message, ok := value.(proto.Message); ok {
		value = Message{message}
	}
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	line := make([]byte, 0, plain.Len())
	for _, r := range plain.String() {
		if r >= 0x7f && acts(r) {
			line = fmt.Appendf(line, `\u%04x`, r)
		} else {
			line = append(line, string(r)...)
		}
	}
	return line, nil
}

// ReadCommands reads commands as JSON: objects, or arrays of them, one after another.
func ReadCommands(input io.Reader) ([]*boardlogv1.Command, error) {
	text, err := io.ReadAll(
		io.LimitReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), int64(limits.RequestBytes.Max)+1),
	)
	if err != nil {
		return nil, fmt.Errorf("read the commands: %w", err)
	}
	if len(text) > limits.RequestBytes.Max {
		return nil, limits.RequestBytes.Passed()
	}
	var commands []*boardlogv1.Command
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("the commands are not JSON: %w; in a shell, put single quotes around them", err)
		}
		var objects []json.RawMessage
		if json.Unmarshal(value, &objects) != nil {
			objects = []json.RawMessage{value}
		}
		for _, object := range objects {
			command := new(boardlogv1.Command)
			if err := apijson.Unmarshal(object, command); err != nil {
				return nil, fmt.Errorf("command %d cannot be read: %w; `boardlog submit --help` has examples", len(commands)+1, err)
			}
			commands = append(commands, command)
		}
	}
	if len(commands) == 0 {
		return nil, errors.New("there are no commands: give them as an argument or on standard input")
	}
	return commands, nil
}
