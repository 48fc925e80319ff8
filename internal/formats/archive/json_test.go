package archive_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
	"github.com/boardlog/boardlog/internal/formats/archive"
	"github.com/boardlog/boardlog/internal/formats/importfile"
	"github.com/boardlog/boardlog/internal/formats/importfile/filetest"
)

var (
	target = importfile.Target{
		CallerID: "usr_caller", WorkspaceID: "usr_caller", RequestID: "import-1", Now: time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	asUser     = archive.Adoption{Target: target}
	asOperator = archive.Adoption{Target: target, KeepUsers: true}
)

func version1(t testing.TB) string {
	t.Helper()
	file, err := os.ReadFile("testdata/version1.json")
	if err != nil {
		t.Fatal(err)
	}
	return string(file)
}

// names calls usr_owner "Owner", and knows nobody else.
func names(userIDs []string) (map[string]string, error) {
	if slices.Contains(userIDs, "usr_owner") {
		return map[string]string{"usr_owner": "Owner"}, nil
	}
	return nil, nil
}

func write(events []*boardlogv1.Event, last error) (string, error) {
	var file bytes.Buffer
	err := archive.WriteJSON(&file, "garden", func(yield func(*boardlogv1.Event, error) bool) {
		for _, event := range events {
			if !yield(event, nil) {
				return
			}
		}
		if last != nil {
			yield(nil, last)
		}
	}, names)
	return file.String(), err
}

func tryAdopt(file string, adoption archive.Adoption) (*importfile.Result, error) {
	export, err := archive.ReadJSON(strings.NewReader(file))
	if err != nil {
		return nil, err
	}
	checked, err := export.Adopt(context.Background(), adoption)
	if err != nil {
		return nil, err
	}
	result := &importfile.Result{Checked: checked}
	for event, err := range checked.History {
		if err != nil {
			return nil, err
		}
		result.Events = append(result.Events, event)
	}
	return result, nil
}

func adopt(t testing.TB, file string, adoption archive.Adoption) *importfile.Result {
	t.Helper()
	result, err := tryAdopt(file, adoption)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// The file has a type of event that no build writes.
func TestVersion1IsReadAndWrittenByteForByte(t *testing.T) {
	result := adopt(t, version1(t), asOperator)
	// An import drops the tags, since the new board gets its own.
	for i, tag := range regexp.MustCompile(`"tag":"(\w+)"`).FindAllStringSubmatch(version1(t), -1) {
		result.Events[i].Tag = tag[1]
	}
	if again, err := write(result.Events[:3], nil); err != nil || again != version1(t) {
		t.Errorf("got %s, %v", again, err)
	}
	if len(result.People) != 1 || result.People[0].GetId() != "usr_owner" || result.People[0].GetName() != "Owner" {
		t.Errorf("got the people %v", result.People)
	}
}

func TestBoardLandsPrivateInTheCallersWorkspace(t *testing.T) {
	for adoption, want := range map[archive.Adoption][]string{asUser: {"usr_caller"}, asOperator: {"usr_caller", "usr_owner"}} {
		adoption.TimeZone = "Asia/Tokyo"
		state := adopt(t, version1(t), adoption).State
		var admins []string
		for member := range state.WithPrefix(api.MemberKey("")) {
			admins = append(admins, api.IDOf(member.GetKey()))
		}
		settings := &boardlogv1.Board{Name: "Gemüse", TimeZone: "Asia/Tokyo", WorkspaceId: "usr_caller", Visibility: boardlogv1.Visibility_VISIBILITY_PRIVATE}
		if !slices.Equal(admins, want) || !proto.Equal(state.Board(), settings) {
			t.Errorf("got %v with the members %v, want %v", state.Board(), admins, want)
		}
	}
}

func TestFutureEventsGetTheTimeOfTheImport(t *testing.T) {
	result := adopt(t, strings.ReplaceAll(version1(t), "2024-03-02", "2999-03-02"), asOperator)
	if at := result.Events[2].GetTime().AsTime(); !at.Equal(target.Now) || !strings.Contains(result.Notes[0].GetMessage(), "future") {
		t.Errorf("got %v and %v", at, result.Notes)
	}
}

func TestAlteredExportsAreRefused(t *testing.T) {
	file := version1(t)
	lastEvent := file[strings.Index(file, ",\n{\"seq\":\"3\""):strings.Index(file, "\n],")]
	for _, test := range []struct{ from, to, words string }{
		{`"version":1`, `"version":2,"new":true`, "upgrade the server"},
		{`"version":1,`, ``, "no version"},
		{`"version":1`, `"version":1,"webhooks":[]`, "webhooks"},
		{`"title":"Beans"`, `"title":"Beans","mood":"calm"`, "mood"},
		{lastEvent, ``, "holds 2 events and should hold 3"},
		{`"seq":"2"`, `"seq":"7"`, "event 7 in place of 2"},
		{`"seq":"2"`, `"seq":"2","undoesSeq":"3"`, "undoes"},
		{`"time":"2024-03-02T10:00:00Z",`, ``, "time is missing"},
		{`card.dreamt_up`, `board.purged`, "purged"},
		{`"actorId":"usr_owner"`, `"actorId":"usr_a.*"`, "not a user's id"},
		{`"timeZone":"UTC"`, `"timeZone":"Mars/Olympus"`, "time zone"},
		{`"listId":"todo"`, `"listId":"gone"`, "event 3"},
		{`"time":"2024-03-02`, `"time":"2023-03-02`, "event 3"},
	} {
		_, err := tryAdopt(strings.Replace(file, test.from, test.to, 1), asOperator)
		if refusal.ReasonOf(err) != refusal.Invalid || !strings.Contains(err.Error(), test.words) {
			t.Errorf("with %s: got %v, want a refusal with %q", test.to, err, test.words)
		}
	}
}

func TestExportCutOffAnywhereIsRefused(t *testing.T) {
	file := strings.TrimSpace(version1(t))
	for length := 1; length < len(file); length++ {
		if _, err := tryAdopt(file[:length], asOperator); err == nil || !strings.Contains(err.Error(), "cut off") {
			t.Fatalf("at %d bytes: got %v", length, err)
		}
	}
}

func TestWritingFailsRatherThanLoseAnything(t *testing.T) {
	events := adopt(t, version1(t), asOperator).Events
	if _, err := write(events[1:], nil); err == nil {
		t.Error("a history without its start was written")
	}
	broken := errors.New("connection lost")
	if file, err := write(events, broken); !errors.Is(err, broken) || strings.Contains(file, "eventCount") {
		t.Errorf("got %v and %s", err, file)
	}
	newer := protowire.AppendVarint(protowire.AppendTag(nil, 999, protowire.VarintType), 1)
	events[2].GetChanges()[0].GetAfter().GetCard().ProtoReflect().SetUnknown(newer)
	if _, err := write(events, nil); err == nil || !strings.Contains(err.Error(), "event 3 has fields") {
		t.Errorf("an unknown field gave %v", err)
	}
}

// An import replaces only the fields that are declared to hold a user's id. It could forge any other.
func TestEveryFieldThatIsNamedLikeAUserIsDeclaredAsOne(t *testing.T) {
	namesUser := regexp.MustCompile(`(actor|assignee|author|creator|owner|user)_ids?$|_by$`)
	found := 0
	for field := range schema.FieldsUnder(new(boardlogv1.Event).ProtoReflect().Descriptor()) {
		if !namesUser.MatchString(string(field.Name())) {
			continue
		}
		found++
		if schema.ContentOf(field) != boardlogv1.Content_CONTENT_USER_ID {
			t.Errorf("%s needs the option (holds) = CONTENT_USER_ID", field.FullName())
		}
	}
	if found == 0 {
		t.Error("no field names a user")
	}
}

// FuzzImport holds that a file is refused, or gives a board that is the caller's alone.
func FuzzImport(f *testing.F) {
	f.Add(version1(f))
	f.Fuzz(isRefusedOrTheCallers)
}

// FuzzImportValues holds the same for an export whose keys, ids and texts are mixed up.
func FuzzImportValues(f *testing.F) {
	events, _ := randomHistory(f, 1)
	events = events[:60]
	for events[len(events)-1].GetRequestContinues() {
		events = events[:len(events)-1]
	}
	file, err := write(events, nil)
	if err != nil {
		f.Fatal(err)
	}
	adopt(f, file, asUser)
	sample := filetest.Cut(file)
	for i, value := range []string{"", "null", "-1", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "members/usr_other", "usr_caller", "ROLE_ADMIN", "\x00"} {
		f.Add([]byte{0, byte(i * 29), 0, 0}, value)
		f.Add([]byte{0, byte(i * 13), 0, byte(i*14 + 1)}, value)
	}
	f.Fuzz(func(t *testing.T, edits []byte, value string) { isRefusedOrTheCallers(t, sample.Edited(edits, value)) })
}

func isRefusedOrTheCallers(t *testing.T, file string) {
	result, err := tryAdopt(file, asUser)
	if err != nil {
		if refusal.ReasonOf(err) == boardlogv1.Reason_REASON_UNSPECIFIED {
			t.Fatal(err)
		}
		return
	}
	members := slices.Collect(result.State.WithPrefix(api.MemberKey("")))
	if len(members) != 1 || !proto.Equal(members[0], target.Admin()) || result.State.Board().GetWorkspaceId() != target.WorkspaceID {
		t.Fatalf("got %v with the members %v", result.State.Board(), members)
	}
	filetest.MustEncode(t, result)
}
