package server

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/system/mongod"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

func testWritesAndReplayGoOnWhileMongoDBIsDown(t *testing.T) {
	program, dir := servertest.Must(mongod.Find()), t.TempDir()
	database := servertest.Must(mongod.Start(t.Context(), program, dir))
	t.Cleanup(func() { database.Stop() })
	node := servertest.Start(t, servertest.With(func(c *services.Config) { c.MongoURI = database.URI() }))
	start := node.Operator.NewBoard(t, "b")
	servertest.Must(node.Operator.Query.ListBoards(t.Context(), &boardlogv1.ListBoardsRequest{MinPosition: start.GetPosition()}))

	database.Stop()
	node.Stop()
	user := node.Another(t).Operator
	added := user.Do(t, "b", `{"createCard":{"cardId":"c","listId":"todo","title":"Written meanwhile"}}`)
	sameEvents(t, user.History(t, "b", start.GetCursor()), added.GetEvents())
	request := &boardlogv1.GetCardRequest{BoardId: "b", CardId: "c", MinPosition: added.GetPosition()}
	_, err := user.Query.GetCard(t.Context(), request)
	servertest.Refused(t, err, refusal.Unavailable)

	database = servertest.Must(mongod.Start(t.Context(), program, dir))
	testenv.Eventually(t, "the documents catch up", func() bool {
		answer, _ := user.Query.GetCard(t.Context(), request)
		return answer.GetCard().GetTitle() == "Written meanwhile"
	})
}

func TestANewInstallHasItsDocumentsBeforeItServes(t *testing.T) {
	t.Parallel()
	operator := servertest.Start(t, servertest.WithMongo()).Operator
	projections := servertest.Must(operator.Admin.ListProjections(t.Context(), &boardlogv1.ListProjectionsRequest{})).GetProjections()
	if len(projections) == 0 || slices.ContainsFunc(projections, func(p *boardlogv1.Projection) bool { return p.GetLive() == nil }) {
		t.Fatalf("the projections are %v", projections)
	}
}

func TestAFullStoreRefusesWritesAndLosesNothing(t *testing.T) {
	t.Parallel()
	nats := testenv.StartNATS(t, func(options *server.Options) { options.JetStreamMaxStore = 1 << 20 })
	user := servertest.Start(t, servertest.WithNATS(nats.URL())).Operator
	acknowledged := user.NewBoard(t, "b").GetEvents()
	for range 100 {
		answer, err := user.Try(t, "b", `{"createCard":{"listId":"todo","title":"A card","description":%q}}`, strings.Repeat("x", 60_000))
		if err != nil {
			servertest.Refused(t, err, refusal.Unavailable)
			sameEvents(t, user.History(t, "b", ""), acknowledged)
			return
		}
		acknowledged = append(acknowledged, answer.GetEvents()...)
	}
	t.Fatal("the store never filled")
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	inUse := servertest.Start(t).Config.DataDir
	outside := func(change func(*server.Options)) services.Config {
		return services.Config{NATS: services.NATSConfig{URL: testenv.StartNATS(t, change).URL()}}
	}
	for want, config := range map[string]services.Config{
		"another boardlog is using": {DataDir: inUse},
		"needs a place":             {},
		"outside cluster":           {DataDir: t.TempDir(), NATS: services.NATSConfig{Replicas: 3}},
		"plain path":                {DataDir: t.TempDir(), BasePath: "/a b"},
		"with no path":              {DataDir: t.TempDir(), AllowedOrigins: []string{"https://app.example/"}},
		"negative":                  {DataDir: t.TempDir(), MaxWait: -1},
		"connect to NATS":           {NATS: services.NATSConfig{URL: fmt.Sprint("nats://127.0.0.1:", testenv.FreePort(t))}},
		"max_payload":               outside(func(options *server.Options) { options.MaxPayload = 1 << 20 }),
		"no JetStream":              outside(func(options *server.Options) { options.JetStream = false }),
		"uthorization":              outside(func(options *server.Options) { options.Authorization = "secret" }),
	} {
		config.Logger = testenv.Logger(t)
		node, err := services.Open(t.Context(), config)
		if err == nil {
			node.Close()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
