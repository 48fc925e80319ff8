//go:build unix

package mongod

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"go.uber.org/goleak"
)

// parentVariable makes the test binary start a mongod under the named directory, and wait to be killed.
const parentVariable = "MONGOD_TEST_PARENT_OF"

func TestMain(m *testing.M) {
	if dir := os.Getenv(parentVariable); dir != "" {
		server, err := Start(context.Background(), os.Args[1], dir)
		if err != nil {
			panic(err)
		}
		fmt.Println(server.URI())
		_, _ = io.Copy(io.Discard, os.Stdin)
		server.Stop()
		return
	}
	goleak.VerifyTestMain(m)
}

func TestFind(t *testing.T) {
	onPath, named := script(t, "exit 0"), script(t, "exit 0")
	for _, test := range []struct{ name, variable, path, want string }{
		{"the variable wins", named, filepath.Dir(onPath), named},
		{"PATH otherwise", "", filepath.Dir(onPath), onPath},
		{"neither", "", t.TempDir(), "no mongod found"},
		{"a wrong variable is not passed over", named + "x", filepath.Dir(onPath), "BOARDLOG_MONGOD does not name a program"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Setenv(Variable, test.variable)
			t.Setenv("PATH", test.path)
			got, err := Find()
			if err != nil {
				got = err.Error()
			}
			if !strings.HasPrefix(got, test.want) || errors.Is(err, ErrNotFound) != (test.name == "neither") {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestFailedStartNamesTheCause(t *testing.T) {
	_, err := Start(t.Context(), script(t, "echo 'libssl.so.3: not found' >&2; exit 127"), t.TempDir())
	if err == nil || !strings.Contains(err.Error(), "exit status 127: libssl.so.3: not found") {
		t.Fatalf("got %v", err)
	}
}

func TestDiesWithAKilledParent(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	parent := exec.CommandContext(t.Context(), os.Args[0], realProgram(t))
	parent.Env = append(os.Environ(), parentVariable+"="+dir)
	parent.Stderr = os.Stderr
	_, err := parent.StdinPipe()
	check(t, err)
	output, err := parent.StdoutPipe()
	check(t, err)
	check(t, parent.Start())
	uri, err := bufio.NewReader(output).ReadString('\n')
	check(t, err)
	uri = strings.TrimSpace(uri)
	_, err = notes(t, uri).InsertOne(t.Context(), bson.M{"_id": "kept"})
	check(t, err)

	if _, err := Start(t.Context(), realProgram(t), dir); err == nil || !strings.Contains(err.Error(), "another boardlog is using") {
		t.Fatalf("a second start in the same directory: %v", err)
	}
	check(t, parent.Process.Kill())
	_ = parent.Wait()

	// Only once the orphan has exited are its directory and its port free.
	if successor := start(t, dir); successor.URI() != uri {
		t.Fatalf("the successor is at %s, not %s", successor.URI(), uri)
	}
	check(t, notes(t, uri).FindOne(t.Context(), bson.M{"_id": "kept"}).Err())
}

func TestLeavesATakenPortAndComesBackAfterACrash(t *testing.T) {
	t.Parallel()
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	defer taken.Close()
	_, takenPort, _ := net.SplitHostPort(taken.Addr().String())
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "port"), []byte(takenPort), 0o600))

	supervisor, _ := supervise(t, realProgram(t), dir, plenty)
	uri := supervisor.URI()
	if recorded := newServer("", dir).recordedPort(); strings.HasSuffix(uri, ":"+takenPort) || uri != "mongodb://"+loopback(recorded) {
		t.Fatalf("at %s with %d recorded, while %s is taken", uri, recorded, takenPort)
	}
	kept := notes(t, uri).Database().Collection("kept", options.Collection().SetWriteConcern(writeconcern.Journaled()))
	_, err = kept.InsertOne(t.Context(), bson.M{})
	check(t, err)

	var status struct{ PID int }
	check(t, kept.Database().RunCommand(t.Context(), bson.M{"serverStatus": 1}).Decode(&status))
	check(t, syscall.Kill(status.PID, syscall.SIGKILL))
	check(t, notes(t, uri).Database().Collection("kept").FindOne(t.Context(), bson.M{}).Err())
}

func start(t *testing.T, dir string) *Server {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	server, err := Start(ctx, realProgram(t), dir)
	check(t, err)
	t.Cleanup(server.Stop)
	return server
}

func notes(t *testing.T, uri string) *mongo.Collection {
	t.Helper()
	client, err := mongo.Connect(options.Client().ApplyURI(uri).SetTimeout(time.Minute))
	check(t, err)
	t.Cleanup(func() { _ = client.Disconnect(t.Context()) })
	return client.Database("test").Collection("notes")
}

func realProgram(t *testing.T) string {
	t.Helper()
	program, err := Find()
	check(t, err)
	return program
}

func script(t *testing.T, body string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "mongod")
	check(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o700))
	return path
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
