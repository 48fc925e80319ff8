package archive

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/board"
	"github.com/boardlog/boardlog/internal/importfile"
	"github.com/boardlog/boardlog/internal/limits"
	"github.com/boardlog/boardlog/internal/refusal"
)

var userIDPattern = regexp.MustCompile("^" + board.UserIDPrefix + "[A-Za-z0-9_-]{1,60}$")

// Export is the content of a JSON export.
type Export struct {
	Events []*boardlogv1.Event
	// UserIDs are the users that the events name, and People the names that the file has for them.
	UserIDs []string
	People  map[string]string
}

// envelope is an export with its events still encoded.
type envelope struct {
	Format     string            `json:"format"`
	Version    int               `json:"version"`
	BoardID    string            `json:"boardId"`
	Events     json.RawMessage   `json:"events"`
	EventCount int               `json:"eventCount"`
	People     map[string]string `json:"people"`
}

// ReadJSON reads a text from importfile.Own.Open. It refuses one with a field that this build
// doesn't know, since such a field could hold content, name a user or grant access.
func ReadJSON(text []byte) (*Export, error) {
	var file envelope
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&file)
	switch {
	case file.Version > version:
		return nil, refusal.New(refusal.Invalid,
			"the export is of version %d, and this server reads version %d; upgrade the server", file.Version, version)
	case err != nil:
		return nil, unreadable("the export", err)
	case file.Version != version:
		return nil, damaged("it states no version")
	}
	events, err := readEvents(file.Events)
	if err != nil {
		return nil, err
	}
	if len(events) != file.EventCount {
		return nil, damaged("it holds %d events and should hold %d", len(events), file.EventCount)
	}
	userIDs, err := usersIn(events)
	if err != nil {
		return nil, err
	}
	return &Export{Events: events, UserIDs: userIDs, People: file.People}, nil
}

func readEvents(array []byte) ([]*boardlogv1.Event, error) {
	// JSON takes up to six bytes for one. Checking first bounds what a single event can allocate.
	const mostJSONPerByte = 6
	decoder := json.NewDecoder(bytes.NewReader(array))
	if start, err := decoder.Token(); err != nil || start != json.Delim('[') || !decoder.More() {
		return nil, damaged("it holds no events")
	}
	var events []*boardlogv1.Event
	var encoded json.RawMessage
	for decoder.More() {
		seq, event := uint64(len(events))+1, new(boardlogv1.Event)
		if err := decoder.Decode(&encoded); err != nil {
			return nil, unreadable(fmt.Sprint("event ", seq), err)
		}
		if err := limits.RequestEventBytes.Check(len(encoded) / mostJSONPerByte); err != nil {
			return nil, err
		}
		if err := protojson.Unmarshal(encoded, event); err != nil {
			return nil, unreadable(fmt.Sprint("event ", seq), err)
		}
		if event.GetSeq() != seq {
			return nil, damaged("it has event %d in place of %d", event.GetSeq(), seq)
		}
		events = append(events, event)
	}
	return events, nil
}

func usersIn(events []*boardlogv1.Event) ([]string, error) {
	named := map[string]bool{}
	for _, event := range events {
		collectUsers(event, named)
	}
	userIDs := slices.Sorted(maps.Keys(named))
	for _, userID := range userIDs {
		if !userIDPattern.MatchString(userID) {
			return nil, damaged("%q is not a user's id", importfile.Cut(userID, 100))
		}
	}
	return userIDs, importfile.PeopleLimit.Check(len(userIDs))
}

func damaged(cause string, args ...any) error {
	return refusal.New(refusal.Invalid, "the export is damaged: %s; export the board again", fmt.Sprintf(cause, args...))
}

func unreadable(part string, err error) error {
	const shownCharacters = 200
	return refusal.New(refusal.Invalid, "%s cannot be read without loss (%q); if a newer boardlog wrote the file, "+
		"upgrade this server, and otherwise export the board again", part, importfile.Cut(err.Error(), shownCharacters))
}
