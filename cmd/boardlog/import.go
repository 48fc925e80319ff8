package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"connectrpc.com/connect/v2"
	"github.com/spf13/cobra"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

// upload is a file to import, and where its board goes.
type upload struct {
	file io.Reader
	to   remote.Destination
}

// imported is the server's response to a Trello import or a board import.
type imported interface {
	GetBoardId() string
	GetName() string
	GetPosition() string
	GetCounts() *boardlogv1.ImportCounts
	GetNotes() []*boardlogv1.ImportNote
	GetAlreadyImported() bool
}

func (a *app) importCommand() *cobra.Command {
	board := &cobra.Command{
		Use:   "board FILE",
		Short: "Make a board, with its history, from boardlog's own JSON export",
		Example: `  boardlog import board sample.json
  boardlog import board sample.json.zst
  boardlog export sample | boardlog import board - --id again`,
	}
	a.calling(board, a.importing(board, "the file's", func(ctx context.Context, u upload) (imported, error) {
		return a.client.ImportBoard(ctx, u.file, u.to)
	}))
	return group(&cobra.Command{
		Use:     "import",
		Short:   "Make a board from a file",
		Example: "  boardlog import trello export.json\n  boardlog import board sample.json",
	}, a.importTrelloCommand(), board)
}

// importing adds the flags that every import has. It returns an action that imports each file in turn.
func (a *app) importing(command *cobra.Command, defaultZone string, send func(context.Context, upload) (imported, error)) action {
	command.Long = command.Short + `. FILE may be - for standard input.
The board appears whole or not at all, and running the same import again makes no second one.`
	var u upload
	command.Flags().StringVar(&u.to.BoardID, "id", "", "the new board's `id` (default one that follows from the file)")
	command.Flags().StringVar(&u.to.TimeZone, "tz", "", "the new board's time `zone`, such as Europe/Berlin (default "+defaultZone+")")
	workspace := command.Flags().String("workspace", "", "the new board's `workspace` (default your personal one)")
	importFile := func(ctx context.Context, path string) error {
		var board imported
		err := a.withFile(path, func(file io.Reader) (err error) {
			u.file = file
			if board, err = send(ctx, u); err != nil {
				return fmt.Errorf("import %s: %w", path, err)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if uploads, ok := board.(*withUploads); ok {
			err = a.printWithUploads(uploads)
		} else {
			err = a.print(board, "%s", importReport(board))
		}
		if isDryRun(board) {
			return err
		}
		return errors.Join(err, a.settle(ctx, board.GetBoardId(), board.GetPosition()))
	}
	return func(ctx context.Context, paths []string) (err error) {
		if len(paths) > 1 && u.to.BoardID != "" {
			return usagef("--id names one board, so it goes with one FILE")
		}
		if u.to.WorkspaceID, err = a.client.FindWorkspace(ctx, *workspace); err != nil {
			return err
		}
		return a.eachFile(ctx, paths, importFile)
	}
}

// eachFile imports every file, even after one has failed, unless the cause would stop the others too.
func (a *app) eachFile(ctx context.Context, paths []string, importFile func(context.Context, string) error) error {
	failures := 0
	for i, path := range paths {
		err := importFile(ctx, path)
		if err == nil {
			continue
		}
		if len(paths) == 1 || ctx.Err() != nil {
			return err
		}
		if code := connect.CodeOf(err); code == connect.CodeUnavailable || code == connect.CodeUnauthenticated {
			return fmt.Errorf("%w\nstopped at file %d of %d; it is safe to run the same command again", err, i+1, len(paths))
		}
		failures++
		_ = a.out.Flush() // Keeps stdout and stderr in order. run reports any write error.
		a.complain(err)
	}
	if failures > 0 {
		return fmt.Errorf("%d of the %d files failed", failures, len(paths))
	}
	return nil
}

func isDryRun(board imported) bool {
	answer, ok := board.(interface{ GetDryRun() bool })
	return ok && answer.GetDryRun()
}

// withFile calls use with an exported file, or with standard input if path is "-".
func (a *app) withFile(path string, use func(io.Reader) error) error {
	if path == "-" {
		return use(a.stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("%w; give the path of the exported file", err)
	}
	defer file.Close()
	return use(file)
}

func importReport(board imported) string {
	var report strings.Builder
	opening := "Imported %s as board %s.\n"
	if isDryRun(board) {
		opening = "Would import %s as board %s. This is a dry run, so nothing was stored.\n"
	}
	if board.GetAlreadyImported() {
		opening = "%s was imported before, as board %s. For a second one, add --id.\n"
	}
	fmt.Fprintf(&report, opening, terminal.Quote(board.GetName()), board.GetBoardId())
	counts := board.GetCounts()
	fmt.Fprintf(&report, "  %s, %s, %s, %s, %s with %s, %s, %s\n  %s, among them %s between lists\n",
		terminal.Count(counts.GetLists(), "list"), terminal.Count(counts.GetCards(), "card"),
		terminal.Count(counts.GetComments(), "comment"), terminal.Count(counts.GetLabels(), "label"),
		terminal.Count(counts.GetChecklists(), "checklist"), terminal.Count(counts.GetChecklistItems(), "item"),
		terminal.Count(counts.GetAttachments(), cmp.Or(wordIf(counts.GetFiles() > 0, "attachment"), "link")),
		terminal.Count(counts.GetFields(), "custom field"),
		terminal.Count(counts.GetEvents(), "event"), terminal.Count(counts.GetMoves(), "move"))
	if mapped := counts.GetMappedPeople(); mapped > 0 {
		fmt.Fprintf(&report, "  %s with their own cards, comments and history\n", terminal.Count(mapped, "user"))
	}
	if len(board.GetNotes()) > 0 {
		report.WriteString("Left out or changed:\n")
	}
	for _, note := range board.GetNotes() {
		fmt.Fprintf(&report, "%6d  %s\n", note.GetCount(), terminal.Clean(note.GetMessage()))
		for _, example := range note.GetExamples() {
			fmt.Fprintf(&report, "          %s\n", terminal.Fit(example, 100))
		}
	}
	return report.String()
}
