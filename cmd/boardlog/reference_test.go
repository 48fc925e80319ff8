//go:build unix

package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const referencePage = "../../docs/reference/cli.md"

const referenceIntro = "# The command line\n\n" +
	"> Generated from the program's help texts by `make generate`. Do not edit it.\n\n" +
	"[Command-line conventions](cli-conventions.md) says how to name boards, write times and use the output in scripts.\n"

// With -update, this test writes the page instead of checking it.
func TestCLIReferenceIsCurrent(t *testing.T) {
	want := cliReference(newRoot())
	if *update {
		if err := os.WriteFile(referencePage, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(referencePage)
	if err != nil {
		t.Fatal(err)
	}
	if string(got) != want {
		t.Errorf("%s is stale: run `make generate`", referencePage)
	}
}

// cliReference returns a Markdown page with every command, flag and example.
func cliReference(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString(referenceIntro)
	commands := allCommands(root)[1:]

	page.WriteString("\n| command | does |\n|---|---|\n")
	for _, command := range slices.DeleteFunc(slices.Clone(commands), (*cobra.Command).HasSubCommands) {
		name := strings.TrimPrefix(command.CommandPath(), "boardlog ")
		fmt.Fprintf(&page, "| [`%s`](#%s) | %s |\n", name, strings.ReplaceAll(name, " ", "-"), command.Short)
	}
	page.WriteString("\nEvery command takes `--help`, and these flags:\n")
	writeFlags(&page, root.PersistentFlags())

	for _, command := range commands {
		name := strings.TrimPrefix(command.CommandPath(), "boardlog ")
		fmt.Fprintf(&page, "\n#%s %s\n", strings.Repeat("#", len(strings.Fields(name))), name)
		if !command.HasSubCommands() {
			fmt.Fprintf(&page, "\n`%s %s`\n", command.Parent().CommandPath(), command.Use)
		}
		fmt.Fprintf(&page, "\n%s\n", markdownOf(cmp.Or(command.Long, command.Short+".")))
		if !command.HasSubCommands() {
			writeFlags(&page, command.LocalFlags())
			fmt.Fprintf(&page, "\n```shell\n%s\n```\n", strings.ReplaceAll("\n"+command.Example, "\n  ", "\n")[1:])
		}
	}
	return page.String()
}

func writeFlags(page *strings.Builder, flags *pflag.FlagSet) {
	if !flags.HasAvailableFlags() {
		return
	}
	page.WriteString("\n| flag | default | meaning |\n|---|---|---|\n")
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		argument, usage := pflag.UnquoteUsage(flag)
		name := strings.TrimSpace("--" + flag.Name + " " + placeholder(argument))
		if flag.Shorthand != "" {
			name += "`, `-" + flag.Shorthand
		}
		defaultValue := ""
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			defaultValue = "`" + flag.DefValue + "`"
		}
		cell := strings.NewReplacer("|", `\|`, "\n", " ").Replace
		fmt.Fprintf(page, "| `%s` | %s | %s |\n", cell(name), defaultValue, cell(usage))
	})
}

// placeholder returns how a flag's argument is shown. A list of choices keeps its case, since it is typed as written.
func placeholder(argument string) string {
	switch {
	case strings.Contains(argument, "|"):
		return argument
	case argument == "int" || argument == "uint32":
		return "NUMBER"
	}
	return strings.ToUpper(argument)
}

// markdownOf keeps the layout of a help text: a paragraph with indented lines becomes a block of text.
func markdownOf(help string) string {
	paragraphs := strings.Split(help, "\n\n")
	for i, paragraph := range paragraphs {
		if strings.Contains("\n"+paragraph, "\n  ") {
			paragraphs[i] = "```text\n" + paragraph + "\n```"
		}
	}
	return strings.Join(paragraphs, "\n\n")
}
