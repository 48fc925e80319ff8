package usage_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/projections/runner"
	"github.com/boardlog/boardlog/projections/store"
	"github.com/boardlog/boardlog/services"
	"github.com/boardlog/boardlog/services/usage"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func reportOf(t *testing.T, server *servertest.Server, request string) *boardlogv1.GetUsageResponse {
	parsed := servertest.Parse[boardlogv1.GetUsageRequest]("%s", request)
	return servertest.Must(server.Operator.Admin.GetUsage(t.Context(), parsed))
}

func boardsIn(report *boardlogv1.GetUsageResponse) (ids []string) {
	for _, board := range report.GetBoards() {
		ids = append(ids, board.GetBoardId())
	}
	return ids
}

func get(t *testing.T, caller *servertest.Client, url string, wantStatus int, wantLines ...string) string {
	t.Helper()
	answer := servertest.Must(caller.HTTP.Get(url))
	defer answer.Body.Close()
	body := string(servertest.Must(io.ReadAll(answer.Body)))
	missing := slices.DeleteFunc(wantLines, func(line string) bool { return strings.Contains(body, "\n"+line+"\n") })
	if answer.StatusCode != wantStatus || len(missing) > 0 {
		t.Errorf("%s answered %d, and lacks %q", url, answer.StatusCode, missing)
	}
	return body
}

// storedSizes adds up the messages of each board and workspace, as NATS holds them.
func storedSizes(t *testing.T, nats *testenv.NATS) map[eventlog.Key]uint64 {
	conn, sizes := testenv.Connect(t, natsconn.Config{URL: nats.URL()}), map[eventlog.Key]uint64{}
	for from := uint64(1); ; {
		message := servertest.Must(conn.Next(t.Context(), "BOARDLOG", natsconn.AllSubjects, from))
		if message == nil {
			return sizes
		}
		key := eventlog.Key(strings.TrimPrefix(message.Subject, "boardlog.log."))
		sizes[key] += uint64(len(message.Data) + len(message.Header.Get("Boardlog-Commit")))
		from = message.Sequence + 1
	}
}

func TestTheLargestComeFirstWithTheirSizesInTheLog(t *testing.T) {
	t.Parallel()
	nats := testenv.StartNATS(t)
	server := servertest.Start(t, servertest.WithNATS(nats.URL()), servertest.WithMongo())
	user := server.NewUser(t, "user")
	servertest.Must(user.Workspace.SubmitWorkspace(t.Context(), servertest.Parse[boardlogv1.SubmitWorkspaceRequest](
		`{"workspaceId":"team","commands":[{"createWorkspace":{"name":"Team"}}]}`)))
	for id, cards := range map[string]int{"small": 1, "large": 9, "medium": 6, "purged": 12, "tiny": 0, "least": 3} {
		user.NewBoard(t, id)
		user.AddCards(t, id, cards)
	}
	servertest.Must(user.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: "purged"}))
	user.Do(t, "small", `{"transferBoard":{"workspaceId":"team"}}`)
	last := user.Do(t, "medium", `{"transferBoard":{"workspaceId":"team"}}`).GetPosition()
	servertest.Must(user.Query.ListBoards(t.Context(), &boardlogv1.ListBoardsRequest{MinPosition: last}))

	stored := storedSizes(t, nats)
	large, medium := stored[eventlog.Board("large")], stored[eventlog.Board("medium")]
	team := stored[eventlog.Workspace("team")] + medium + stored[eventlog.Board("small")]
	got := reportOf(t, server, `{"limit":2}`)
	var names []string
	for i, store := range got.GetStores() {
		names = append(names, store.GetName())
		isSorted := i == 0 || store.GetBytes() <= got.GetStores()[i-1].GetBytes()
		mayBeEmpty := store.GetName() == "snapshots" || store.GetName() == "index" || store.GetName() == "files"
		if store.Bytes == nil || !isSorted || store.GetBytes() == 0 && !mayBeEmpty {
			t.Errorf("store %d is %v", i, store)
		}
	}
	if slices.Sort(names); strings.Join(names, " ") != "accounts audit heads index log mongodb snapshots state" {
		t.Errorf("the stores are %v", names)
	}
	got.Stores = nil
	want := servertest.Parse[boardlogv1.GetUsageResponse](`{
		"workspaces": [
			{"workspaceId": %[1]q, "bytes": %[2]d, "commits": 5, "boards": 3},
			{"workspaceId": "team", "bytes": %[3]d, "commits": 7, "boards": 2}],
		"boards": [
			{"boardId": "large", "workspaceId": %[1]q, "bytes": %[4]d, "commits": 2},
			{"boardId": "medium", "workspaceId": "team", "bytes": %[5]d, "commits": 3}],
		"workspaceCount": 2, "boardCount": 5}`,
		user.UserID, large+stored[eventlog.Board("tiny")]+stored[eventlog.Board("least")], team, large, medium)
	if !proto.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if one := reportOf(t, server, `{"workspaceId":"team"}`); !slices.Equal(boardsIn(one), []string{"medium", "small"}) {
		t.Errorf("one workspace has %v", one)
	}

	route := server.URL + "/metrics/usage"
	metrics := get(t, server.Operator, route+"?limit=2", http.StatusOK, "boardlog_usage_complete 1",
		fmt.Sprintf(`boardlog_workspace_bytes{workspace="team"} %d`, team),
		fmt.Sprintf(`boardlog_board_bytes{board="medium",workspace="team"} %d`, medium))
	if strings.Count(metrics, "boardlog_board_bytes{") != 2 {
		t.Errorf("a limit of 2 gave %s", metrics)
	}
	get(t, server.Operator, route+"?limit=1001", http.StatusBadRequest)
	get(t, user, route, http.StatusForbidden)
	for scope, status := range map[string]int{
		`"readOnly":true`: http.StatusOK, `"boardIds":["large"]`: http.StatusForbidden,
	} {
		request := servertest.Parse[boardlogv1.CreateTokenRequest](`{"name":"limited","scope":{%s}}`, scope)
		token := servertest.Must(server.Operator.User.CreateToken(t.Context(), request)).GetToken()
		get(t, servertest.Dial(t, server.URL, token), route, status)
	}
	public := get(t, servertest.Dial(t, server.URL, ""), server.URL+"/metrics", http.StatusOK)
	if strings.Count(public, "\nboardlog_store_bytes{") != len(names) || strings.Contains(public, `"team"`) {
		t.Errorf("the public metrics are %s", public)
	}
}

