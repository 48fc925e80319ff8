package importer_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func garden() *boardlogv1.ImportTrelloRequest {
	return &boardlogv1.ImportTrelloRequest{File: servertest.Must(os.ReadFile("../../internal/formats/trello/testdata/garden.json"))}
}

func importTrello(t *testing.T, user *servertest.Client, request *boardlogv1.ImportTrelloRequest) *boardlogv1.ImportTrelloResponse {
	t.Helper()
	response, err := user.Import.ImportTrello(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

func nameOf(t *testing.T, user *servertest.Client, userID string) string {
	return servertest.Must(user.User.GetUserNames(t.Context(),
		&boardlogv1.GetUserNamesRequest{UserIds: []string{userID}})).GetNames()[userID]
}

// stored counts the server's users and the events of its whole log.
func stored(t *testing.T, server *servertest.Server) (users, events int) {
	t.Helper()
	stream := servertest.Must(server.Operator.Replay.ReplayLog(t.Context(), &boardlogv1.ReplayLogRequest{}))
	for {
		page, err := stream.Receive()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		events += len(page.GetEvents())
	}
	return len(servertest.Must(server.Operator.User.ListUsers(t.Context(), &boardlogv1.ListUsersRequest{})).GetUsers()), events
}

func TestImportedBoardCanBeReadQueriedAndEdited(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, servertest.WithMongo())
	user, request := server.NewUser(t, "Importer"), garden()
	request.TimeZone = "Asia/Kathmandu"
	done := importTrello(t, user, request)

	records, cursor := user.Records(t, done.GetBoardId())
	history := user.History(t, done.GetBoardId(), "")
	servertest.Records{}.Apply(history...).MustEqual(t, records)
	want := servertest.Parse[boardlogv1.ImportCounts](`{"lists":4,"cards":4,"comments":1,"labels":1,"checklists":1,"checklistItems":1,
		"attachments":1,"fields":5,"fieldValues":5,"people":2,"moves":2,"events":%d}`, len(history))
	if !proto.Equal(done.GetCounts(), want) || done.GetCursor() != cursor || done.GetName() != "Garden – Gemüse 🌱" {
		t.Errorf("got %v, want the cursor %s and the counts %v", done, cursor, want)
	}
	if offset := history[0].GetUtcOffsetSeconds(); offset != 5*3600+45*60 {
		t.Errorf("the first event's offset is %d", offset)
	}
	if name := nameOf(t, user, records["cards/beans"].GetCard().GetCreatorId()); name != "First Gardener" {
		t.Errorf("the card's creator is %q", name)
	}
	found := servertest.Must(user.Query.GetCard(t.Context(), &boardlogv1.GetCardRequest{
		BoardId: done.GetBoardId(), CardId: "beans", MinPosition: done.GetPosition(),
	}))
	if found.GetCard().GetListName() != "Done" {
		t.Errorf("got the document %v", found)
	}
	user.Do(t, done.GetBoardId(),
		`{"moveCard":{"cardId":"beans","listId":"todo"}}, {"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}`, server.Operator.UserID)
}

func TestImportCutOffAndRunAgainGivesOneWholeBoard(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	user := server.NewUser(t, "Importer")
	// Ever later deadlines cut the import off at different points, until one is long enough.
	for wait := 100 * time.Microsecond; wait < time.Minute; wait += wait / 2 {
		ctx, cancel := context.WithTimeout(t.Context(), wait)
		_, err := user.Import.ImportTrello(ctx, garden())
		if cancel(); err == nil {
			break
		}
	}
	done := importTrello(t, user, garden())
	if users, events := stored(t, server); !done.GetAlreadyImported() || users != 4 || events != int(done.GetCounts().GetEvents()) {
		t.Errorf("the server has %d users and %d events after %v", users, events, done)
	}
}

func TestSameImportOnTwoNodesAtOnceGivesOneBoard(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, servertest.WithNATS(testenv.StartNATS(t).URL()))
	user := server.NewUser(t, "Importer")
	var answers [2]*boardlogv1.ImportTrelloResponse
	var both sync.WaitGroup
	for i, client := range []*servertest.Client{user, server.Another(t).As(t, user)} {
		both.Go(func() { answers[i] = servertest.Must(client.Import.ImportTrello(t.Context(), garden())) })
	}
	both.Wait()
	if answers[0].GetPosition() != answers[1].GetPosition() || answers[0].GetAlreadyImported() == answers[1].GetAlreadyImported() {
		t.Errorf("got %v", answers)
	}
}

