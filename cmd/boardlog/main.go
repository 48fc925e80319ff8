// Command boardlog runs a boardlog server, and reads and changes its boards from a terminal.
// This package only parses flags and prints. Results go to standard output, and everything else to standard error.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // Embeds time zone data, for systems that have none.

	"connectrpc.com/connect/v2"
	"github.com/spf13/cobra"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the program at once.
	// Handle SIGPIPE, so that a write to a closed pipe returns an error. Otherwise the server would be killed
	// when the program that reads its log exits.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(run(ctx, os.Args[1:], process{os.Stdin, os.Stdout, os.Stderr, os.Getenv}))
}

// run carries out one command line and returns its exit code.
func run(ctx context.Context, args []string, in process) int {
	a := newApp(in)
	root := a.rootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if a.client != nil {
		a.client.Close()
	}
	outputErr := a.out.Flush()
	switch {
	case errors.Is(outputErr, syscall.EPIPE) && (err == nil || errors.Is(err, outputErr)):
		return 0 // The reader closed the pipe early, as head does. That is not a failure.
	case err == nil && outputErr == nil:
		return 0
	case err == nil:
		err = outputErr
	case ctx.Err() != nil:
		return exitInterrupted
	}
	if _, ok := errors.AsType[usageError](err); ok || !a.started && outputErr == nil {
		//nolint:staticcheck // The user sees this text as it is, so it ends with a full stop.
		a.complain(fmt.Errorf("%w\nRun `%s --help` for usage and examples.", err, command.CommandPath()))
		return exitUsage
	}
	a.complain(err)
	if coded, ok := errors.AsType[exitError](err); ok {
		return coded.code
	}
	return exitFailure
}

// exitError is a failure with an exit code of its own.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

// usageError is a mistake in the command line itself.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func (a *app) complain(err error) {
	refused := api.RefusalOf(err)
	message := terminal.Explain(err, refused, a.connection.URL)
	if a.json {
		report := map[string]any{"message": message}
		if wire, ok := errors.AsType[*connect.Error](err); ok {
			report["code"] = wire.Code()
		}
		if refused != nil {
			report["refusal"] = terminal.Message{Message: refused}
		}
		if line, err := terminal.JSON(report); err == nil {
			fmt.Fprintf(a.stderr, "%s", line)
			return
		}
	}
	fmt.Fprintln(a.stderr, "boardlog:", message)
}

func (a *app) rootCommand() *cobra.Command {
	root := group(&cobra.Command{
		Use:   "boardlog",
		Short: "A backend for boards, with a history that never expires",
		Long: `boardlog is a backend for Trello-style boards, with a history that never expires.

"serve" runs the server. The other commands find it through connection.json in the
data directory, or through BOARDLOG_URL and BOARDLOG_TOKEN. Wherever a command takes
a board, give its id or its name.`,
		Example: `  boardlog serve --sample
  boardlog show sample
  boardlog replay sample --follow`,
		SilenceErrors: true,
		SilenceUsage:  true,
	})
	root.SetOut(a.out)
	root.SetErr(a.stderr)
	root.PersistentFlags().StringVar(&a.dataDir, "data", defaultDataDir, "the server's data `directory` ($BOARDLOG_DATA)")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON")
	for _, section := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Read boards:", []*cobra.Command{a.boardsCommand(), a.showCommand(), a.replayCommand(), a.diffCommand(), a.exportCommand()}},
		{"Ask across boards:", a.queryCommands()},
		{"Change boards:", []*cobra.Command{
			a.submitCommand(), a.undoCommand(), a.importCommand(), a.copyCommand(), a.redactCommand(), a.purgeCommand(),
			a.ruleCommand(), a.rewindCommand(), a.trashCommand(), a.fileCommand(),
		}},
		{"React to events:", []*cobra.Command{a.subscriptionCommand(), a.outboundCommand()}},
		{"Notifications:", []*cobra.Command{a.inboxCommand(), a.watchCommand()}},
		{"People:", []*cobra.Command{a.userCommand(), a.memberCommand(), a.invitationCommand(), a.workspaceCommand(), a.auditCommand()}},
		{"Projections:", a.projectionCommands()},
		{"The server:", []*cobra.Command{
			a.serveCommand(), a.envCommand(), a.healthCommand(), a.usageCommand(), a.backupCommand(), a.restoreCommand(),
		}},
	} {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, command := range section.commands {
			command.GroupID = section.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.versionCommand(), a.completionCommand())
	root.Version = version()
	return root
}

// group makes command the parent of the subcommands in members. Without arguments, the parent prints its help.
// With an unknown subcommand it fails, which cobra by default does only for the root command.
func group(command *cobra.Command, members ...*cobra.Command) *cobra.Command {
	command.AddCommand(members...)
	command.Args = cobra.ArbitraryArgs
	command.SuggestionsMinimumDistance = 2
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return command.Help()
		}
		if near := command.SuggestionsFor(args[0]); len(near) > 0 {
			return usagef("there is no command %q; did you mean %q?", args[0], near[0])
		}
		return usagef("there is no command %q", args[0])
	}
	return command
}
