package subscriptions

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/stored"
)

// control runs work on a subscription that the caller controls, and then describes it.
func (h *host) control(ctx context.Context, id string, work func(*subscription) error) (*boardlogv1.Subscription, error) {
	sub, err := h.controlled(ctx, id)
	if err != nil {
		return nil, err
	}
	if err := work(sub); err != nil {
		return nil, err
	}
	return h.describe(ctx, sub)
}

func (h *host) pause(ctx context.Context, request *boardlogv1.PauseSubscriptionRequest) (*boardlogv1.PauseSubscriptionResponse, error) {
	described, err := h.control(ctx, request.GetSubscriptionId(), func(sub *subscription) error {
		return h.setPaused(ctx, sub, "a user paused it")
	})
	return &boardlogv1.PauseSubscriptionResponse{Subscription: described}, err
}

func (h *host) resume(ctx context.Context, request *boardlogv1.ResumeSubscriptionRequest) (*boardlogv1.ResumeSubscriptionResponse, error) {
	described, err := h.control(ctx, request.GetSubscriptionId(), func(sub *subscription) error { return h.setPaused(ctx, sub, "") })
	return &boardlogv1.ResumeSubscriptionResponse{Subscription: described}, err
}

// setPaused pauses a subscription, or resumes it if because is empty.
func (h *host) setPaused(ctx context.Context, sub *subscription, because string) error {
	return h.changing(ctx, sub, func() error {
		if err := h.edit(ctx, sub, func(entry *stored.SubscriptionEntry) { entry.PausedBecause = because }); err != nil {
			return err
		}
		sub.history.forgive()
		sub.consumer.SetPaused(because != "")
		return nil
	})
}

func (h *host) seek(ctx context.Context, request *boardlogv1.SeekSubscriptionRequest) (*boardlogv1.SeekSubscriptionResponse, error) {
	described, err := h.control(ctx, request.GetSubscriptionId(), func(sub *subscription) error {
		after, err := h.seekTarget(ctx, request)
		if err != nil {
			return err
		}
		sub.history.forgive()
		return h.changing(ctx, sub, func() error {
			err := sub.consumer.Seek(ctx, after)
			// The seek may have stopped a delivery that had paused the consumer, but had not yet stored that.
			sub.consumer.SetPaused(sub.current.Load().GetPausedBecause() != "")
			return err
		})
	})
	return &boardlogv1.SeekSubscriptionResponse{Subscription: described}, err
}

func (h *host) seekTarget(ctx context.Context, request *boardlogv1.SeekSubscriptionRequest) (uint64, error) {
	at := request.GetTime()
	if at == nil {
		return h.streamSeqOf(ctx, request.GetAfterPosition())
	}
	if !at.IsValid() {
		return 0, refusal.New(refusal.Invalid, "time: it must be in the years 1 to 9999")
	}
	return h.config.Log.LastBefore(ctx, at.AsTime())
}

func (h *host) skip(ctx context.Context, request *boardlogv1.SkipDeliveryRequest) (*boardlogv1.SkipDeliveryResponse, error) {
	described, err := h.control(ctx, request.GetSubscriptionId(), func(sub *subscription) error {
		event, err := parseDeliveryID(sub.id, "deliveryId", request.GetDeliveryId())
		if err != nil {
			return err
		}
		sub.history.forgive()
		waited, err := h.markDone(ctx, sub, []eventRef{event})
		if err == nil && waited == 0 {
			return refusal.New(refusal.NotFound, "delivery %q is not waiting: it has been delivered or skipped", request.GetDeliveryId())
		}
		return err
	})
	return &boardlogv1.SkipDeliveryResponse{Subscription: described}, err
}

func (h *host) getOutbound(context.Context, *boardlogv1.GetOutboundRequest) (*boardlogv1.GetOutboundResponse, error) {
	return &boardlogv1.GetOutboundResponse{Paused: h.term.OutboundPaused()}, nil
}

func (h *host) setOutbound(ctx context.Context, request *boardlogv1.SetOutboundRequest) (*boardlogv1.SetOutboundResponse, error) {
	err := h.changing(ctx, nil, func() error { return h.term.SetOutboundPaused(ctx, request.GetPaused()) })
	return &boardlogv1.SetOutboundResponse{Paused: request.GetPaused()}, err
}