func TestRetryGetsTheFirstAnswerUntilTheBoardIsPurged(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	user := server.NewUser(t, "Importer")
	first := importTrello(t, user, garden())
	user.Do(t, first.GetBoardId(), `{"deleteCard":{"cardId":"beans"}}`)

	resaved := &boardlogv1.ImportTrelloRequest{
		File: append([]byte("\uFEFF"), bytes.ReplaceAll(garden().GetFile(), []byte("\n"), []byte("\r\n"))...),
	}
	first.AlreadyImported = true
	if again := importTrello(t, user, resaved); !proto.Equal(again, first) {
		t.Errorf("got %v, want %v", again, first)
	}
	if other := importTrello(t, server.NewUser(t, "Other"), garden()); other.GetAlreadyImported() ||
		other.GetBoardId() == first.GetBoardId() {
		t.Errorf("another user got %v", other)
	}

	servertest.Must(user.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: first.GetBoardId()}))
	second := importTrello(t, user, garden())
	if second.GetAlreadyImported() || second.GetBoardId() == first.GetBoardId() ||
		importTrello(t, user, garden()).GetBoardId() != second.GetBoardId() {
		t.Errorf("after the purge, got %v", second)
	}
}

func TestImportIntoANamedBoardAndWorkspace(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	user, request := server.NewUser(t, "Importer"), garden()
	servertest.Must(user.Workspace.SubmitWorkspace(t.Context(), servertest.Parse[boardlogv1.SubmitWorkspaceRequest](
		`{"workspaceId":"team","commands":[{"createWorkspace":{"name":"Team"}}]}`)))
	request.BoardId, request.WorkspaceId = "garden", "team"
	importTrello(t, user, request)
	if records, _ := user.Records(t, "garden"); records[api.BoardKey].GetBoard().GetWorkspaceId() != "team" {
		t.Errorf("got %v", records[api.BoardKey])
	}
	if !importTrello(t, user, request).GetAlreadyImported() {
		t.Error("the retry made a board")
	}
}

func TestRefusedImportWritesNothing(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	user, other := server.NewUser(t, "Importer"), server.NewUser(t, "Other")
	auditor := server.Operator.NewUser(t, "Auditor", boardlogv1.ServerRole_SERVER_ROLE_AUDITOR)
	user.NewBoard(t, "mine")
	user.AddCards(t, "mine", 100)
	other.NewBoard(t, "theirs")
	servertest.Must(other.Workspace.SubmitWorkspace(t.Context(), servertest.Parse[boardlogv1.SubmitWorkspaceRequest](
		`{"workspaceId":"team","commands":[{"createWorkspace":{"name":"Team"}},{"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}]}`, user.UserID)))
	users, events := stored(t, server)

	type request = boardlogv1.ImportTrelloRequest
	file := garden().GetFile()
	comment := `{"type":"commentCard","data":{"card":{"id":"beans"},"text":"` + strings.Repeat("x", 60_000) + `"}},`
	for _, test := range []struct {
		caller  *servertest.Client
		request *request
		reason  boardlogv1.Reason
	}{
		{user, &request{}, refusal.Invalid},
		{user, &request{File: file[:len(file)-10]}, refusal.Invalid},
		{user, &request{File: export(t, user, "mine")}, refusal.Invalid},
		{
			user, &request{
				File: bytes.Replace(file, []byte(`"actions": [`), []byte(`"actions": [`+strings.Repeat(comment, 40)),
					1),
			}, refusal.Full,
		},
		{user, &request{File: file, TimeZone: "Mars/Olympus"}, refusal.Invalid},
		{user, &request{File: file, BoardId: "mine"}, refusal.IDTaken},
		{user, &request{File: file, BoardId: "theirs"}, refusal.IDTaken},
		{user, &request{File: file, WorkspaceId: "team"}, refusal.Forbidden},
		{user, &request{File: file, WorkspaceId: other.UserID}, refusal.NotFound},
		{auditor, &request{File: file}, refusal.Forbidden},
	} {
		_, err := test.caller.Import.ImportTrello(t.Context(), test.request)
		servertest.Refused(t, err, test.reason)
	}
	if usersAfter, eventsAfter := stored(t, server); usersAfter != users || eventsAfter != events {
		t.Errorf("%d users and %d events became %d and %d", users, events, usersAfter, eventsAfter)
	}
}
