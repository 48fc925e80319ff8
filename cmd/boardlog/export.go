package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/internal/formats/archive"
	"github.com/boardlog/boardlog/internal/formats/importfile"
	"github.com/boardlog/boardlog/internal/system/wholefile"
)

const withoutFilesUsage = "leave uploaded files out; an import then keeps only their names"

func (a *app) exportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "export BOARD [FILE]",
		Short: "Write a board's history as JSON, or its cards as CSV",
		Long: `Write a board to FILE, or to standard output. The JSON holds the whole history and its files, and
"boardlog import board" reads it back, compressed or not. A history that is too large to import
is written with a warning. The CSV holds the cards, and is safe to open in a spreadsheet.
FILE appears whole or not at all.`,
		Example: `  boardlog export sample sample.json
  boardlog export sample sample.json.zst --compress zstd
  boardlog export sample cards.csv
  boardlog export sample --format csv`,
	}
	format := command.Flags().String("format", "", "`json|csv` (default csv if FILE ends in .csv, else json)")
	compress := command.Flags().String("compress", string(importfile.Plain), "`none|gzip|zstd`; zstd is far smaller for a long history")
	withoutFiles := command.Flags().Bool("without-files", false, withoutFilesUsage)
	return a.onBoard(command, func(ctx context.Context, on target, args []string) error {
		path := cmp.Or(optional(args, 0), "-")
		job := exportJob{
			boardID:      on.ID,
			format:       cmp.Or(*format, wordIf(strings.EqualFold(filepath.Ext(path), ".csv"), "csv"), "json"),
			compression:  importfile.Compression(*compress),
			withoutFiles: *withoutFiles,
		}
		if job.format != "json" && job.format != "csv" {
			return usagef("--format is %q, and must be json or csv", job.format)
		}
		if !slices.Contains([]importfile.Compression{importfile.Plain, importfile.Gzip, importfile.Zstd}, job.compression) {
			return usagef("--compress is %q, and must be none, gzip or zstd", *compress)
		}
		if err := a.exportTo(ctx, path, &job); err != nil {
			return err
		}
		report := map[string]string{"boardId": on.ID, "file": path, "format": job.format}
		if err := job.size.Check(); err != nil {
			report["warning"] = "the export is complete, but too large to import: " + err.Error() +
				`. To move the board without its history, export a copy of it; to keep the history, use "boardlog backup"`
			a.note("boardlog: warning: %s", report["warning"])
		}
		if path == "-" {
			return nil
		}
		return a.print(report, "Exported %s to %s.\n", on, terminal.Clean(path))
	})
}

// exportJob describes one export. Its size field counts what has been written so far.
type exportJob struct {
	boardID, format string
	compression     importfile.Compression
	withoutFiles    bool
	size            archive.Size
}

func (a *app) exportTo(ctx context.Context, path string, job *exportJob) error {
	write := func(to io.Writer) error {
		compressor, err := job.compression.Writer(to)
		if err != nil {
			return err
		}
		if err := a.export(ctx, compressor, job); err != nil {
			return err
		}
		return compressor.Close()
	}
	if path != "-" {
		return wholefile.Write(path, write)
	}
	if _, shown := terminalOf(a.stdout); !shown {
		return write(a.out)
	}
	if job.compression != importfile.Plain {
		return usagef("a compressed export cannot be shown in a terminal: give a FILE, or use a pipe")
	}
	guarded := terminal.Guard(a.out)
	return errors.Join(write(guarded), guarded.Close())
}

func (a *app) export(ctx context.Context, to io.Writer, job *exportJob) error {
	names := func(userIDs []string) (map[string]string, error) { return a.client.UserNames(ctx, userIDs) }
	if !job.withoutFiles {
		job.size.OpenFile = func(file *boardlogv1.File) (io.ReadCloser, error) {
			content, err := a.client.OpenFile(ctx, job.boardID, file)
			if err != nil {
				return nil, fmt.Errorf("export file %s (--without-files leaves files out): %w", file.GetFileId(), err)
			}
			return content, nil
		}
	}
	if job.format == "json" {
		return job.size.WriteJSON(to, job.boardID, a.client.EventsToExport(ctx, job.boardID), names)
	}
	whole, err := a.client.Records(ctx, &boardlogv1.GetBoardRequest{BoardId: job.boardID})
	if err != nil {
		return err
	}
	return archive.WriteCSV(to, remote.StateOf(whole), names)
}
