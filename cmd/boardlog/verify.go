package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

func (a *app) verifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "verify",
		Short: "Check the log, and that the snapshots and documents agree with it",
		Long: `Replay every history from its start. Check that it has no break, that each change starts from
the record as it was, and that every snapshot, document and counter is what it should be.
A server also reads each uploaded file, and checks its SHA-256.
Writes may go on meanwhile. Only operators may run it.

A server does the work, unless --nats and --mongo are given. The exit code is 0 if all agree or
have been repaired, 3 if a difference is left, and 1 if the check could not be finished.`,
		Example: `  boardlog verify
  boardlog verify --board sample --repair
  boardlog verify --nats nats://nats:4222 --mongo mongodb://mongo:27017 --json`,
	}
	var request boardlogv1.VerifyRequest
	command.Flags().BoolVar(
		&request.Repair,
		"repair",
		false,
		"delete wrong snapshots, write wrong documents again, retry parked boards, and disable damaged accounts",
	)
	a.withQuiet(command)
	return a.projectionCommand(command, "check only this `board`", func(ctx context.Context, run projectionRun, _ []string) error {
		request.BoardId = run.boardID
		if request.GetRepair() {
			if err := run.takeOver(""); err != nil {
				return err
			}
		}
		_, onTerminal := terminalOf(a.stdout)
		progress := terminal.Progress{Out: a.out, Bar: onTerminal && !a.quiet}
		defer progress.End()
		var last *boardlogv1.VerifyResponse
		err := run.Verify(ctx, &request, func(step *boardlogv1.VerifyResponse) (err error) {
			last = step
			switch differs := len(step.GetDifferences()) > 0; {
			case a.quiet && !differs:
			case !a.json:
				progress.ShowCheck(step)
			case step.GetDone() || differs:
				err = a.printJSON(step)
			}
			if err != nil {
				return err
			}
			return a.out.Flush()
		})
		switch left := terminal.Count(last.GetFound()-last.GetRepaired(), "difference"); {
		case err != nil:
			return err
		case !last.GetDone():
			return errors.New("the check ended early; run it again")
		case last.GetFound() == last.GetRepaired():
			return nil
		case request.GetRepair():
			return exitError{
				fmt.Errorf(
					"%s could not be repaired: a fault in the log or a lost file needs a backup, and a failing projector needs a fixed build",
					left,
				),
				exitDiffers,
			}
		default:
			return exitError{fmt.Errorf("found %s; --repair fixes accounts, snapshots and documents. "+
				"If a board's history is damaged, back up now with --without: a crash of NATS could lose more", left), exitDiffers}
		}
	})
}
