package main

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

func (a *app) testWebhook(ctx context.Context, id string, _ []string) error {
	tested, err := a.client.Subscription.TestWebhook(ctx, &boardlogv1.TestWebhookRequest{SubscriptionId: id})
	if err != nil {
		return err
	}
	if err := a.print(tested, "%s", terminal.WebhookTest(tested)); err != nil || tested.GetAttempt().GetError() == "" {
		return err
	}
	return fmt.Errorf("the test failed: %s", tested.GetAttempt().GetError())
}

func (a *app) listAttempts(ctx context.Context, id string, _ []string) error {
	listed, err := a.client.Subscription.ListWebhookAttempts(ctx, &boardlogv1.ListWebhookAttemptsRequest{SubscriptionId: id})
	if err != nil {
		return err
	}
	return printList(a, "attempts", listed.GetAttempts(), terminal.AttemptHeader, terminal.AttemptRow)
}

func (a *app) rotateSecretCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "rotate-secret ID",
		Short:   "Give a webhook a new secret",
		Example: "  boardlog subscription rotate-secret ci\n  boardlog subscription rotate-secret ci --keep-old 0s",
	}
	keepOld := command.Flags().Duration("keep-old", 24*time.Hour, "how long deliveries are also signed with the old secret")
	return a.calling(command, func(ctx context.Context, args []string) error {
		rotated, err := a.client.Subscription.RotateWebhookSecret(ctx,
			&boardlogv1.RotateWebhookSecretRequest{SubscriptionId: args[0], KeepOld: durationpb.New(*keepOld)})
		if err != nil {
			return err
		}
		return a.print(rotated, "%s", terminal.WebhookSecret(rotated.GetSecret()))
	})
}

func (a *app) outboundCommand() *cobra.Command {
	member := func(name, short string, act func(context.Context) (outboundAnswer, error)) *cobra.Command {
		command := &cobra.Command{Use: name, Short: short, Example: "  boardlog outbound " + name}
		return a.calling(command, func(ctx context.Context, _ []string) error { return a.printOutbound(act(ctx)) })
	}
	set := func(paused bool) func(context.Context) (outboundAnswer, error) {
		return func(ctx context.Context) (outboundAnswer, error) {
			return a.client.Subscription.SetOutbound(ctx, &boardlogv1.SetOutboundRequest{Paused: paused})
		}
	}
	return group(&cobra.Command{
		Use:   "outbound",
		Short: "Pause or resume all webhooks and e-mail",
		Long: `Pause or resume all webhooks and e-mail. Nothing is lost while they are paused. A restored
installation starts with them paused, so that a trial restore does not call real receivers.`,
		Example: "  boardlog outbound status\n  boardlog outbound resume",
	},
		member("status", "Say whether webhooks and e-mail are paused", func(ctx context.Context) (outboundAnswer, error) {
			return a.client.Subscription.GetOutbound(ctx, new(boardlogv1.GetOutboundRequest))
		}),
		member("pause", "Stop all webhooks and e-mail", set(true)),
		member("resume", "Start webhooks and e-mail again, as after a restore", set(false)))
}

type outboundAnswer interface{ GetPaused() bool }

const outboundPausedNote = "Webhooks and e-mail are paused until an operator runs `boardlog outbound resume`."

func (a *app) printOutbound(answer outboundAnswer, err error) error {
	if err != nil {
		return err
	}
	text := "Webhooks and e-mail are being sent."
	if answer.GetPaused() {
		text = outboundPausedNote
	}
	return a.print(map[string]bool{"paused": answer.GetPaused()}, "%s\n", text)
}

// addressRanges is a flag that takes ranges in CIDR notation, or single addresses.
type addressRanges []netip.Prefix

func (r *addressRanges) Set(list string) error {
	for text := range strings.SplitSeq(list, ",") {
		text = strings.TrimSpace(text)
		prefix, err := netip.ParsePrefix(text)
		if address, notAddress := netip.ParseAddr(text); notAddress == nil {
			prefix, err = address.Unmap().Prefix(address.Unmap().BitLen())
		}
		if err != nil {
			return fmt.Errorf("%q is not an address or a range, such as 127.0.0.1 or 10.0.0.0/8", text)
		}
		*r = append(*r, prefix)
	}
	return nil
}

func (r *addressRanges) String() string { return strings.Trim(fmt.Sprint([]netip.Prefix(*r)), "[]") }
func (r *addressRanges) Type() string   { return "ranges" }
