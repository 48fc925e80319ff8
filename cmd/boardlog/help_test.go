package main

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func newRoot() *cobra.Command {
	return newApp(process{stdout: io.Discard, stderr: io.Discard}).rootCommand()
}

func allCommands(command *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{command}
	for _, child := range command.Commands() {
		all = append(all, allCommands(child)...)
	}
	return all
}

var (
	invocation = regexp.MustCompile(`(?m)(?:^ *|\| |\()boardlog ((?:'[^']*'|[^'|<>)&#\n])*)`)
	shellWord  = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
	shellBlock = regexp.MustCompile("(?s)```(?:sh|shell)\n(.*?)```")
)

// checkInvocations fails unless every use of boardlog in script is one that the program understands.
func checkInvocations(t *testing.T, script string) {
	t.Helper()
	found := invocation.FindAllStringSubmatch(script, -1)
	if len(found) == 0 {
		t.Errorf("no command in %q", script)
	}
	for _, line := range found {
		command, args, err := newRoot().Find(shellWord.FindAllString(line[1], -1))
		if err == nil {
			err = command.ParseFlags(args)
		}
		if err == nil {
			err = command.ValidateArgs(command.Flags().Args())
		}
		if err != nil || command.HasSubCommands() {
			t.Errorf("boardlog %s: taken for %q: %v", line[1], command.CommandPath(), err)
		}
	}
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, command := range allCommands(newRoot()) {
		if command.Short == "" || !strings.Contains(command.Example, command.CommandPath()) {
			t.Errorf("%s lacks a summary or an example", command.CommandPath())
		}
		checkInvocations(t, command.Example)
	}
}

func TestTheManualsCommandsParse(t *testing.T) {
	top, _ := filepath.Glob("../../docs/*.md")
	nested, _ := filepath.Glob("../../docs/*/*.md")
	var scripts []string
	for _, name := range slices.Concat(top, nested) {
		page, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		scripts = append(scripts, shellBlock.FindAllString(string(page), -1)...)
	}
	checkInvocations(t, strings.ReplaceAll(strings.Join(scripts, "\n"), "\\\n", ""))
}

func TestBannerShowsNoSecret(t *testing.T) {
	for uri, want := range map[string]string{
		"mongodb://db:27017":                                  "mongodb://db:27017",
		"mongodb://app:s3cret@a:1,b:2/?replicaSet=r":          "a:1,b:2/",
		"mongodb://db/?tlsCertificateKeyFilePassword=s3cret":  "mongodb://db/",
		"mongodb://db/?tlsCertificateKeyFilePassword=s3@cret": "the given address",
		"nats://app:s3/c,ret@nats:4222":                       "nats:4222",
	} {
		if got := withoutSecrets(uri); got != want {
			t.Errorf("%s shows as %s, not %s", uri, got, want)
		}
	}
}
