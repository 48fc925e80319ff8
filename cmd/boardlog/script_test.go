//go:build unix

package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"go.uber.org/goleak"

	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/sample"
	"github.com/boardlog/boardlog/internal/system/mongod"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

var update = flag.Bool("update", false, "rewrite the expected output in the transcripts")

func TestMain(m *testing.M) { testscript.Main(withoutLeaks{m}, map[string]func(){"boardlog": main}) }

type withoutLeaks struct{ *testing.M }

func (m withoutLeaks) Run() int {
	if code := m.M.Run(); code != 0 {
		return code
	}
	if err := goleak.Find(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// TestCommands runs each transcript against a server of its own that has the sample board.
func TestCommands(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata/commands", func(t testing.TB, env *testscript.Env) error {
		server := servertest.Start(t)
		operator := remote.Connection{URL: server.URL, Token: server.Operator.Token}
		env.Setenv("BOARDLOG_URL", operator.URL)
		env.Setenv("BOARDLOG_TOKEN", operator.Token)
		client := remote.Dial(operator)
		defer client.Close()
		return sample.Seed(t.Context(), client, time.Date(2021, 6, 1, 12, 0, 0, 0, time.UTC))
	})
}

// TestServe runs transcripts that start the real program. $MONGOD is a mongod, and $HELD is an
// address on loopback that is taken but never answers.
func TestServe(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata/serve", func(t testing.TB, env *testscript.Env) error {
		held, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		t.Cleanup(func() { _ = held.Close() })
		env.Setenv("HELD", held.Addr().String())
		env.Setenv("HELD_PORT", strconv.Itoa(held.Addr().(*net.TCPAddr).Port))
		env.Setenv("BOARDLOG_LISTEN", "127.0.0.1:0")
		program, err := mongod.Find()
		env.Setenv("MONGOD", program)
		return err
	})
}

func runScripts(t *testing.T, dir string, setup func(testing.TB, *testscript.Env) error) {
	testscript.Run(t, testscript.Params{
		Dir:           dir,
		UpdateScripts: *update,
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Setenv("BOARDLOG_DATA", env.WorkDir+"/data")
			return setup(env.T().(testing.TB), env)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"boardlog": runInProcess, "exits": exits, "transcript": transcript, "capture": capture, "await": await,
		},
	})
}

// runInProcess is much quicker than `exec boardlog`, but has no input, and needs absolute paths.
func runInProcess(ts *testscript.TestScript, negated bool, args []string) {
	code := "0"
	if negated {
		code = strconv.Itoa(exitFailure)
	}
	exits(ts, false, append([]string{code}, args...))
}

// exits CODE ARGS... runs boardlog and checks its exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := run(context.Background(), args[1:], process{strings.NewReader(""), ts.Stdout(), ts.Stderr(), ts.Getenv})
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d, not %s", code, args[0])
	}
}

var (
	randomUser = regexp.MustCompile(`usr_[a-z2-7]{16}`)
	anyTime    = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`)
)

// transcript prints the last output again, with what changes from run to run masked, for cmp.
func transcript(ts *testscript.TestScript, _ bool, _ []string) {
	text := randomUser.ReplaceAllString(ts.ReadFile("stdout"), "usr_xxxxxxxxxxxxxxxx")
	text = anyTime.ReplaceAllStringFunc(text, func(printed string) string {
		if at, err := time.Parse(time.DateTime, printed); err == nil && time.Since(at).Abs() < 24*time.Hour {
			return "YYYY-MM-DD hh:mm:ss"
		}
		return printed
	})
	_, err := io.WriteString(ts.Stdout(), text)
	ts.Check(err)
}

// capture NAME PATTERN sets a variable to the pattern's first group in the last output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("nothing matches %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// await TEXT FILE waits until another process has written some text to a file.
func await(ts *testscript.TestScript, _ bool, args []string) {
	poll := time.NewTicker(10 * time.Millisecond)
	defer poll.Stop()
	for deadline := time.Now().Add(2 * time.Minute); ; <-poll.C {
		text, _ := os.ReadFile(ts.MkAbs(args[1]))
		if strings.Contains(string(text), args[0]) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("%s never held %q, only:\n%s", args[1], args[0], text)
		}
	}
}
