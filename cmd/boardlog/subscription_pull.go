package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

func (a *app) subscriptionPullCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "pull ID",
		Short: "Print a subscription's next deliveries",
		Long: `Print a subscription's next deliveries, one a line. Unless they are acknowledged, they
return after the subscription's ack wait.`,
		Example: `  boardlog subscription pull done --wait 30s
  boardlog subscription pull done --ack --json
  boardlog subscription pull done --follow --json`,
	}
	flags := command.Flags()
	wait := flags.Duration("wait", 0, "how long to wait if there are none")
	limit := flags.Uint32("limit", 100, "the most deliveries to print")
	ack := flags.Bool("ack", false, "acknowledge the deliveries once they are printed")
	follow := flags.BoolP("follow", "f", false, "go on printing and acknowledging, across restarts of the server")
	command.MarkFlagsMutuallyExclusive("follow", "wait")
	command.MarkFlagsMutuallyExclusive("follow", "limit")
	return a.calling(command, func(ctx context.Context, args []string) error {
		if *follow {
			return a.followSubscription(ctx, args[0])
		}
		request := &boardlogv1.PullRequest{SubscriptionId: args[0], Wait: durationpb.New(*wait), Limit: *limit}
		pulled, err := a.client.Subscription.Pull(ctx, request)
		if err != nil {
			return err
		}
		var printed []string
		for _, delivery := range pulled.GetDeliveries() {
			if err := a.printDelivery(ctx, delivery); err != nil {
				return err
			}
			printed = append(printed, delivery.GetId())
		}
		if len(printed) == 0 && !a.json {
			return a.explainEmptyPull(ctx, args[0])
		}
		if *ack && len(printed) > 0 {
			_, err = a.client.Subscription.Ack(ctx, &boardlogv1.AckRequest{SubscriptionId: args[0], Ids: printed})
		}
		return err
	})
}

func (a *app) explainEmptyPull(ctx context.Context, id string) error {
	found, err := a.client.Subscription.GetSubscription(ctx, &boardlogv1.GetSubscriptionRequest{SubscriptionId: id})
	if err != nil {
		return err
	}
	a.note("No deliveries are ready.")
	if sub := found.GetSubscription(); sub.GetStateReason() != "" {
		a.note("The subscription is %s.", terminal.Clean(terminal.SubscriptionState(sub)))
	}
	return nil
}

func (a *app) followSubscription(ctx context.Context, id string) error {
	// The worker would wait for a server that is down, so the first call is one that fails.
	if _, err := a.client.Subscription.GetSubscription(ctx, &boardlogv1.GetSubscriptionRequest{SubscriptionId: id}); err != nil {
		return err
	}
	follower, err := a.client.Follower(nil)
	if err != nil {
		return err
	}
	working, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	err = follower.Work(working, id, func(ctx context.Context, delivery *boardlogv1.Delivery) error {
		err := a.printDelivery(ctx, delivery)
		if err != nil {
			fail(err)
		}
		return err
	})
	if ctx.Err() != nil {
		return nil // An interrupt is the normal way to stop --follow.
	}
	return err
}

// printDelivery returns once the line has been written, so that the delivery may be acknowledged.
func (a *app) printDelivery(ctx context.Context, delivery *boardlogv1.Delivery) error {
	var line string
	if !a.json {
		names := terminal.Names{Zone: time.UTC, User: a.client.UserLookup(ctx), Record: a.client.RecordLookup(ctx, delivery.GetBoardId())}
		line = terminal.NewNarrator(names).Line(delivery.GetEvent())
	}
	if err := a.print(delivery, "%s  %s %s\n", delivery.GetId(), delivery.GetBoardId(), line); err != nil {
		return err
	}
	return a.out.Flush()
}

func (a *app) ackDeliveries(ctx context.Context, id string, deliveries []string) error {
	acked, err := a.client.Subscription.Ack(ctx, &boardlogv1.AckRequest{SubscriptionId: id, Ids: deliveries})
	if err != nil {
		return err
	}
	return a.print(acked, "Acknowledged %s.\n", terminal.Count(len(deliveries), "event"))
}
