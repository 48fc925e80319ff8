package client

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

const (
	// pullWait is shorter than the usual idle timeout of a proxy.
	pullWait = 20 * time.Second
	// pullLimit is small, so that several workers share the boards.
	pullLimit = 32
	// lastAckTime is how long a worker that is stopping tries to acknowledge what it has done.
	lastAckTime = 5 * time.Second
)

// Work pulls from a subscription, calls handle with each delivery in turn, and acknowledges it if handle returns
// nil. If handle fails, the delivery returns after the subscription's ack wait, and its board's later events wait
// for it. Run Work in several goroutines or processes to handle several boards at once.
//
// After a crash, a delivery may come again, with the same id. To make a write happen only once, use that id as its
// request id. Work retries without limit after a temporary failure. It returns the context's error, or a permanent
// refusal.
func (c *Client) Work(ctx context.Context, subscriptionID string, handle func(context.Context, *boardlogv1.Delivery) error) error {
	w := worker{client: c, subscriptionID: subscriptionID, handle: handle}
	request := &boardlogv1.PullRequest{SubscriptionId: subscriptionID, Wait: durationpb.New(pullWait), Limit: pullLimit}
	for {
		var pulled *boardlogv1.PullResponse
		err := c.persist(ctx, pullWait+c.config.Timeout, func(ctx context.Context) (err error) {
			pulled, err = c.Subscription.Pull(ctx, request)
			return err
		})
		if err == nil {
			err = w.handleAll(ctx, pulled)
		}
		if err != nil {
			return err
		}
	}
}

type worker struct {
	client         *Client
	subscriptionID string
	handle         func(context.Context, *boardlogv1.Delivery) error
}

// handleAll stops once the ack wait is over, because another worker may have the remaining deliveries by then.
func (w worker) handleAll(ctx context.Context, pulled *boardlogv1.PullResponse) error {
	ackWait, pulledAt := pulled.GetAckWait().AsDuration(), time.Now()
	ackedAt, failed := pulledAt, map[string]bool{}
	var done []string
	for _, delivery := range pulled.GetDeliveries() {
		if ctx.Err() != nil || time.Since(pulledAt) >= ackWait {
			break
		}
		if failed[delivery.GetBoardId()] || w.handle(ctx, delivery) != nil {
			failed[delivery.GetBoardId()] = true
			continue
		}
		done = append(done, delivery.GetId())
		if time.Since(ackedAt) >= min(time.Second, ackWait/4) {
			if err := w.ack(ctx, done); err != nil {
				return err
			}
			done, ackedAt = nil, time.Now()
		}
	}
	return w.ack(ctx, done)
}

// ack goes on for a moment after ctx has ended, so that a clean stop repeats no delivery.
func (w worker) ack(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return context.Cause(ctx)
	}
	lasting, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastAckTime, giveUp) })()
	err := w.client.persist(lasting, w.client.config.Timeout, func(ctx context.Context) error {
		_, err := w.client.Subscription.Ack(ctx, &boardlogv1.AckRequest{SubscriptionId: w.subscriptionID, Ids: ids})
		return err
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// persist makes a call until it succeeds, is refused for good, or ctx ends. silence is how long the server may send nothing.
func (c *Client) persist(ctx context.Context, silence time.Duration, call func(context.Context) error) error {
	for again := (retry{client: c}); ; {
		err := withWatchdog(ctx, silence, call)
		if err == nil {
			return nil
		}
		if final := again.final(err); final != nil {
			return final
		}
		if err := sleep(ctx, again.delay(c.offline(err))); err != nil {
			return err
		}
	}
}
