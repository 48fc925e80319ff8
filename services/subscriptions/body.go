package subscriptions

import (
	"cmp"
	"context"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/internal/server/webhook"
	"github.com/boardlog/boardlog/internal/storage/consumer"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

func (h *host) bodyOf(ctx context.Context, format boardlogv1.WebhookFormat, delivery consumer.Delivery) ([]byte, error) {
	if format != boardlogv1.WebhookFormat_WEBHOOK_FORMAT_SLACK {
		return webhook.EventBody(delivery.BoardID, delivery.Event)
	}
	sentence, err := h.sentence(ctx, delivery)
	return webhook.SlackBody(sentence), err
}

// sentence tells an event as `boardlog replay` does, after the name of its board.
func (h *host) sentence(ctx context.Context, delivery consumer.Delivery) (string, error) {
	const longest = 2000
	view, err := h.config.Boards.Cached(ctx, eventlog.Board(delivery.BoardID))
	if err != nil {
		return "", err
	}
	zone := time.FixedZone("", int(delivery.Event.GetUtcOffsetSeconds()))
	if named, err := terminal.Zone(view.State.Board().GetTimeZone()); err == nil {
		zone = named
	}
	nameOf := func(userID string) string {
		account, failure := h.config.Users.Resolve(ctx, userID)
		err = cmp.Or(err, failure)
		return account.GetUser().GetName()
	}
	told := terminal.NewNarrator(terminal.Names{Zone: zone, User: nameOf, Record: view.State.Get}).Sentence(delivery.Event)
	return terminal.Fit(terminal.Fit(view.State.Board().GetName(), 72)+": "+told, longest), err
}
