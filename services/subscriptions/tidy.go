package subscriptions

import (
	"context"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/consumer"
	"github.com/boardlog/boardlog/services/users"
)

const (
	// tidyInterval is how often attempts are stored, and how soon a failed search for erased owners is repeated.
	tidyInterval = 10 * time.Second
	// ownerInterval is the longest time between two such searches. They cover an erasure that the node has missed.
	ownerInterval = 10 * time.Minute
	closeTime     = 2 * time.Second
)

// followPurges deletes the subscriptions of each board that is purged, since a condition may quote the board.
func (h *host) followPurges(ctx context.Context) error {
	return h.term.Consume(ctx, consumer.Spec{
		Name: "purges", Workers: 1,
		Wants: func(_ string, event *boardlogv1.Event) bool { return event.GetType() == api.EventBoardPurged },
		Handle: func(ctx context.Context, purge consumer.Delivery) error {
			return h.removeWhere(ctx, func(settings *boardlogv1.Subscription) (bool, error) {
				return settings.GetBoardId() == purge.BoardID, nil
			})
		},
	})
}

// keepTidy stores attempts and deletes the subscriptions of erased users and deleted workspaces, until ctx ends.
func (h *host) keepTidy(ctx context.Context, erased <-chan struct{}) error {
	ticker := time.NewTicker(tidyInterval)
	defer ticker.Stop()
	isOrphaned := func(settings *boardlogv1.Subscription) (bool, error) { return h.isOrphaned(ctx, settings) }
	for searchedAt := (time.Time{}); ; {
		if time.Since(searchedAt) > ownerInterval && h.removeWhere(ctx, isOrphaned) == nil {
			searchedAt = time.Now()
		}
		select {
		case <-erased:
			searchedAt = time.Time{}
		case <-ticker.C:
			_ = h.saveAttempts(ctx) // They are only for debugging.
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// removeWhere deletes the subscriptions that match. After an error it goes on with the others, and then returns it.
func (h *host) removeWhere(ctx context.Context, matches func(*boardlogv1.Subscription) (bool, error)) (failure error) {
	for _, sub := range h.all() {
		gone, err := matches(sub.settings())
		if gone {
			err = h.remove(ctx, sub)
		}
		if err != nil && refusal.ReasonOf(err) != refusal.NotFound {
			failure = err
		}
	}
	return failure
}

// erasureWatch is a users.Observer that leaves a signal when it sees an erased user.
type erasureWatch chan struct{}

func (w erasureWatch) AccountRead(_ string, account users.Account) {
	if account.GetUser().GetErased() {
		select {
		case w <- struct{}{}:
		default:
		}
	}
}

func (erasureWatch) AccountLost(string, error) {}
func (erasureWatch) UserIDs() []string         { return nil }
