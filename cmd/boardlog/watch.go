package main

import (
	"context"

	"github.com/spf13/cobra"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

func (a *app) watchCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "watch",
		Short: "Choose the boards and cards whose changes reach your inbox",
		Long: `Choose the boards and cards whose changes reach your inbox. CARD is an id or a title.
To print a board's events as they happen, use "boardlog replay --follow" instead.`,
		Example: "  boardlog watch add sample\n  boardlog watch list",
	},
		a.onBoard(&cobra.Command{
			Use:     "add BOARD [CARD]",
			Short:   "Watch a board, or one of its cards",
			Example: `  boardlog watch add sample "Start the server"`,
		}, func(ctx context.Context, on target, args []string) error {
			return a.setWatch(ctx, on, optional(args, 0), false)
		}),
		a.onBoard(&cobra.Command{
			Use:     "remove BOARD [CARD]",
			Short:   "Stop watching a board, or one of its cards",
			Example: "  boardlog watch remove sample",
		}, func(ctx context.Context, on target, args []string) error {
			return a.setWatch(ctx, on, optional(args, 0), true)
		}),
		a.calling(&cobra.Command{
			Use:     "list",
			Short:   "List what you watch",
			Example: "  boardlog watch list",
		}, func(ctx context.Context, _ []string) error {
			answer, err := a.client.Notification.ListWatches(ctx, new(boardlogv1.ListWatchesRequest))
			if err != nil {
				return err
			}
			return printList(a, "watches", answer.GetWatches(), []string{"BOARD", "CARD"}, func(watch *boardlogv1.WatchTarget) []string {
				if watch.GetCardId() == "" {
					return []string{watch.GetBoardId(), "(the whole board)"}
				}
				return []string{watch.GetBoardId(), watch.GetCardId()}
			})
		}))
}

func (a *app) setWatch(ctx context.Context, on target, card string, stop bool) error {
	request, subject := &boardlogv1.SetWatchRequest{BoardId: on.ID, Stop: stop}, on.String()
	if card != "" {
		state, err := a.client.Outline(ctx, on.ID)
		if err == nil {
			request.CardId, err = remote.FindCard(state, card)
		}
		if err != nil {
			return err
		}
		subject = "card " + terminal.Quote(card) + " on " + subject
	}
	if _, err := a.client.Notification.SetWatch(ctx, request); err != nil {
		return err
	}
	result := map[string]any{"boardId": on.ID, "cardId": request.GetCardId(), "watching": !stop}
	if stop {
		return a.print(result, "You do not watch %s.\n", subject)
	}
	return a.print(result, "You watch %s.\n", subject)
}
