package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

var errStillParked = exitError{
	errors.New("some boards are parked, and queries for them are refused: fix the cause shown, then run `boardlog projections --retry`"),
	exitDiffers,
}

func (a *app) projectionsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "projections [PROJECTION]",
		Short: "Show how far each projection has got, or retry parked boards",
		Long: `Show each projection's version, generations, lag, lease holder and parked boards. Operators
and auditors may run it, and only operators with --retry. The exit code of a retry is 3 if a
board stays parked.`,
		Example: `  boardlog projections
  boardlog projections --retry
  boardlog projections cards --retry --board sample`,
	}
	retry := command.Flags().Bool("retry", false, "project the parked boards again, from their first event")
	return a.projectionCommand(command, "retry only this `board`", func(ctx context.Context, run projectionRun, args []string) error {
		switch {
		case *retry:
			return a.retryParked(ctx, run, optional(args, 0))
		case run.boardID != "":
			return usagef("--board goes with --retry")
		}
		return a.showProjections(ctx, run, optional(args, 0))
	})
}

func (a *app) showProjections(ctx context.Context, run projectionRun, name string) error {
	all, err := run.Status(ctx)
	if err != nil {
		return err
	}
	var names []string
	shown := &boardlogv1.ListProjectionsResponse{}
	for _, projection := range all {
		names = append(names, projection.GetName())
		if name == "" || name == projection.GetName() {
			shown.Projections = append(shown.Projections, projection)
		}
	}
	if len(shown.GetProjections()) == 0 {
		return fmt.Errorf("there is no projection %q; there are: %s", name, strings.Join(names, ", "))
	}
	return a.print(terminal.Message{Message: shown}, "%s", terminal.Projections(shown.GetProjections()))
}

func (a *app) retryParked(ctx context.Context, run projectionRun, name string) error {
	if err := run.takeOver(name); err != nil {
		return err
	}
	retries, err := run.RetryParked(ctx, &boardlogv1.RetryParkedRequest{Projection: name, BoardId: run.boardID})
	if err != nil {
		return err
	}
	err = a.print(terminal.Message{Message: &boardlogv1.RetryParkedResponse{Retries: retries}}, "%s", terminal.Retries(retries))
	if err == nil && slices.ContainsFunc(retries, func(retry *boardlogv1.Retry) bool { return !retry.GetMended() }) {
		return errStillParked
	}
	return err
}
