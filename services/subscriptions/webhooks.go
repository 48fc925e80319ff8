package subscriptions

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/webhook"
	"github.com/boardlog/boardlog/internal/storage/consumer"
	"github.com/boardlog/boardlog/internal/stored"
)

const (
	// webhookWorkers is how many boards a webhook sends at once.
	webhookWorkers = 16
	// sharedRequests is how many requests all webhooks may have under way, besides one each. So receivers that hang
	// cannot use up the node's sockets, and cannot stop another webhook.
	sharedRequests = 1024

	defaultKeepOld = 24 * time.Hour
	// maxSecrets bounds the signatures on a delivery.
	maxSecrets = 5

	outboundPausedReason = "webhooks are paused for the whole installation, as after a restore; " +
		"an operator can start them with `boardlog outbound resume`"
)

// receiverError is a failed attempt. Its text may be shown to the owner.
type receiverError struct{ error }

// deliver sends one event to a webhook's receiver.
func (h *host) deliver(ctx context.Context, sub *subscription, delivery consumer.Delivery) error {
	done, err := h.beginRequest(ctx, sub)
	if err != nil {
		return err
	}
	defer done()
	now, event := sub.current.Load(), delivery.Event
	if admitted, err := h.admits(ctx, sub, delivery); !admitted {
		return err
	}
	body, err := h.bodyOf(ctx, now.GetSubscription().GetWebhook().GetFormat(), delivery)
	if err != nil {
		return err
	}
	answer := h.send(ctx, sub, body, &boardlogv1.WebhookAttempt{
		DeliveryId: deliveryID(sub.id, delivery.BoardID, api.CursorAfter(event)),
		BoardId:    delivery.BoardID, Seq: event.GetSeq(), Type: event.GetType(),
	})
	failingFor := sub.history.noteOutcome(answer.Err == nil)
	if answer.Err == nil {
		return nil
	}
	if because := pauseReason(answer, failingFor, h.config.PauseAfter); because != "" && ctx.Err() == nil {
		sub.consumer.SetPaused(true) // At once, so that no other board is sent while the pause is being stored.
		if err := h.setPaused(ctx, sub, because); err != nil {
			sub.consumer.SetPaused(sub.current.Load().GetPausedBecause() != "")
		}
	}
	return consumer.RetryAfter(receiverError{answer.Err}, answer.RetryAfter)
}

// pauseReason says why a failed attempt pauses its webhook, or returns "" if it doesn't.
func pauseReason(answer webhook.Answer, failingFor, limit time.Duration) string {
	switch {
	case answer.Status == http.StatusGone:
		return "the receiver answered 410, which asks for no more deliveries"
	case failingFor >= limit:
		return fmt.Sprintf("every attempt has failed for %s; at the last one, %v", limit, answer.Err)
	}
	return ""
}

func (h *host) beginRequest(ctx context.Context, sub *subscription) (done func(), err error) {
	select {
	case sub.ownRequest <- struct{}{}:
		return func() { <-sub.ownRequest }, nil
	case h.sharedRequests <- struct{}{}:
		return func() { <-h.sharedRequests }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// send makes one attempt, and completes and keeps its record.
func (h *host) send(ctx context.Context, sub *subscription, body []byte, attempt *boardlogv1.WebhookAttempt) webhook.Answer {
	now, started := sub.current.Load(), time.Now()
	message := webhook.Message{URL: now.GetSubscription().GetWebhook().GetUrl(), ID: attempt.GetDeliveryId(), Body: body}
	for _, secret := range unexpired(now.GetSecrets(), started) {
		message.Secrets = append(message.Secrets, secret.GetSecret())
	}
	answer := h.sender.Send(ctx, message)
	attempt.Time, attempt.Duration, attempt.Status = timestamppb.New(started), durationpb.New(time.Since(started)), uint32(answer.Status)
	if answer.Err != nil {
		attempt.Error = answer.Err.Error()
	}
	sub.history.add(attempt)
	return answer
}

func unexpired(secrets []*stored.WebhookSecret, now time.Time) (valid []*stored.WebhookSecret) {
	for _, secret := range secrets {
		if secret.GetExpiresAt() == nil || secret.GetExpiresAt().AsTime().After(now) {
			valid = append(valid, secret)
		}
	}
	return valid
}

func (h *host) test(ctx context.Context, request *boardlogv1.TestWebhookRequest) (*boardlogv1.TestWebhookResponse, error) {
	const shownBytes = 1024
	sub, err := h.controlledKind(ctx, request.GetSubscriptionId(), true)
	if err != nil {
		return nil, err
	}
	if h.term.OutboundPaused() {
		return nil, refusal.New(refusal.Forbidden, outboundPausedReason)
	}
	done, err := h.beginRequest(ctx, sub)
	if err != nil {
		return nil, err
	}
	defer done()
	body := webhook.TestBody(sub.id, time.Now())
	if sub.settings().GetWebhook().GetFormat() == boardlogv1.WebhookFormat_WEBHOOK_FORMAT_SLACK {
		body = webhook.SlackBody("This is a test of the boardlog webhook " + sub.id + ".")
	}
	attempt := &boardlogv1.WebhookAttempt{DeliveryId: "test_" + ids.New(), Type: webhook.TestType}
	shown := h.send(ctx, sub, body, attempt).Body
	return &boardlogv1.TestWebhookResponse{
		Attempt: attempt, Answer: strings.ToValidUTF8(string(shown[:min(len(shown), shownBytes)]), "\uFFFD"),
	}, nil
}

func (h *host) rotate(ctx context.Context, request *boardlogv1.RotateWebhookSecretRequest) (*boardlogv1.RotateWebhookSecretResponse, error) {
	sub, err := h.controlledKind(ctx, request.GetSubscriptionId(), true)
	if err != nil {
		return nil, err
	}
	keepOld, secret := defaultKeepOld, webhook.NewSecret()
	if request.GetKeepOld() != nil {
		keepOld = request.GetKeepOld().AsDuration()
	}
	err = h.changing(ctx, sub, func() error {
		return h.edit(ctx, sub, func(entry *stored.SubscriptionEntry) {
			entry.Secrets = rotated(entry.GetSecrets(), secret, time.Now(), keepOld)
		})
	})
	return &boardlogv1.RotateWebhookSecretResponse{Secret: secret}, err
}

// rotated puts a new secret first. The earlier ones go on signing for keepOld at most.
func rotated(secrets []*stored.WebhookSecret, newest string, now time.Time, keepOld time.Duration) []*stored.WebhookSecret {
	end := now.Add(keepOld)
	for _, secret := range secrets {
		if secret.GetExpiresAt() == nil || secret.GetExpiresAt().AsTime().After(end) {
			secret.ExpiresAt = timestamppb.New(end)
		}
	}
	secrets = append([]*stored.WebhookSecret{{Secret: newest}}, unexpired(secrets, now)...)
	return secrets[:min(len(secrets), maxSecrets)]
}
