//go:build unix

package standalone_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/projections/cards"
	"github.com/boardlog/boardlog/projections/standalone"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// inExample runs the go command in the example's module. It builds as this test was built, to
// find the packages in the cache.
func inExample(t *testing.T, verb string, args ...string) {
	t.Helper()
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append([]string{"-race"}, args...)
	}
	command := exec.CommandContext(t.Context(), "go", append([]string{verb, "-ldflags=-s -w"}, args...)...)
	command.Dir = "../../examples/projection"
	command.Env = append(os.Environ(), "GOWORK=")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("go %s: %v\n%s", verb, err, output)
	}
}

func TestTheExampleRunsFromAModuleOfItsOwn(t *testing.T) {
	program := filepath.Join(t.TempDir(), "comments")
	inExample(t, "build", "-buildvcs=false", "-o", program)
	inExample(t, "test", "-vet=off")

	url := testenv.StartNATS(t).URL()
	server := servertest.Start(t, servertest.WithNATS(url))
	uri, name := testenv.Mongo(t)
	client := servertest.Must(mongo.Connect(options.Client().ApplyURI(uri)))
	defer func() { _ = client.Disconnect(context.Background()) }()
	database := client.Database(name)
	start := func() *exec.Cmd {
		process := exec.CommandContext(t.Context(), program)
		process.Env = []string{
			"BOARDLOG_NATS=" + url, "BOARDLOG_MONGO=" + uri, "BOARDLOG_MONGO_DATABASE=" + name, "GORACE=atexit_sleep_ms=0",
		}
		if err := process.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = process.Wait() })
		return process
	}
	holds := func(what string, texts ...string) {
		t.Helper()
		testenv.Eventually(t, what, func() bool {
			var got []string
			err := database.Collection("comments").Distinct(t.Context(), "text", bson.M{}).Decode(&got)
			slices.Sort(got)
			return err == nil && slices.Equal(got, texts)
		})
	}

	server.Operator.NewBoard(t, "b")
	server.Operator.Do(t, "b", `{"createCard":{"cardId":"c","listId":"todo","title":"Ship"}},
		{"addComment":{"cardId":"c","commentId":"m","text":"secret"}}`)
	first := start()
	holds("what came before it is projected", "secret")

	second := start()
	if err := first.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	server.Operator.Do(t, "b", `{"redact":{"key":"cards/c/comments/m"}}, {"addComment":{"cardId":"c","text":"later"}}`)
	holds("the second takes over", "", "later")

	if err := database.Drop(t.Context()); err != nil {
		t.Fatal(err)
	}
	holds("it is rebuilt", "", "later")
	if err := second.Process.Signal(os.Interrupt); err != nil || second.Wait() != nil {
		t.Fatalf("it did not stop cleanly: %v, %v", err, second.ProcessState)
	}
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	uri, _ := testenv.Mongo(t)
	config := standalone.Config{NATSURL: testenv.StartNATS(t).URL(), MongoURI: uri}
	for want, err := range map[string]error{
		"need the URL":    standalone.Run(t.Context(), standalone.Config{MongoURI: uri}, cards.Projector{}),
		"two projections": standalone.Run(t.Context(), config, cards.Projector{}, cards.Projector{}),
		"has no log":      standalone.Run(t.Context(), config, cards.Projector{}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
