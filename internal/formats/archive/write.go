// Package archive exports a board as JSON or CSV, and reads the JSON export back.
//
// The JSON export holds every event, and importing it gives the same history. The writer and the
// reader never drop an unknown field: both fail with an error that names the cause. The CSV holds
// the cards, and none of its cells is a formula.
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

// version is the export format's version. Raise it only if a reader of the previous version would misread the file.
const version = 1

// Names looks up users' names by id. It may leave out ids that have none.
type Names func(userIDs []string) (map[string]string, error)

// namesPerLookup is the most ids passed to one call of a Names function.
const namesPerLookup = 200

// WriteJSON streams a board's history, from its first event, holding one event in memory at a
// time. The same history and names always give the same bytes. After an error the output is not
// valid JSON, so it cannot be mistaken for a complete export.
func WriteJSON(w io.Writer, boardID string, events iter.Seq2[*boardlogv1.Event, error], names Names) error {
	return new(Size).WriteJSON(w, boardID, events, names)
}

// WriteJSON works like the package's WriteJSON function, and also counts the events in s. A
// history that is too large to import is still written in full.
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
	fmt.Fprintf(&line, "\n],\"eventCount\":%d,\"people\":%s", count, encodedNames)
	if _, err := line.WriteTo(out); err != nil {
		return err
	}
	if err := s.OpenFile.write(out, s.files.Files()); err != nil {
		return err
	}
	if _, err := out.WriteString("}\n"); err != nil {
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
	// Compact the output, because protojson varies its spacing from build to build.
	return json.Compact(line, encoded)
}

func hasUnknownFields(message proto.Message) (found bool) {
	_ = protorange.Range(message.ProtoReflect(), func(path protopath.Values) error { // Range returns nil on Terminate.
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
