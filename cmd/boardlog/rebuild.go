package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

func (a *app) projectionCommands() []*cobra.Command {
	return []*cobra.Command{a.projectionsCommand(), a.rebuildCommand(), a.revertCommand(), a.verifyCommand()}
}

func (a *app) rebuildCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "rebuild [PROJECTION]",
		Short: "Make the documents again from the log",
		Long: `Fill a new generation of one projection, or of all, from the log while the old one serves,
then switch to it. Interrupting this command doesn't stop the work, and running it again
joins it. Only operators may run it.

A server does the work, unless --nats and --mongo are given. The exit code is 3 if a board
is left parked or --no-switch finds a difference, and 4 if the rebuild is cancelled.

To fill a new database beside the one that has the documents, add --new-database.`,
		Example: `  boardlog rebuild
  boardlog rebuild cards --throttle 5000
  boardlog rebuild cards --no-switch
  boardlog rebuild --board sample --quiet
  boardlog rebuild cards --cancel
  boardlog rebuild --nats nats://nats:4222 --mongo mongodb://mongo:27017 --json`,
	}
	var (
		request  boardlogv1.RebuildRequest
		throttle uint32
		keep     time.Duration
		cancel   bool
	)
	flags := command.Flags()
	flags.BoolVar(&request.NoSwitch, "no-switch", false, "print how the live documents differ from the new ones, and keep the live ones")
	flags.Uint32Var(&throttle, "throttle", 0, "take at most this many `events` a second; 0 lifts the limit of a running rebuild")
	flags.DurationVar(&keep, "keep", 24*time.Hour, "how long the replaced generation stays, for revert")
	flags.BoolVar(&cancel, "cancel", false, "give up the rebuild or revert that is under way")
	a.withQuiet(command)
	const boardUsage = "make only this `board`'s documents again, in place"
	a.projectionCommand(command, boardUsage, func(ctx context.Context, run projectionRun, args []string) error {
		request.Projection, request.BoardId = optional(args, 0), run.boardID
		if flags.Changed("throttle") {
			request.MaxEventsPerSecond = &throttle
		}
		if keep < 0 || keep > 30*24*time.Hour {
			return usagef("--keep is %s, and must lie between 0 and 720h", keep)
		} else if flags.Changed("keep") {
			request.Keep = durationpb.New(keep)
		}
		if err := run.takeOver(request.GetProjection()); err != nil {
			return err
		}
		if cancel {
			return a.cancelRebuilds(ctx, run, request.GetProjection())
		}
		return a.followJob("rebuilt", func(report func(*boardlogv1.RebuildResponse) error) error { return run.Rebuild(ctx, &request, report) })
	})
	for _, other := range []string{"no-switch", "throttle", "keep"} {
		command.MarkFlagsMutuallyExclusive("cancel", "board", other)
	}
	command.MarkFlagsMutuallyExclusive("no-switch", "keep")
	return command
}

func (a *app) cancelRebuilds(ctx context.Context, run projectionRun, name string) error {
	cancelled, err := run.Cancel(ctx, name)
	if err != nil {
		return err
	}
	if a.quiet {
		return nil
	}
	answer := terminal.Message{Message: &boardlogv1.CancelRebuildResponse{Projections: cancelled}}
	if len(cancelled) == 0 {
		return a.print(answer, "There is no rebuild that can be cancelled.\n")
	}
	return a.print(answer, "Cancelled the rebuild of %s.\n", terminal.Clean(strings.Join(cancelled, ", ")))
}

func (a *app) revertCommand() *cobra.Command {
	return a.projectionCommand(a.withQuiet(&cobra.Command{
		Use:   "revert [PROJECTION]",
		Short: "Go back to the documents from before the last rebuild",
		Long: `Bring the previous generation of one projection, or of all that have one, up to date, then
switch back to it. Reverting again goes forward. Only operators may run it.`,
		Example: "  boardlog revert cards",
	}), "", func(ctx context.Context, run projectionRun, args []string) error {
		if err := run.takeOver(optional(args, 0)); err != nil {
			return err
		}
		return a.followJob("reverted", func(report func(*boardlogv1.RebuildResponse) error) error {
			outcome := errors.New("no projection has a previous generation; `boardlog rebuild` makes the documents afresh")
			err := run.Revert(ctx, optional(args, 0), func(step *boardlogv1.RebuildResponse) error {
				outcome = nil
				return report(step)
			})
			return cmp.Or(err, outcome)
		})
	})
}

// withQuiet adds --quiet to a command that reports its progress.
func (a *app) withQuiet(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVarP(&a.quiet, "quiet", "q", false, "print only errors, differences and parked boards, as for cron")
	return command
}

// withoutEstimates returns a copy of a report without the fields that change even when there is no progress.
func withoutEstimates(report *boardlogv1.RebuildResponse) *boardlogv1.RebuildResponse {
	report = proto.CloneOf(report)
	report.EventsPerSecond, report.TimeLeft = 0, nil
	return report
}

// followJob shows the reports of a rebuild or a revert, and returns its outcome.
func (a *app) followJob(verb string, run func(report func(*boardlogv1.RebuildResponse) error) error) error {
	_, onTerminal := terminalOf(a.stdout)
	progress := terminal.Progress{Out: a.out, Bar: onTerminal && !a.quiet, Verb: verb}
	defer progress.End()
	var cancelled, parked, differs error
	var last *boardlogv1.RebuildResponse
	differing := 0
	err := run(func(step *boardlogv1.RebuildResponse) (err error) {
		if step.GetCancelled() {
			cancelled = exitError{errors.New("the work was cancelled, and the live documents are as they were"), exitCancelled}
		}
		if len(step.GetParked()) > 0 {
			parked = errStillParked
		}
		differing += len(step.GetDifferences())
		if differing > 0 {
			differs = exitError{fmt.Errorf("a rebuild would change %s", terminal.Count(differing, "document")), exitDiffers}
		}
		switch {
		case a.quiet && len(step.GetDifferences())+len(step.GetParked()) == 0:
		case !a.json:
			progress.Show(step)
		case !proto.Equal(withoutEstimates(step), last): // The server repeats its report while it waits.
			err = a.printJSON(step)
			last = withoutEstimates(step)
		}
		if err != nil {
			return err
		}
		return a.out.Flush()
	})
	return cmp.Or(err, cancelled, parked, differs)
}
