package notification

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/consumer"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
)

const (
	// erasedSweep is how often the consumers' node looks for what an interrupted erasure, or one by an older build, has left.
	erasedSweep = time.Hour
	// purgeRetry is how long a purge waits after its notifications could not be removed.
	purgeRetry = time.Minute
)

// Erase removes a user's inbox, e-mail setting and watches.
func (s *Service) Erase(ctx context.Context, userID string) error {
	return errors.Join(s.inboxes.Delete(ctx, userID), s.watches.Delete(ctx, watchKey(anyID, userID)))
}

func (s *Service) forgetErased(ctx context.Context, _ *consumer.Term) error {
	for {
		if err := s.sweepErased(ctx); err != nil && ctx.Err() == nil {
			s.config.Logger.WarnContext(ctx, "could not check for the notifications of erased users, and will try again", "error", err)
		}
		if !sleep(ctx, erasedSweep) {
			return ctx.Err()
		}
	}
}

func (s *Service) sweepErased(ctx context.Context) (failure error) {
	userIDs, err := s.inboxes.Keys(ctx, anyID)
	if err != nil {
		return err
	}
	keys, err := s.watches.Keys(ctx, watchKey(anyID, anyID))
	if err != nil {
		return err
	}
	for _, key := range keys {
		_, userID := splitWatchKey(key)
		userIDs = append(userIDs, userID)
	}
	slices.Sort(userIDs)
	for _, userID := range slices.Compact(userIDs) {
		erased, err := s.config.Users.IsErased(ctx, userID)
		if erased {
			err = s.Erase(ctx, userID)
		}
		if err != nil {
			failure = err
		}
	}
	return failure
}

// forgetPurged removes the watches and notifications of purged boards, which nobody can see any more. It has to read
// every inbox, so purges that wait together share one pass.
func (s *Service) forgetPurged(ctx context.Context, term *consumer.Term) error {
	purges := term.Start(ctx, consumer.Spec{
		Name:  "notification-purges",
		Wants: func(_ string, event *boardlogv1.Event) bool { return event.GetType() == api.EventBoardPurged },
	})
	defer purges.Stop()
	for purges.Await(ctx); ctx.Err() == nil; purges.Await(ctx) {
		tombstones := map[string]uint64{}
		purges.Take(ctx, purgeRetry, func(_ context.Context, delivery consumer.Delivery) (consumer.Verdict, error) {
			tombstones[delivery.BoardID] = delivery.Event.GetSeq()
			return consumer.Taken, nil
		})
		if err := s.forgetBoards(natsconn.Essential(ctx), tombstones); err != nil {
			if ctx.Err() == nil {
				s.config.Logger.WarnContext(ctx, "could not remove the notifications of a purged board, and will try again", "error", err)
			}
			continue
		}
		for boardID, seq := range tombstones {
			purges.Ack(boardID, seq)
		}
	}
	return ctx.Err()
}

func (s *Service) forgetBoards(ctx context.Context, tombstones map[string]uint64) error {
	if len(tombstones) == 0 {
		return nil
	}
	for boardID := range tombstones {
		if err := s.watches.Delete(ctx, watchKey(boardID, anyID)); err != nil {
			return err
		}
	}
	userIDs, err := s.inboxes.Keys(ctx, anyID)
	if err != nil {
		return err
	}
	isPurged := func(entry *stored.InboxEntry) bool { return tombstones[entry.GetBoardId()] > 0 }
	for _, userID := range userIDs {
		if _, err := s.inboxes.Update(ctx, userID, func(inbox *stored.Inbox) error {
			inbox.Entries = slices.DeleteFunc(inbox.Entries, isPurged)
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}
