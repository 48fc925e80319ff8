// Command bot comments on each card that reaches a list called Done, on any board of a workspace.
//
//	BOARDLOG_URL=http://127.0.0.1:8080 BOARDLOG_TOKEN=... go run ./examples/bot WORKSPACE
//
// Its user needs only to be a commenter there. It stores nothing: the server keeps its position, starts it from
// now, and leaves out imports. It outlasts restarts of the server, and comments once for each move.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"syscall"

	"connectrpc.com/connect/v2"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: bot WORKSPACE")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, client.Config{URL: os.Getenv("BOARDLOG_URL"), Token: client.StaticToken(os.Getenv("BOARDLOG_TOKEN"))}, os.Args[1])
	stop()
	if !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

func run(ctx context.Context, config client.Config, workspaceID string) error {
	c, err := client.New(config)
	if err != nil {
		return err
	}
	defer c.Close()
	// If the subscription exists already, this changes nothing.
	created, err := c.Subscription.CreateSubscription(ctx, &boardlogv1.CreateSubscriptionRequest{
		SubscriptionId: "done-" + workspaceID, WorkspaceId: workspaceID, Types: []string{api.EventCardMoved},
		Condition: `event.card.list_name == "Done" && event.card.from_list_id != ""`,
	})
	if err != nil {
		return err
	}
	return c.Work(ctx, created.GetSubscription().GetId(), func(ctx context.Context, delivery *boardlogv1.Delivery) error {
		return congratulate(ctx, c, delivery)
	})
}

// congratulate returns an error only if it is worth trying again.
func congratulate(ctx context.Context, c *client.Client, delivery *boardlogv1.Delivery) error {
	comment := &boardlogv1.AddComment{CardId: delivery.GetEvent().GetCard().GetId(), Text: "Well done!"}
	_, err := c.Board.Submit(ctx, &boardlogv1.SubmitRequest{
		BoardId: delivery.GetBoardId(), Commands: []*boardlogv1.Command{{Kind: &boardlogv1.Command_AddComment{AddComment: comment}}},
		// A delivery that comes again has the same id, so the server adds no second comment.
		RequestId: delivery.GetId(),
	})
	if err == nil {
		return nil
	}
	log.Printf("could not comment on card %s: %v", comment.GetCardId(), err)
	switch connect.CodeOf(err) {
	case connect.CodeNotFound, connect.CodePermissionDenied, connect.CodeFailedPrecondition:
		return nil // The card is gone, or its board takes no comment from the bot.
	default:
		return err
	}
}