func TestBoardsAreListedWhileMongoDBIsDown(t *testing.T) {
	t.Parallel()
	nats := testenv.StartNATS(t)
	server := servertest.Start(t, servertest.WithNATS(nats.URL()), servertest.With(func(c *services.Config) {
		c.MongoURI, c.Role = fmt.Sprintf("mongodb://127.0.0.1:%d", testenv.FreePort(t)), services.RoleAPI
	}))
	server.Operator.NewBoard(t, "b")
	got := reportOf(t, server, `{}`)
	last := got.GetStores()[len(got.GetStores())-1]
	if last.GetName() != "mongodb" || last.Bytes != nil || last.GetFault() == "" ||
		got.GetWorkspacesFault() == "" || len(got.GetWorkspaces()) > 0 || !slices.Equal(boardsIn(got), []string{"b"}) {
		t.Errorf("got %v", got)
	}
	get(t, server.Operator, server.URL+"/metrics", http.StatusOK, `boardlog_store_bytes{store="mongodb"} NaN`)
}

func TestCommitsThatTheIndexLacksAreReported(t *testing.T) {
	t.Parallel()
	nats := testenv.StartNATS(t)
	first := servertest.Start(t, servertest.WithNATS(nats.URL()))
	first.Operator.NewBoard(t, "whole")
	first.Operator.NewBoard(t, "damaged")
	lost := servertest.Must(api.ParseCursor(first.Operator.AddCards(t, "damaged", 1).GetPosition()))
	first.Operator.AddCards(t, "damaged", 2)
	first.Stop()
	conn := testenv.Connect(t, natsconn.Config{URL: nats.URL()})
	stream := servertest.Must(conn.JetStream.Stream(t.Context(), "BOARDLOG"))
	if err := stream.DeleteMsg(t.Context(), lost.Seq); err != nil {
		t.Fatal(err)
	}

	log := servertest.Must(eventlog.Open(t.Context(), conn, testenv.Logger(t)))
	feed := servertest.Must(log.Follow(t.Context()))
	indexer := log.OpenIndex(t.Context(), feed, eventlog.IndexConfig{Dir: t.TempDir()})
	t.Cleanup(indexer.Close)
	meter := usage.New(usage.Config{
		Sizes: indexer.Sizes, FileBytes: func(context.Context) (map[string]uint64, error) { return nil, nil },
		Find: func(context.Context, string, runner.Read, store.Query) ([]store.Document, error) { return nil, nil },
	})
	if got := servertest.Must(meter.Report(t.Context(), nil)); !got.GetIndexFilling() || got.GetUncountedCommits() != 3 {
		t.Errorf("before the index was filled: %v", got)
	}
	testenv.Background(t, indexer.Run)
	testenv.Eventually(t, "the index is filled", func() bool { return indexer.Behind() == 0 })
	got := servertest.Must(meter.Report(t.Context(), nil))
	if got.GetIndexFilling() || got.GetUncountedCommits() != 2 || !slices.Equal(boardsIn(got), []string{"whole"}) {
		t.Errorf("with a damaged board: %v", got)
	}
	unknown := got.GetWorkspaces()
	if len(unknown) != 1 || unknown[0].GetWorkspaceId() != "" || unknown[0].GetBoards() != 1 {
		t.Errorf("a board that has no document is in %v", unknown)
	}
}
