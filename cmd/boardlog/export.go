package main

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/archive"
	"github.com/boardlog/boardlog/internal/remote"
	"github.com/boardlog/boardlog/internal/terminal"
	"github.com/boardlog/boardlog/internal/wholefile"
)

func (a *app) exportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "export BOARD [FILE]",
		Short: "Write a board's history as JSON, or its cards as CSV",
		Long: `Write a board to FILE, or to standard output. The JSON holds the whole history, and
"boardlog import board" reads it back. The CSV holds the cards, and is safe to open in a
spreadsheet. FILE appears whole or not at all.`,
		Example: `  boardlog export sample sample.json
  boardlog export sample cards.csv
  boardlog export sample --format csv`,
	}
	format := command.Flags().String("format", "", "`json|csv` (default csv if FILE ends in .csv, else json)")
	return a.onBoard(command, func(ctx context.Context, on target, args []string) error {
		path := cmp.Or(optional(args, 0), "-")
		chosen := cmp.Or(*format, wordIf(strings.EqualFold(filepath.Ext(path), ".csv"), "csv"), "json")
		if chosen != "json" && chosen != "csv" {
			return usagef("--format is %q, and must be json or csv", chosen)
		}
		write := func(to io.Writer) error { return a.export(ctx, to, on.ID, chosen) }
		if path != "-" {
			if err := wholefile.Write(path, write); err != nil {
				return err
			}
			return a.print(map[string]string{"boardId": on.ID, "file": path, "format": chosen}, "Exported %s to %s.\n", on, terminal.Clean(path))
		}
		if _, shown := terminalOf(a.stdout); shown {
			guarded := terminal.Guard(a.out)
			return cmp.Or(write(guarded), guarded.Close())
		}
		return write(a.out)
	})
}

func (a *app) export(ctx context.Context, to io.Writer, boardID, format string) error {
	names := func(userIDs []string) (map[string]string, error) { return a.client.UserNames(ctx, userIDs) }
	if format == "json" {
		return archive.WriteJSON(to, boardID, a.client.Events(ctx, boardID), names)
	}
	whole, err := a.client.Records(ctx, &boardlogv1.GetBoardRequest{BoardId: boardID})
	if err != nil {
		return err
	}
	return archive.WriteCSV(to, remote.StateOf(whole), names)
}
