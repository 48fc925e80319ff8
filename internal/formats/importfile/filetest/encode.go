package filetest

import (
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/formats/importfile"
)

// MustEncode fails the test unless the whole import result can be encoded as JSON, which is stricter
// than binary protobuf. An event that cannot be encoded would break every replay of its board.
func MustEncode(t *testing.T, result *importfile.Result) {
	t.Helper()
	_, eventsErr := protojson.Marshal(&boardlogv1.ReplayResponse{Events: result.Events})
	_, notesErr := protojson.Marshal(&boardlogv1.ImportBoardResponse{Notes: result.Notes})
	_, peopleErr := protojson.Marshal(&boardlogv1.ListUsersResponse{Users: result.People})
	if eventsErr != nil || notesErr != nil || peopleErr != nil {
		t.Fatalf("events: %v; notes: %v; people: %v", eventsErr, notesErr, peopleErr)
	}
}
