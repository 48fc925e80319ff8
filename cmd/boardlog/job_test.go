//go:build unix

package main

import (
	"bytes"
	"strings"
	"testing"

	"github.com/boardlog/boardlog/internal/system/mongod"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/projections/store"
)

func TestJobsRunWithNoServer(t *testing.T) {
	t.Parallel()
	url := testenv.StartNATS(t).URL()
	server := servertest.Start(t, servertest.WithNATS(url))
	server.Operator.NewBoard(t, "b")
	server.Stop()
	database := servertest.Must(mongod.Start(t.Context(), servertest.Must(mongod.Find()), t.TempDir()))
	defer database.Stop()
	exits := func(wantCode int, want string, args ...string) {
		t.Helper()
		var stdout, stderr bytes.Buffer
		environment := map[string]string{"BOARDLOG_MONGO": database.URI()}
		code := run(t.Context(), append([]string{args[0], "--nats", url}, args[1:]...), process{strings.NewReader(""), &stdout, &stderr, func(name string) string { return environment[name] }})
		if code != wantCode || !strings.Contains(stdout.String()+stderr.String(), want) {
			t.Fatalf("%v exited with %d:\n%s%s", args, code, &stdout, &stderr)
		}
	}
	// The job's first fill may end before the request is stored, and would then become the previous generation.
	exits(0, "boards: rebuilt from 3 events", "rebuild", "--keep", "0s")
	exits(0, "all agree", "verify")
	exits(0, "nobody", "projections")

	// A mistyped database is refused, and stays empty, so it is refused every time.
	for _, command := range [][]string{{"rebuild"}, {"verify", "--repair"}, {"verify"}, {"revert"}, {"projections"}, {"rebuild"}} {
		exits(exitFailure, `"boardlgo" has no documents, and this log's are in ["boardlog"]`, append(command, "--mongo-database", "boardlgo")...)
	}
	exits(0, "boards: rebuilt from 3 events", "rebuild", "boards", "--mongo-database", "next", "--new-database")
	exits(0, "workspaces: rebuilt", "rebuild", "workspaces", "--mongo-database", "next")
	exits(0, "in_uri=other in_use=boardlog", "verify", "--mongo", database.URI()+"/other")

	// Another log's first fill is no mistake.
	otherURL := testenv.StartNATS(t).URL()
	servertest.Start(t, servertest.WithNATS(otherURL)).Stop()
	exits(0, "this database has no documents yet", "rebuild", "boards", "--mongo-database", "second", "--nats", otherURL)

	documents := servertest.Must(store.OpenMongo(t.Context(), database.URI(), "boardlog"))
	defer documents.Close()
	if err := documents.Collection(servertest.Must(documents.Published(t.Context(), "boards"))).Purge(t.Context(), "board.b"); err != nil {
		t.Fatal(err)
	}
	exits(exitDiffers, "would change 1 of 1 document", "rebuild", "boards", "--no-switch")
	exits(exitDiffers, "boards document b: is missing\n", "verify")
	exits(0, "boards document b: is missing (repaired)", "verify", "--repair", "--board", "b")
	exits(exitFailure, "no previous generation", "revert", "boards")
}
