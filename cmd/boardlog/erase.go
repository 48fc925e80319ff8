package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

func yesFlag(command *cobra.Command) *bool {
	return command.Flags().BoolP("yes", "y", false, "go ahead, although it cannot be undone")
}

func (a *app) redactCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "redact BOARD KEY",
		Short: "Erase a record's text from the present and from history",
		Long: `Erase the text of a record, and of all under it, from the present and from history.
It needs the admin role. "replay --json" shows the key of each change.`,
		Example: `  boardlog redact sample cards/move-me/description --yes
  boardlog redact sample cards/undo --yes`,
	}
	yes := yesFlag(command)
	return a.onBoard(a.withZone(command, boardsZone), func(ctx context.Context, on target, args []string) error {
		const action = "erase the text of %s, and of all under it, from the whole history of %s"
		if err := confirm(*yes, action, terminal.Quote(args[0]), on); err != nil {
			return err
		}
		return a.submitOne(ctx, on, &boardlogv1.Command{Kind: &boardlogv1.Command_Redact{Redact: &boardlogv1.Redact{Key: args[0]}}})
	})
}

func (a *app) purgeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "purge BOARD",
		Short:   "Remove a board with its whole history",
		Long:    "Remove a board with its whole history, for good. It needs the admin role.\nThe board's id cannot be used again.",
		Example: "  boardlog purge sample --yes",
	}
	yes := yesFlag(command)
	return a.calling(command, func(ctx context.Context, args []string) error {
		found, err := a.client.FindBoard(ctx, args[0])
		// A quarantined board cannot be read, but continue anyway: the server decides whether it can be purged.
		if err != nil && api.RefusalOf(err).GetReason() != refusal.Quarantined {
			return err
		}
		on := target{Board: found}
		if err := confirm(*yes, "remove %s with its whole history", on); err != nil {
			return err
		}
		purged, err := a.client.Board.PurgeBoard(ctx, &boardlogv1.PurgeBoardRequest{BoardId: on.ID})
		if err != nil {
			return err
		}
		return a.print(purged, "Purged %s.\n", on)
	})
}

func (a *app) userEraseCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "erase USER",
		Short:   "Remove a person's name, address and tokens",
		Long:    "Remove a person's name, address and tokens, for good. Their id stays in the log, and so\ndoes what they wrote: see \"boardlog redact\".",
		Example: "  boardlog user erase release-bot --yes",
	}
	yes := yesFlag(command)
	return a.onUser(command, func(ctx context.Context, userID string, _ []string) error {
		if err := confirm(*yes, "erase the name, address and tokens of %s", userID); err != nil {
			return err
		}
		_, err := a.client.User.EraseUser(ctx, &boardlogv1.EraseUserRequest{UserId: userID})
		if err != nil {
			return err
		}
		return a.print(map[string]string{"userId": userID}, "Erased %s.\n", userID)
	})
}
