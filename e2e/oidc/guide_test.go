//go:build oidc

package oidc

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

// runGuide runs the commands of the guide "Move a team from Trello" as an operator, beside two exports.
func runGuide(t *testing.T, node *servertest.Server) {
	dir := t.TempDir()
	// With the same setting of -race as the test, the build finds its packages in the cache.
	build, _ := debug.ReadBuildInfo()
	race := slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	if output, err := exec.Command("go", "build", fmt.Sprint("-race=", race), "-o", dir, "../../cmd/boardlog").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for name, source := range map[string]string{"export.json": "garden.json", "shed.json": "shed.json"} {
		export := servertest.Must(os.ReadFile("../../internal/formats/trello/testdata/" + source))
		if err := os.WriteFile(filepath.Join(dir, name), export, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var script strings.Builder
	guide := string(servertest.Must(os.ReadFile("../../docs/guides/trello.md")))
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(guide, -1) {
		script.WriteString(block[1])
	}
	shell := exec.CommandContext(t.Context(), "bash", "-euxo", "pipefail", "-c", script.String())
	shell.Dir = dir
	shell.Env = append(os.Environ(), "PATH="+dir+":"+os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0",
		"BOARDLOG_URL="+node.URL, "BOARDLOG_TOKEN="+node.Operator.Token)
	if output, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%v, after:\n%s", err, output)
	}
}

func TestATeamMovesFromTrelloByTheGuide(t *testing.T) {
	t.Parallel()
	front := servertest.StartFront(t)
	oidc := services.OIDCConfig{Issuer: startProvider(t, front.URL+"/v1/login/callback"), ClientID: "public", LinkByEmail: true}
	node := servertest.Start(t, servertest.With(func(c *services.Config) { c.PublicURL, c.OIDC = front.URL, oidc }))
	front.Add(node)
	runGuide(t, node)

	// The provider gives each login the address LOGIN@example.com.
	for login, want := range map[string][]string{
		"gardener":  {"Mend the roof", "Sow runner beans"},
		"carpenter": {"Mend the roof", "Oil the door"},
		"designer":  nil,
	} {
		browser := front.Browser(t, "")
		user := signIn(t, browser, login)
		mine := servertest.Must(browser.Query.SearchCards(t.Context(), &boardlogv1.SearchCardsRequest{AssigneeId: user.GetId()}))
		var titles []string
		for _, card := range mine.GetCards() {
			titles = append(titles, card.GetTitle())
		}
		if slices.Sort(titles); !slices.Equal(titles, want) {
			t.Errorf("%s has the cards %q, want %q", login, titles, want)
		}
		if login == "designer" { // The guide invites them.
			servertest.Must(browser.Workspace.GetWorkspace(t.Context(), &boardlogv1.GetWorkspaceRequest{WorkspaceId: "team"}))
		}
	}
}
