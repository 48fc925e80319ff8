package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

var (
	// shellBlock matches a block of commands, and the block of output that may follow it.
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?")
	// notRun matches blocks that start a server or a build, need another program, or never end.
	notRun = regexp.MustCompile(`(?m)^(make|go|docker|npm|mongosh|grpcurl|source|boardlog (serve|restore)) |^[^#\n]*(--follow|curl -N)`)
	// varies matches the times and random user ids that differ in each run.
	varies = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|usr_[a-z0-9]{16}`)
)

func pages() []string {
	top, nested := servertest.Must(filepath.Glob("../docs/*.md")), servertest.Must(filepath.Glob("../docs/*/*.md"))
	return slices.Concat(top, nested, []string{"../README.md"})
}

// One of these comes before each block. Exit code 22 is curl's for an HTTP error.
const (
	mustSucceed = `unset -f boardlog; curl() { command curl --fail-with-body "$@"; }
`
	mustBeRefused = `exits() { local code=0; command "${@:2}" || code=$?; [ $code = $1 ]; }
boardlog() { exits 1 boardlog "$@"; }; curl() { exits 22 curl --fail-with-body "$@"; }
`
)

// Each page's commands run in order against a fresh sample board, beside Trello exports named export.json
// and shed.json. Each must succeed, unless its block starts with "# refused", and then it must not.
// A text block that directly follows the commands must be in their output. Blocks marked "shell" are not run.
func TestTheManualsCommandsRunAsWritten(t *testing.T) {
	t.Parallel()
	for _, page := range pages() {
		script := ""
		var outputs []string
		for _, block := range shellBlock.FindAllStringSubmatch(string(servertest.Must(os.ReadFile(page))), -1) {
			switch {
			case notRun.MatchString(block[1]):
				continue
			case strings.HasPrefix(block[1], "# refused"):
				script += mustBeRefused + block[1]
			default:
				script += mustSucceed + block[1]
			}
			outputs = append(outputs, block[2])
		}
		if script == "" {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			server := serve(t, "--mongo", "memory", "--sample")
			shell := exec.CommandContext(t.Context(), "bash", "-euxo", "pipefail", "-c", script)
			shell.Dir = t.TempDir()
			for name, source := range map[string]string{"export.json": "garden.json", "shed.json": "shed.json"} {
				export := servertest.Must(os.ReadFile("../internal/formats/trello/testdata/" + source))
				if err := os.WriteFile(filepath.Join(shell.Dir, name), export, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			shell.Env = append(os.Environ(), "PATH="+filepath.Dir(servertest.Must(binary()))+":"+os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0",
				"BOARDLOG_DATA="+server.dir, "BOARDLOG_URL="+server.operator.URL, "BOARDLOG_TOKEN="+server.operator.Token)
			var stdout, stderr strings.Builder
			shell.Stdout, shell.Stderr = &stdout, &stderr
			if err := shell.Run(); err != nil {
				t.Fatalf("%v, after:\n%s\n%s", err, tail(stdout.String()), tail(stderr.String()))
			}
			printed := varies.ReplaceAllString(stdout.String(), "*")
			for _, output := range outputs {
				if !strings.Contains(printed, varies.ReplaceAllString(output, "*")) {
					t.Errorf("the page shows:\n%s\nbut its commands printed:\n%s", output, printed)
				}
			}
		})
	}
}

func tail(text string) string { return text[max(len(text)-2000, 0):] }
