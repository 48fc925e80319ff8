// Package archive writes a board to files that leave the server, and reads one of them back.
//
// The JSON export holds every event, and an import of it gives the same history. Neither side
// drops a field that it doesn't know: both refuse, and name the cause. The CSV holds the cards, and
// none of its cells is a formula.
package archive

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/formats/importfile"
)

// version rises only if a reader of the one before would misread the file.
const version = 1

// Names looks up users' names by id. It may leave out ids that have none.
type Names func(userIDs []string) (map[string]string, error)

// namesPerLookup is the most ids that a Names is asked for at once.
const namesPerLookup = 200

// WriteJSON writes a board's history, from its first event, as it comes. It holds one event at a
// time, and writes the same bytes for the same history and names. After an error, what has been
// written is not valid JSON, so it cannot pass for a whole export.
func WriteJSON(w io.Writer, boardID string, events iter.Seq2[*boardlogv1.Event, error], names Names) error {
	return new(Size).WriteJSON(w, boardID, events, names)
}

// WriteJSON is the function WriteJSON, and counts what it writes. A history that is too large to
// import is still written whole.
func (s *Size) WriteJSON(w io.Writer, boardID string, events iter.Seq2[*boardlogv1.Event, error], names Names) error {
	out := bufio.NewWriter(w)
	quotedID, err := json.Marshal(boardID)
	if err != nil {
		return err
	}
	var line bytes.Buffer
	fmt.Fprintf(&line, `{"format":%q,"version":%d,"boardId":%s,"events":[`, importfile.OwnFormat, version, quotedID)
	var count uint64
	for event, err := range events {
		if err != nil {
			return err
		}
		count++
		if event.GetSeq() != count {
			return fmt.Errorf("an export needs the whole history, and event %d came in place of %d", event.GetSeq(), count)
		}
		if count > 1 {
			line.WriteByte(',')
		}
		line.WriteByte('\n')
		if err := appendEvent(&line, event); err != nil {
			return err
		}
		if _, err := line.WriteTo(out); err != nil {
			return err
		}
		s.add(event)
	}
	named, err := names.of(s.users)
	if err != nil {
		return err
	}
	encodedNames, err := json.Marshal(named)
	if err != nil {
		return err
	}
	fmt.Fprintf(&line, "\n],\"eventCount\":%d,\"people\":%s}\n", count, encodedNames)
	if _, err := line.WriteTo(out); err != nil {
		return err
	}
	return out.Flush()
}

func appendEvent(line *bytes.Buffer, event *boardlogv1.Event) error {
	if hasUnknownFields(event) {
		return fmt.Errorf("event %d has fields that this build of boardlog doesn't know, and an export would lose them; "+
			"export with a build as new as the server's", event.GetSeq())
	}
	encoded, err := protojson.Marshal(event)
	if err != nil {
		return fmt.Errorf("event %d: %w", event.GetSeq(), err)
	}
	// protojson varies its spacing from build to build.
	return json.Compact(line, encoded)
}

func hasUnknownFields(message proto.Message) (found bool) {
	_ = protorange.Range(message.ProtoReflect(), func(path protopath.Values) error { // Terminate is not returned.
		if inner, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok && len(inner.GetUnknown()) > 0 {
			found = true
			return protorange.Terminate
		}
		return nil
	})
	return found
}

func (n Names) of(people map[string]bool) (map[string]string, error) {
	named := map[string]string{}
	for userIDs := range slices.Chunk(slices.Sorted(maps.Keys(people)), namesPerLookup) {
		found, err := n(userIDs)
		if err != nil {
			return nil, err
		}
		maps.Copy(named, found)
	}
	return named, nil
}
