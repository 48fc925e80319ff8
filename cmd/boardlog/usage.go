package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

func (a *app) usageCommand() *cobra.Command {
	const maxLimit = 1000
	command := &cobra.Command{
		Use:   "usage",
		Short: "Show disk use by store, workspace and board",
		Long: `Show the size of each store, and the workspaces and boards whose histories take the most space
in the log. Only operators may run it. The exit code is 3 if some figures are missing or too low.`,
		Example: `  boardlog usage
  boardlog usage --workspace Design --limit 50
  boardlog usage --json`,
	}
	limit := command.Flags().Uint32("limit", 10, "list at most this `number` of workspaces and of boards, up to 1000")
	workspace := command.Flags().String("workspace", "", "list only this `workspace` and its boards")
	return a.calling(command, func(ctx context.Context, _ []string) error {
		if *limit == 0 || *limit > maxLimit {
			return usagef("--limit must be between 1 and %d", maxLimit)
		}
		workspaceID, err := a.client.FindWorkspace(ctx, *workspace)
		if err != nil {
			return err
		}
		report, err := a.client.Admin.GetUsage(ctx, &boardlogv1.GetUsageRequest{Limit: *limit, WorkspaceId: workspaceID})
		if err != nil {
			return err
		}
		if a.json {
			err = a.printJSON(terminal.Message{Message: report})
		} else {
			_, err = a.out.WriteString(terminal.Usage(report, a.client.WorkspaceLookup(ctx), a.client.BoardLookup(ctx)))
		}
		if gaps := terminal.UsageGaps(report); err == nil && len(gaps) > 0 {
			return exitError{errors.New("some figures are missing or too low:\n  " + strings.Join(gaps, "\n  ")), exitDiffers}
		}
		return err
	})
}
