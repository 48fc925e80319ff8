package archive

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/appdata"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/importfile"
)

var userIDPattern = regexp.MustCompile("^" + board.UserIDPrefix + "[A-Za-z0-9_-]{1,60}$")

// Export is the content of a JSON export.
type Export struct {
	// Digest identifies the content, whatever its spacing and encoding.
	Digest string
	// UserIDs lists the users that the events mention. People maps their ids to the names in the file.
	UserIDs []string
	People  map[string]string

	events importfile.History
	count  uint64
	// files holds the stored files, by their ids in the events.
	files map[string]*boardlogv1.File
}

// ReadJSON reads an uncompressed export. It decodes one event at a time, and keeps the events compressed in memory. It
// refuses a field that this build doesn't know, since such a field could hold content, name a user or grant access.
// It passes over uploaded files.
func ReadJSON(file io.Reader) (*Export, error) { return ReadJSONWithFiles(file, nil) }

// ReadJSONWithFiles is ReadJSON, and streams each uploaded file to sink.
func ReadJSONWithFiles(file io.Reader, sink FileSink) (*Export, error) {
	events, err := newSpool()
	if err != nil {
		return nil, err
	}
	r := &reader{stream: importfile.NewStream(file), spool: events, sink: sink, files: map[string]*boardlogv1.File{}}
	if err := r.stream.Members(r.member); err != nil {
		return nil, err
	}
	switch {
	case r.version > version:
		return nil, tooNew(r.version)
	case r.unreadable != nil:
		return nil, unreadable("the export", r.unreadable)
	case r.version != version:
		return nil, damaged("it states no version")
	case r.count == 0:
		return nil, damaged("it holds no events")
	case r.count != r.statedCount:
		return nil, damaged("it holds %d events and should hold %d", r.count, r.statedCount)
	}
	export := &Export{
		Digest: r.stream.Digest(), UserIDs: slices.Sorted(maps.Keys(r.size.users)), People: r.people,
		count: r.count, files: r.files,
	}
	for _, userID := range export.UserIDs {
		if !userIDPattern.MatchString(userID) {
			return nil, damaged("%q is not a user's id", importfile.Cut(userID, 100))
		}
	}
	export.events, err = events.finish()
	return export, err
}

// reader reads the members of an export's top-level JSON object, in any order.
type reader struct {
	stream *importfile.Stream
	spool  *spool
	sink   FileSink
	files  map[string]*boardlogv1.File

	version     int
	statedCount uint64
	people      map[string]string
	// unreadable is the first error outside the events. It is reported only at the end, because the
	// rest of the file may show a better cause: the file has a newer version, or is not an export.
	unreadable error

	count uint64
	size  Size
}

func (r *reader) member(key string) error {
	name := strings.ToLower(key)
	if name == "events" {
		if r.version > version {
			return tooNew(r.version)
		}
		return r.stream.Elements(r.event)
	}
	if name == "files" && r.version <= version && r.count > 0 {
		return r.readFiles()
	}
	value, err := r.stream.Value()
	if err != nil {
		return err
	}
	switch name {
	case "version":
		err = json.Unmarshal(value, &r.version)
	case "boardid":
		err = json.Unmarshal(value, new(string))
	case "eventcount":
		err = json.Unmarshal(value, &r.statedCount)
	case "people":
		err = json.Unmarshal(value, &r.people)
	case "files":
		err = errors.New("it must come after the events")
	default:
		err = errors.New("unknown field")
	}
	if err != nil && r.unreadable == nil {
		r.unreadable = fmt.Errorf("%.80s: %w", key, err)
	}
	return nil
}

func (r *reader) event(encoded json.RawMessage) (bytes int, err error) {
	// An event's JSON is at most six times its protobuf size. Checking before decoding limits the memory used.
	const mostJSONPerByte = 6
	if err := limits.RequestEventBytes.Check(len(encoded) / mostJSONPerByte); err != nil {
		return 0, err
	}
	r.count++
	event := new(boardlogv1.Event)
	if err := protojson.Unmarshal(encoded, event); err != nil {
		return 0, unreadable(fmt.Sprint("event ", r.count), err)
	}
	if err := appdata.CheckNumbers(encoded, event); err != nil {
		return 0, err
	}
	if event.GetSeq() != r.count {
		return 0, damaged("it has event %d in place of %d", event.GetSeq(), r.count)
	}
	event.Tag = "" // The new board gets new tags.
	if err := limits.RequestEventBytes.Check(proto.Size(event)); err != nil {
		return 0, err
	}
	bytes = r.size.add(event)
	if err := r.size.checkSoFar(); err != nil {
		return 0, err
	}
	return bytes, r.spool.add(event)
}

func tooNew(found int) error {
	return refusal.New(refusal.Invalid,
		"the export is of version %d, and this server reads version %d; upgrade the server", found, version)
}

func damaged(cause string, args ...any) error {
	return refusal.New(refusal.Invalid, "the export is damaged: %s; export the board again", fmt.Sprintf(cause, args...))
}

func unreadable(part string, err error) error {
	const shownCharacters = 200
	return refusal.New(refusal.Invalid, "%s cannot be read without loss (%q); if a newer boardlog wrote the file, "+
		"upgrade this server, and otherwise export the board again", part, importfile.Cut(err.Error(), shownCharacters))
}
