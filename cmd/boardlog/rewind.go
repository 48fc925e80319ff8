package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

func (a *app) rewindCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "rewind BOARD",
		Short: "Make a board as it was, with new events",
		Long: `Make a board as it was at an earlier point. This adds events and removes none, so it can be
undone. Members, visibility and the workspace stay as they are, and redacted text stays blank.
If it is interrupted, run it again.

` + timesHelp,
		Example: `  boardlog rewind sample --to 12 --dry-run
  boardlog rewind sample --to "2026-03-01 14:30" --yes`,
	}
	var f recoveryFlags
	to := command.Flags().String("to", "", "go back to just after this event's number, or to this time (`SEQ|TIME`)")
	ifSeq := command.Flags().Uint64("if-seq", 0, "only if the board's newest event has this `number`")
	f.addTo(command)
	return a.onBoard(a.withZone(command, boardsZone), func(ctx context.Context, on target, _ []string) error {
		point, err := on.point("--to", *to)
		if err != nil {
			return err
		}
		request := &boardlogv1.RewindBoardRequest{BoardId: on.ID, DryRun: f.dryRun, RecoveryId: f.resume}
		switch {
		case point.Seq != nil:
			request.To = &boardlogv1.RewindBoardRequest_ToSeq{ToSeq: *point.Seq}
		case point.Time != nil:
			request.To = &boardlogv1.RewindBoardRequest_ToTime{ToTime: point.Time}
		default:
			return usagef("--to is missing: give an event's number from `boardlog replay`, or a time")
		}
		if command.Flags().Changed("if-seq") {
			request.IfSeq = ifSeq
		}
		if err := f.check(); err != nil {
			return err
		}
		return a.rewind(ctx, on, request)
	})
}

func (a *app) rewind(ctx context.Context, on target, request *boardlogv1.RewindBoardRequest) error {
	printer := a.newRecoveryPrinter(on, on.ID, request.GetDryRun())
	var toSeq uint64
	for message, err := range a.client.Rewind(ctx, request) {
		if err == nil {
			toSeq = message.GetToSeq()
			printer.again = fmt.Sprintf("--to %d ", toSeq) // A time such as 2h would mean a later point next time.
			err = printer.print(ctx, message)
		}
		if err != nil {
			return printer.interrupted(ctx, err)
		}
	}
	return printer.finish(ctx, fmt.Sprintf("Nothing to rewind: the board is as it was after event %d.", toSeq))
}
