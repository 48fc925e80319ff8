package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

const defaultDataDir = ".data"

// process holds the standard streams and the environment of one run of the program.
type process struct {
	stdin  io.Reader
	stdout io.Writer
	stderr io.Writer
	getenv func(name string) string
}

// app holds the state that all commands share during one run of the program.
type app struct {
	process
	// out buffers stdout. It remembers the first write error, which run reports at the end.
	out *bufio.Writer

	dataDir  string
	json     bool
	quiet    bool
	zoneName string

	// started is false until the command line has been parsed and the command's action begins.
	started    bool
	connection remote.Connection
	client     *remote.Client
}

func newApp(in process) *app { return &app{process: in, out: bufio.NewWriter(in.stdout)} }

// action is the body of a command.
type action func(ctx context.Context, args []string) error

// local attaches act to a command that calls no server. The arguments are checked against the command's Use line.
func (a *app) local(command *cobra.Command, act action) *cobra.Command {
	command.Args = checkArguments
	if command.ValidArgsFunction == nil {
		command.ValidArgsFunction = a.completeArgument
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		a.started = true
		return act(command.Context(), args)
	}
	return command
}

// calling attaches act to a command that calls a server. a.client is set before act runs.
func (a *app) calling(command *cobra.Command, act action) *cobra.Command {
	return a.local(command, func(ctx context.Context, args []string) error {
		if err := a.dial(command); err != nil {
			return err
		}
		return act(ctx, args)
	})
}

// onBoard attaches act to a command whose first argument is a board. act gets the board and the other arguments.
func (a *app) onBoard(command *cobra.Command, act func(ctx context.Context, on target, args []string) error) *cobra.Command {
	return a.calling(command, func(ctx context.Context, args []string) error {
		on, err := a.findBoard(ctx, args[0])
		if err != nil {
			return err
		}
		return act(ctx, on, args[1:])
	})
}

func (a *app) dial(command *cobra.Command) (err error) {
	named := command.Flags().Changed("data")
	if !named {
		a.dataDir = cmp.Or(a.getenv("BOARDLOG_DATA"), a.dataDir)
	}
	env := remote.Connection{URL: a.getenv("BOARDLOG_URL"), Token: a.getenv("BOARDLOG_TOKEN")}
	if a.connection, err = remote.Locate(env, a.dataDir, named); err != nil {
		return err
	}
	a.client = remote.Dial(a.connection)
	// Otherwise a repeated `purge old --yes` could go on to purge a board named "Old".
	a.client.ExactNames = slices.Contains([]string{"purge", "redact", "erase", "delete", "merge"}, command.Name())
	return nil
}

// checkArguments checks the number of arguments against the command's Use line. In that line, [WORD] is
// optional and WORD... may be repeated.
func checkArguments(command *cobra.Command, args []string) error {
	words := strings.Fields(command.Use)[1:]
	if len(args) < len(words) && !strings.HasPrefix(words[len(args)], "[") {
		return fmt.Errorf("%s is missing", words[len(args)])
	}
	if len(args) > len(words) && !strings.Contains(command.Use, "...") {
		return fmt.Errorf("%q is one argument too many; put quotes around a name with spaces", args[len(words)])
	}
	return checkFlagGroups(command.Flags())
}

// target is the board that a command works on, with the names and time zone needed to display its content.
type target struct {
	remote.Board
	names terminal.Names
}

func (t target) String() string { return fmt.Sprintf("%s (%s)", terminal.Quote(t.Name), t.ID) }

// now returns the current time, in the time zone used to parse and print the board's times.
func (t target) now() time.Time { return time.Now().In(t.names.Zone) }

func (a *app) findBoard(ctx context.Context, ref string) (target, error) {
	found, err := a.client.FindBoard(ctx, ref)
	if err != nil {
		return target{}, err
	}
	return a.target(ctx, found)
}

func (a *app) target(ctx context.Context, board remote.Board) (target, error) {
	zone, err := a.zone(board.TimeZone)
	return target{board, terminal.Names{Zone: zone, User: a.client.UserLookup(ctx), Record: a.client.RecordLookup(ctx, board.ID)}}, err
}

// withZone adds --tz to a command that reads or prints times.
func (a *app) withZone(command *cobra.Command, byDefault string) *cobra.Command {
	command.Flags().StringVar(
		&a.zoneName,
		"tz",
		"",
		"read and print times in this `zone`, such as Europe/Berlin or local (default "+byDefault+")",
	)
	return command
}

func (a *app) zone(byDefault string) (*time.Location, error) {
	zone, err := terminal.Zone(a.zoneName, byDefault)
	if err != nil {
		return nil, usagef("--tz: %w", err)
	}
	return zone, nil
}

// print prints value as JSON if --json is set, and the formatted text otherwise. The caller must pass any
// user-written text in args through terminal.Clean first.
func (a *app) print(value any, format string, args ...any) error {
	if a.json {
		return a.printJSON(value)
	}
	_, err := fmt.Fprintf(a.out, format, args...)
	return err
}

func (a *app) printJSON(value any) error { return writeJSON(a.out, value) }

// printList prints items as a table or, with --json, as an object with one array under the given name.
func printList[Item proto.Message](a *app, name string, items []Item, header []string, row func(Item) []string) error {
	if a.json {
		messages := make([]terminal.Message, len(items))
		for i, item := range items {
			messages[i].Message = item
		}
		return a.printJSON(map[string]any{name: messages})
	}
	if len(items) == 0 {
		a.note("No %s found.", name)
		return nil
	}
	rows := make([][]string, len(items))
	for i, item := range items {
		rows[i] = row(item)
	}
	_, err := a.out.WriteString(terminal.Table(header, rows))
	return err
}

const incompleteNote = "This list may be incomplete: a board on the server is damaged or parked. `boardlog projections` shows which."

// note prints a message for the user to standard error, apart from the command's result.
func (a *app) note(format string, args ...any) {
	_ = a.out.Flush() // Keeps stdout and stderr in order. run reports any write error.
	fmt.Fprintf(a.stderr, format+"\n", args...)
}

// settle flushes the output, then waits briefly for the projections to include a write.
func (a *app) settle(ctx context.Context, boardID, position string) error {
	err := a.out.Flush()
	a.client.Settle(ctx, boardID, position)
	return err
}

// terminalOf returns the descriptor of stream if it is a terminal.
func terminalOf(stream any) (descriptor int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// optional returns the argument at index, or "" if it was left out.
func optional(args []string, index int) string {
	if index < len(args) {
		return args[index]
	}
	return ""
}

// enumOf returns the value of an enum that a word names: "editor" for ROLE_EDITOR.
func enumOf[Enum ~int32](what, word string, names map[int32]string) (Enum, error) {
	var words []string
	for number := int32(1); names[number] != ""; number++ {
		name := strings.ToLower(names[number][strings.LastIndexByte(names[number], '_')+1:])
		if strings.EqualFold(word, name) || word == names[number] {
			return Enum(number), nil
		}
		words = append(words, name)
	}
	return 0, usagef("%s is %q, and must be one of: %s", what, word, strings.Join(words, ", "))
}

// confirm returns an error unless --yes was given. It is for actions that cannot be undone.
func confirm(yes bool, format string, args ...any) error {
	if yes {
		return nil
	}
	return fmt.Errorf("this would %s, and cannot be undone: add --yes to go ahead", fmt.Sprintf(format, args...))
}
