package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

func (a *app) subscriptionCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "subscription",
		Aliases: []string{"subscriptions"},
		Short:   "Deliver events to workers or to a webhook, from a position that the server keeps",
		Long: `Manage subscriptions. A subscription delivers the events of a workspace or a board, at least
once and in order within each board. Workers pull them, or the server posts them to a webhook.
It delivers only what its owner may see at that moment.`,
		Example: `  boardlog subscription create done --board sample --type card.moved
  boardlog subscription pull done --follow --json
  boardlog subscription create chat --workspace Platform --webhook https://chat.example/hooks/x --format slack`,
	},
		a.subscriptionCreateCommand(), a.subscriptionListCommand(), a.subscriptionUpdateCommand(), a.subscriptionSeekCommand(),
		a.subscriptionPullCommand(), a.rotateSecretCommand(),
		a.onSubscription("show ID", "Show a subscription, with its state and lag", "done", a.showSubscription),
		a.onSubscription("pause ID", "Stop a subscription's deliveries, and lose none", "done", a.pauseSubscription),
		a.onSubscription("resume ID", "Start deliveries again, and retry failed ones now", "done", a.resumeSubscription),
		a.onSubscription("delete ID", "Delete a subscription", "done", a.deleteSubscription),
		a.onSubscription("ack ID DELIVERY...", "Acknowledge deliveries that were pulled", "done "+exampleDelivery, a.ackDeliveries),
		a.onSubscription("skip ID DELIVERY", "Give up on a delivery that holds up its board", "chat "+exampleDelivery, a.skipDelivery),
		a.onSubscription("test ID", "Send a test delivery to a webhook", "chat", a.testWebhook),
		a.onSubscription("attempts ID", "List a webhook's recent attempts", "chat", a.listAttempts))
}

const exampleDelivery = "k3xq7mfa2hzr5wbn4ydc_12-9f3a0c1d2b4e5f60"

// onSubscription makes a command whose first argument is a subscription's id. act gets the other arguments.
func (a *app) onSubscription(use, short, exampleArgs string, act func(ctx context.Context, id string, args []string) error) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short}
	command.Example = "  boardlog subscription " + command.Name() + " " + exampleArgs
	return a.calling(command, func(ctx context.Context, args []string) error { return act(ctx, args[0], args[1:]) })
}

// subscriptionFlags are the settings that create and update share.
type subscriptionFlags struct {
	types                  []string
	condition, url, format string
	ackWait                time.Duration
}

func (f *subscriptionFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringSliceVar(&f.types, "type", nil, "only these `types`, such as card.moved, or comment for all of its kind, or '*'")
	flags.StringVar(&f.condition, "condition", "", "only events of which this CEL `expression` is true")
	flags.StringVar(&f.url, "webhook", "", "post each event to this `URL`")
	flags.StringVar(&f.format, "format", "", "the form of the webhook's body (`standard|slack`)")
	flags.DurationVar(&f.ackWait, "ack-wait", 0, "how long a worker has to acknowledge a delivery (30s in a new subscription)")
}

func (f *subscriptionFlags) webhook() (hook *boardlogv1.Webhook, err error) {
	switch {
	case f.url == "" && f.format != "":
		return nil, usagef("--format needs --webhook")
	case f.url == "":
		return nil, nil
	case f.format == "":
		return &boardlogv1.Webhook{Url: f.url}, nil
	}
	format, err := enumOf[boardlogv1.WebhookFormat]("--format", f.format, boardlogv1.WebhookFormat_name)
	return &boardlogv1.Webhook{Url: f.url, Format: format}, err
}

// durationFlag returns a flag's value, or nil if it was not given.
func durationFlag(command *cobra.Command, name string, value time.Duration) *durationpb.Duration {
	if !command.Flags().Changed(name) {
		return nil
	}
	return durationpb.New(value)
}

// scopeFlags name a workspace or a board.
type scopeFlags struct{ workspace, board string }

func (f *scopeFlags) addTo(command *cobra.Command) {
	command.Flags().StringVar(&f.workspace, "workspace", "", "the boards of this `workspace`; me is your personal one")
	command.Flags().StringVar(&f.board, "board", "", "only this `board`")
	command.MarkFlagsMutuallyExclusive("workspace", "board")
}

func (a *app) findScope(ctx context.Context, f scopeFlags) (workspaceID, boardID string, err error) {
	if f.board == "" {
		workspaceID, err = a.client.FindWorkspace(ctx, f.workspace)
		return workspaceID, "", err
	}
	board, err := a.client.FindBoard(ctx, f.board)
	return "", board.ID, err
}

func (a *app) subscriptionCreateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "create [ID]",
		Short: "Make a subscription, or a webhook",
		Long: `Make a subscription that starts now, or after a position. With --webhook it prints the secret
that signs the deliveries. Running it again with the same id and settings changes nothing.`,
		Example: `  boardlog subscription create done --workspace Platform --type card.moved --condition 'event.card.list_name == "Done"'
  boardlog subscription create archive --board sample --after 0 --include-imported
  boardlog subscription create ci --board sample --webhook https://ci.example/boardlog`,
	}
	var f subscriptionFlags
	var scope scopeFlags
	f.addTo(command)
	scope.addTo(command)
	command.MarkFlagsOneRequired("workspace", "board")
	request := new(boardlogv1.CreateSubscriptionRequest)
	command.Flags().StringVar(&request.AfterPosition, "after", "", "start after this `position` in the log; 0 is its beginning (default now)")
	command.Flags().BoolVar(&request.IncludeImported, "include-imported", false, "also deliver the events of imports and copies")
	return a.calling(command, func(ctx context.Context, args []string) (err error) {
		request.SubscriptionId, request.Types, request.Condition = optional(args, 0), f.types, f.condition
		request.AckWait = durationFlag(command, "ack-wait", f.ackWait)
		if request.Webhook, err = f.webhook(); err != nil {
			return err
		}
		if request.WorkspaceId, request.BoardId, err = a.findScope(ctx, scope); err != nil {
			return err
		}
		created, err := a.client.Subscription.CreateSubscription(ctx, request)
		if err != nil {
			return err
		}
		return a.print(created, "%s%s", terminal.Subscription(created.GetSubscription()), terminal.WebhookSecret(created.GetSecret()))
	})
}

