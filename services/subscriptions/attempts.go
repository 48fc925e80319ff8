package subscriptions

import (
	"context"
	"slices"
	"sync"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/stored"
)

const keptAttempts = 50

// history is a webhook's recent attempts. It is stored only now and then, so a crash loses the newest.
type history struct {
	mu sync.Mutex
	// attempts is oldest first.
	attempts []*boardlogv1.WebhookAttempt
	unsaved  bool
	// failingSince is zero unless the last delivery has failed.
	failingSince time.Time
}

func (h *history) add(attempt *boardlogv1.WebhookAttempt) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.attempts, h.unsaved = append(h.attempts[max(len(h.attempts)+1-keptAttempts, 0):], attempt), true
}

// noteOutcome returns how long every delivery has failed.
func (h *history) noteOutcome(succeeded bool) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if succeeded {
		h.failingSince = time.Time{}
		return 0
	}
	if h.failingSince.IsZero() {
		h.failingSince = time.Now()
	}
	return time.Since(h.failingSince)
}

// forgive starts the count toward an automatic pause again.
func (h *history) forgive() { h.noteOutcome(true) }

func (h *history) list() []*boardlogv1.WebhookAttempt {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.attempts)
}

// takeUnsaved reports whether there has been an attempt since its last call.
func (h *history) takeUnsaved() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	was := h.unsaved
	h.unsaved = false
	return was
}

func (h *host) listAttempts(
	ctx context.Context, request *boardlogv1.ListWebhookAttemptsRequest,
) (*boardlogv1.ListWebhookAttemptsResponse, error) {
	sub, err := h.controlledKind(ctx, request.GetSubscriptionId(), true)
	if err != nil {
		return nil, err
	}
	attempts := sub.history.list()
	slices.Reverse(attempts)
	return &boardlogv1.ListWebhookAttemptsResponse{Attempts: attempts}, nil
}

// saveAttempts stores the attempts of the webhooks that have new ones, in as few writes as it can.
func (h *host) saveAttempts(ctx context.Context) error {
	return h.inTurn(ctx, func() error {
		batch := h.config.State.Batch()
		for _, sub := range h.all() {
			if !sub.history.takeUnsaved() {
				continue
			}
			write, err := h.attempts.Write(sub.current.Load().GetConsumer(), &stored.WebhookAttempts{Attempts: sub.history.list()})
			if err == nil {
				err = batch.Add(ctx, write)
			}
			if err != nil {
				return err
			}
		}
		return batch.Flush(ctx)
	})
}
