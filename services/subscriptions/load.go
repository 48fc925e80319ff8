package subscriptions

import (
	"context"
	"slices"
	"strings"

	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

// load starts every stored subscription. A damaged entry stops no other.
func (h *host) load(ctx context.Context) error {
	ids, err := h.entries.Keys(ctx, ">")
	if err != nil {
		return err
	}
	byConsumer := map[string]*subscription{}
	for _, id := range ids {
		switch entry, err := h.entries.Get(ctx, id); {
		case natsconn.IsDamaged(err):
			h.damaged = append(h.damaged, id)
			h.config.Logger.ErrorContext(ctx, "a subscription cannot be read, and delivers nothing", "subscription", id, "error", err)
		case err != nil:
			return err
		case entry.Value != nil:
			byConsumer[entry.Value.GetConsumer()] = newSubscription(entry.Value)
		}
	}
	if err := h.loadAttempts(ctx, byConsumer); err != nil {
		return err
	}
	for _, sub := range byConsumer {
		h.add(sub)
	}
	return h.removeStrayProgress(ctx, byConsumer)
}

// loadAttempts removes the attempts that belong to no subscription, and passes over damaged ones.
func (h *host) loadAttempts(ctx context.Context, byConsumer map[string]*subscription) error {
	names, err := h.attempts.Keys(ctx, ">")
	if err != nil {
		return err
	}
	for _, name := range names {
		sub := byConsumer[name]
		if sub == nil {
			if err := h.attempts.Delete(ctx, name); err != nil {
				return err
			}
			continue
		}
		entry, err := h.attempts.Get(ctx, name)
		if natsconn.IsDamaged(err) {
			h.config.Logger.WarnContext(ctx, "a webhook's earlier attempts cannot be read", "subscription", sub.id, "error", err)
		} else if err != nil {
			return err
		}
		sub.history.attempts = entry.Value.GetAttempts()
	}
	return nil
}

// removeStrayProgress removes what an interrupted deletion has left.
func (h *host) removeStrayProgress(ctx context.Context, byConsumer map[string]*subscription) error {
	if len(h.damaged) > 0 {
		return nil // The progress may belong to a damaged entry, whose files an operator can still put back.
	}
	for _, name := range h.term.Names() {
		if byConsumer[name] == nil && (strings.HasPrefix(name, pullKind) || strings.HasPrefix(name, webhookKind)) {
			if err := h.term.Remove(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkUndamaged returns a fault if one of some subscriptions was damaged when it was loaded, and still is. So a
// damaged subscription is never reported as missing.
func (h *host) checkUndamaged(ctx context.Context, ids ...string) error {
	for _, id := range ids {
		if !slices.Contains(h.damaged, id) {
			continue
		}
		if _, err := h.entries.Get(ctx, id); err != nil {
			return err
		}
	}
	return nil
}
