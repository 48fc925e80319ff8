package main

import (
	"io"
	"strconv"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestAReplayOfManyBoardsSkipsOnlyWhatIsOlderThanSince(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	a := newApp(process{stdout: io.Discard, stderr: io.Discard})
	a.connection = remote.Connection{URL: server.URL, Token: server.Operator.Token}
	a.client = remote.Dial(a.connection)
	defer a.client.Close()
	write := func() uint64 {
		return remote.SeqOf(server.Operator.Do(t, "b", `{"createList":{"name":"List"}}`).GetPosition())
	}
	server.Operator.NewBoard(t, "b")
	// The search starts at an imported history, whose times are of long ago.
	beforeImport := write()
	environment := map[string]string{"BOARDLOG_URL": server.URL, "BOARDLOG_TOKEN": server.Operator.Token}
	importing := process{stdout: io.Discard, stderr: t.Output(), getenv: func(name string) string { return environment[name] }}
	if run(t.Context(), []string{"import", "trello", "../../internal/formats/trello/testdata/garden.json"}, importing) != 0 {
		t.Fatal("the import failed")
	}
	for end := write(); end < beforeImport+firstTailWindow; {
		end = write()
	}
	for ahead, want := range map[time.Duration]string{-time.Hour: "", time.Hour: strconv.FormatUint(beforeImport, 10)} {
		printer, request := &feedPrinter{app: a, filter: terminal.Filter{Since: time.Now().Add(ahead)}}, new(boardlogv1.ReplayLogRequest)
		if err := printer.skipOlder(t.Context(), request); err != nil || request.GetAfterPosition() != want {
			t.Errorf("for a time %v ahead, got %q and %v, want %q", ahead, request.GetAfterPosition(), err, want)
		}
	}
}
