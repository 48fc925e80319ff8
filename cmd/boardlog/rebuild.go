package main

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/terminal"
)

func (a *app) projectionCommands() []*cobra.Command { return []*cobra.Command{a.rebuildCommand()} }

func (a *app) rebuildCommand() *cobra.Command {
	return a.calling(&cobra.Command{
		Use:   "rebuild [PROJECTION]",
		Short: "Make the documents again from the log",
		Long: `Fill a new generation of one projection, or of all, from the log while the old one serves,
then switch to it. Interrupting this command doesn't stop the work, and running it again
joins it. It fails if a board could not be projected. Only operators may run it.`,
		Example: "  boardlog rebuild\n  boardlog rebuild cards --json",
	}, func(ctx context.Context, args []string) error {
		stream, err := a.client.Admin.Rebuild(ctx, &boardlogv1.RebuildRequest{Projection: optional(args, 0)})
		if err != nil {
			return err
		}
		defer stream.Close()
		_, onTerminal := terminalOf(a.stdout)
		progress := terminal.Progress{Out: a.out, Bar: onTerminal}
		defer progress.End()
		var outcome error
		for {
			step, err := stream.Receive()
			if errors.Is(err, io.EOF) {
				return outcome
			}
			if err != nil {
				return err
			}
			if len(step.GetParked()) > 0 {
				outcome = errors.New("some boards are parked, and queries for them are refused: fix the cause shown, then rebuild again")
			}
			if a.json {
				err = a.printJSON(step)
			} else {
				progress.Show(step)
			}
			if err := cmp.Or(err, a.out.Flush()); err != nil {
				return err
			}
		}
	})
}