func (a *app) subscriptionUpdateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "update ID",
		Short: "Change a subscription's filters or its webhook, and keep its position",
		Example: `  boardlog subscription update ci --webhook https://ci.example/v2/boardlog
  boardlog subscription update done --type '*' --condition ''`,
	}
	var f subscriptionFlags
	f.addTo(command)
	command.MarkFlagsOneRequired("type", "condition", "webhook", "format", "ack-wait")
	return a.calling(command, func(ctx context.Context, args []string) (err error) {
		request := &boardlogv1.UpdateSubscriptionRequest{
			SubscriptionId: args[0], Types: f.types, AckWait: durationFlag(command, "ack-wait", f.ackWait),
		}
		if command.Flags().Changed("condition") {
			request.Condition = &f.condition
		}
		if request.Webhook, err = f.webhook(); err != nil {
			return err
		}
		return a.printSubscription(a.client.Subscription.UpdateSubscription(ctx, request))
	})
}

func (a *app) subscriptionListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List subscriptions, with their state and lag",
		Long:    "List your subscriptions. An operator sees everyone's, and so does an admin of the workspace or board that is given.",
		Example: "  boardlog subscription list\n  boardlog subscription list --workspace Platform --json",
	}
	var scope scopeFlags
	scope.addTo(command)
	return a.calling(command, func(ctx context.Context, _ []string) (err error) {
		request := new(boardlogv1.ListSubscriptionsRequest)
		if request.WorkspaceId, request.BoardId, err = a.findScope(ctx, scope); err != nil {
			return err
		}
		found, err := remote.All(ctx, a.client.Subscription.ListSubscriptions, request, &request.PageToken,
			(*boardlogv1.ListSubscriptionsResponse).GetSubscriptions)
		if err != nil {
			return err
		}
		return printList(a, "subscriptions", found, terminal.SubscriptionHeader, terminal.SubscriptionRow)
	})
}

func (a *app) subscriptionSeekCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "seek ID",
		Short: "Move a subscription back or forward in the log",
		Long:  "Move a subscription. Events that are delivered again keep their ids.\n\n" + timesHelp,
		Example: `  boardlog subscription seek done --after 0
  boardlog subscription seek done --time yesterday
  boardlog subscription seek done --now`,
	}
	after := command.Flags().String("after", "", "go on after this `position` in the log; 0 is its beginning")
	at := command.Flags().String("time", "", "go on from the start of this `time`")
	now := command.Flags().Bool("now", false, "go on from the end of the log, and give up whatever waits")
	command.MarkFlagsOneRequired("after", "time", "now")
	command.MarkFlagsMutuallyExclusive("after", "time", "now")
	return a.calling(a.withZone(command, "UTC"), func(ctx context.Context, args []string) error {
		request := &boardlogv1.SeekSubscriptionRequest{
			SubscriptionId: args[0], To: &boardlogv1.SeekSubscriptionRequest_AfterPosition{AfterPosition: *after},
		}
		if *now {
			request.To = &boardlogv1.SeekSubscriptionRequest_Now{Now: true}
		} else if *at != "" {
			zone, err := a.zone("UTC")
			if err != nil {
				return err
			}
			span, err := terminal.ParseTime(*at, time.Now().In(zone))
			if err != nil {
				return usagef("--time: %w", err)
			}
			request.To = &boardlogv1.SeekSubscriptionRequest_Time{Time: timestamppb.New(span.First)}
		}
		return a.printSubscription(a.client.Subscription.SeekSubscription(ctx, request))
	})
}

// subscriptionAnswer is any answer that has a subscription.
type subscriptionAnswer interface {
	GetSubscription() *boardlogv1.Subscription
}

func (a *app) printSubscription(answer subscriptionAnswer, err error) error {
	if err != nil {
		return err
	}
	return a.print(answer, "%s", terminal.Subscription(answer.GetSubscription()))
}

func (a *app) showSubscription(ctx context.Context, id string, _ []string) error {
	return a.printSubscription(a.client.Subscription.GetSubscription(ctx, &boardlogv1.GetSubscriptionRequest{SubscriptionId: id}))
}

func (a *app) pauseSubscription(ctx context.Context, id string, _ []string) error {
	return a.printSubscription(a.client.Subscription.PauseSubscription(ctx, &boardlogv1.PauseSubscriptionRequest{SubscriptionId: id}))
}

func (a *app) resumeSubscription(ctx context.Context, id string, _ []string) error {
	return a.printSubscription(a.client.Subscription.ResumeSubscription(ctx, &boardlogv1.ResumeSubscriptionRequest{SubscriptionId: id}))
}

func (a *app) skipDelivery(ctx context.Context, id string, args []string) error {
	request := &boardlogv1.SkipDeliveryRequest{SubscriptionId: id, DeliveryId: args[0]}
	return a.printSubscription(a.client.Subscription.SkipDelivery(ctx, request))
}

func (a *app) deleteSubscription(ctx context.Context, id string, _ []string) error {
	deleted, err := a.client.Subscription.DeleteSubscription(ctx, &boardlogv1.DeleteSubscriptionRequest{SubscriptionId: id})
	if err != nil {
		return err
	}
	return a.print(deleted, "Deleted subscription %s.\n", id)
}
