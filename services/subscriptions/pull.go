package subscriptions

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/consumer"
)

const (
	defaultPullLimit = 100
	pullBytes        = 1 << 20
	// longestAwait bounds one wait on the lease holder, so that a pull soon notices if the holder has died.
	longestAwait = 3 * time.Second
	// takeTime bounds how long one pull looks through events that its filters leave out.
	takeTime = 2 * time.Second
	// catchUpTime is how long a call waits for a subscription that is reading an older part of the log.
	catchUpTime = time.Second
)

// pull takes deliveries. If the request has a wait, it only waits until there may be some.
func (h *host) pull(ctx context.Context, request *boardlogv1.PullRequest) (*boardlogv1.PullResponse, error) {
	sub, err := h.controlledKind(ctx, request.GetSubscriptionId(), false)
	if err != nil {
		return nil, err
	}
	response := &boardlogv1.PullResponse{AckWait: sub.settings().GetAckWait()}
	if wait := request.GetWait(); wait != nil {
		waiting, cancel := context.WithTimeout(ctx, wait.AsDuration())
		defer cancel()
		sub.consumer.Await(waiting)
		return response, nil
	}
	// After this, the pull sees every write, change of access and redaction that was acknowledged before it.
	if err := h.term.Sync(ctx); err != nil {
		return nil, err
	}
	limit := int(cmp.Or(request.GetLimit(), defaultPullLimit))
	if response.Deliveries = h.take(ctx, sub, limit); len(response.GetDeliveries()) == 0 {
		awaitRead(ctx, sub)
		response.Deliveries = h.take(ctx, sub, limit)
	}
	if len(response.GetDeliveries()) == 0 {
		return response, h.unreadable(ctx, sub)
	}
	return response, nil
}

func awaitRead(ctx context.Context, sub *subscription) {
	ctx, cancel := context.WithTimeout(ctx, catchUpTime)
	defer cancel()
	sub.consumer.AwaitRead(ctx)
}

func (h *host) take(ctx context.Context, sub *subscription, limit int) (deliveries []*boardlogv1.Delivery) {
	bytes, until, ackWait := 0, time.Now().Add(takeTime), sub.settings().GetAckWait().AsDuration()
	sub.consumer.Take(ctx, ackWait, func(ctx context.Context, next consumer.Delivery) (consumer.Verdict, error) {
		if len(deliveries) == limit || time.Now().After(until) {
			return consumer.Left, nil
		}
		if admitted, err := h.admits(ctx, sub, next); !admitted {
			return consumer.Done, err
		}
		delivery := &boardlogv1.Delivery{
			Id: deliveryID(sub.id, next.BoardID, api.CursorAfter(next.Event)), BoardId: next.BoardID, Event: next.Event,
		}
		bytes += proto.Size(delivery)
		if bytes > pullBytes && len(deliveries) > 0 {
			return consumer.Left, nil
		}
		deliveries = append(deliveries, delivery)
		return consumer.Taken, nil
	})
	return deliveries
}

// unreadable returns the fault that keeps a subscription of one board from reading it, so that a pull does not report
// that as "nothing there". With a workspace the other boards go on, and the fault shows in the subscription's state.
func (h *host) unreadable(ctx context.Context, sub *subscription) error {
	if sub.settings().GetBoardId() == "" {
		return ctx.Err()
	}
	for _, behind := range sub.consumer.Status().Behind {
		if behind.Failure != nil && behind.Failure.Cursor.Tag == "" {
			return behind.Failure.Err
		}
	}
	return ctx.Err()
}

func (h *host) ack(ctx context.Context, request *boardlogv1.AckRequest) (*boardlogv1.AckResponse, error) {
	sub, err := h.controlledKind(ctx, request.GetSubscriptionId(), false)
	if err != nil {
		return nil, err
	}
	events := make([]eventRef, len(request.GetIds()))
	for i, id := range request.GetIds() {
		if events[i], err = parseDeliveryID(sub.id, fmt.Sprintf("ids[%d]", i), id); err != nil {
			return nil, err
		}
	}
	_, err = h.markDone(ctx, sub, events)
	return new(boardlogv1.AckResponse), err
}

// markDone stores that events are done, and returns how many of them were waiting.
func (h *host) markDone(ctx context.Context, sub *subscription, events []eventRef) (waited int, _ error) {
	waited = sub.markDone(events)
	if waited < len(events) {
		// Just after a restart, the log may not have been read as far as these events yet.
		if err := h.term.Sync(ctx); err != nil {
			return 0, err
		}
		awaitRead(ctx, sub)
		waited += sub.markDone(events)
	}
	return waited, h.term.Flush(ctx)
}

func (s *subscription) markDone(events []eventRef) (waited int) {
	boards := map[string]string{}
	for _, behind := range s.consumer.Status().Behind {
		boards[boardMark(s.id, behind.BoardID)] = behind.BoardID
	}
	for _, event := range events {
		if s.consumer.Ack(boards[event.boardMark], event.seq) {
			waited++
		}
	}
	return waited
}
