package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

// completionTimeout keeps a shell from hanging on a server that doesn't answer.
const completionTimeout = 2 * time.Second

func (a *app) envCommand() *cobra.Command {
	return a.calling(&cobra.Command{
		Use:     "env",
		Short:   "Print BOARDLOG_URL and BOARDLOG_TOKEN for a shell",
		Long:    "Print the server's URL and the token in use as shell variables, for curl and scripts.",
		Example: `  eval "$(boardlog env)"`,
	}, func(context.Context, []string) error {
		return a.print(a.connection, "export BOARDLOG_URL=%s\nexport BOARDLOG_TOKEN=%s\n",
			terminal.ShellWord(a.connection.URL), terminal.ShellWord(a.connection.Token))
	})
}

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

func (a *app) versionCommand() *cobra.Command {
	return a.local(&cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  boardlog version --json",
	}, func(context.Context, []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		return a.print(map[string]string{"version": version(), "go": runtime.Version(), "platform": platform},
			"boardlog %s, built with %s for %s\n", version(), runtime.Version(), platform)
	})
}

func (a *app) completionCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print a script that completes commands, flags and boards",
		Long:  "Print a script for bash, zsh, fish or powershell that completes commands, flags and boards.",
		Example: `  source <(boardlog completion bash)
  boardlog completion fish > ~/.config/fish/completions/boardlog.fish`,
	}
	return a.local(command, func(_ context.Context, args []string) (err error) {
		var script strings.Builder
		switch root := command.Root(); args[0] {
		case "bash":
			err = root.GenBashCompletionV2(&script, true)
		case "zsh":
			err = root.GenZshCompletion(&script)
		case "fish":
			err = root.GenFishCompletion(&script, true)
		case "powershell":
			err = root.GenPowerShellCompletionWithDesc(&script)
		default:
			err = usagef("SHELL is %q, and must be one of: bash, zsh, fish, powershell", args[0])
		}
		if err != nil {
			return err
		}
		return a.print(map[string]string{"script": script.String()}, "%s", &script)
	})
}

// completeArgument returns shell completions for the next argument in the command's Use line.
func (a *app) completeArgument(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	switch strings.Trim(optional(strings.Fields(command.Use), len(args)+1), "[]") {
	case "BOARD":
		return a.completeBoard(command, args, typed)
	case "FILE":
		return nil, cobra.ShellCompDirectiveDefault
	case "ROLE":
		return []string{"viewer", "commenter", "editor", "admin"}, cobra.ShellCompDirectiveNoFileComp
	case "SHELL":
		return []string{"bash", "zsh", "fish", "powershell"}, cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

// completeBoard completes board ids, with board names as their descriptions. Ids are safe in any shell without
// quoting.
func (a *app) completeBoard(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	if a.dial(command) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	// The error is ignored: if the call fails, there are no completions.
	page, _ := a.client.Query.ListBoards(ctx, &boardlogv1.ListBoardsRequest{PageSize: 500})
	var offers []string
	for _, board := range page.GetBoards() {
		if strings.HasPrefix(board.GetId(), typed) {
			offers = append(offers, fmt.Sprintf("%s\t%s", board.GetId(), terminal.Fit(board.GetName(), 60)))
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}
