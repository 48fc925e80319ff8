package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	// notRun matches blocks that start a server or a build, need another program, or never end.
	notRun = regexp.MustCompile(`(?m)^(make|go|docker|npm|mongosh|grpcurl|source|boardlog (serve|restore)) |^[^#\n]*(--follow|curl -N)`)
	link   = regexp.MustCompile(`\]\(([^)#:]+)(#[^)]*)?\)`)
)

func pages() []string { return append(servertest.Must(filepath.Glob("../docs/*.md")), "../README.md") }

// One of these comes before each block. Exit code 22 is curl's for an HTTP error.
const (
	mustSucceed = `unset -f boardlog; curl() { command curl --fail-with-body "$@"; }
`
	mustBeRefused = `exits() { local code=0; command "${@:2}" || code=$?; [ $code = $1 ]; }
boardlog() { exits 1 boardlog "$@"; }; curl() { exits 22 curl --fail-with-body "$@"; }
`
)

// Each page's commands run in order against a fresh sample board, beside a Trello export named
// export.json. Each must succeed, unless its block starts with "# refused", and then it must not.
func TestTheManualsCommandsRunAsWritten(t *testing.T) {
	t.Parallel()
	for _, page := range pages() {
		script := ""
		for _, block := range shellBlock.FindAllStringSubmatch(string(servertest.Must(os.ReadFile(page))), -1) {
			switch {
			case notRun.MatchString(block[1]):
			case strings.HasPrefix(block[1], "# refused"):
				script += mustBeRefused + block[1]
			default:
				script += mustSucceed + block[1]
			}
		}
		if script == "" {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			server := serve(t, "--mongo", "memory", "--sample")
			shell := exec.CommandContext(t.Context(), "bash", "-euxo", "pipefail", "-c", script)
			shell.Dir = t.TempDir()
			export := servertest.Must(os.ReadFile("../internal/formats/trello/testdata/garden.json"))
			if err := os.WriteFile(filepath.Join(shell.Dir, "export.json"), export, 0o600); err != nil {
				t.Fatal(err)
			}
			shell.Env = append(os.Environ(), "PATH="+filepath.Dir(servertest.Must(binary()))+":"+os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0",
				"BOARDLOG_DATA="+server.dir, "BOARDLOG_URL="+server.operator.URL, "BOARDLOG_TOKEN="+server.operator.Token)
			if output, err := shell.CombinedOutput(); err != nil {
				t.Fatalf("%v, after:\n%s", err, output[max(len(output)-2000, 0):])
			}
		})
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages() {
		for _, found := range link.FindAllStringSubmatch(string(servertest.Must(os.ReadFile(page))), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), found[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
