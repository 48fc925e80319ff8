package notification

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/notice"
	"github.com/boardlog/boardlog/internal/storage/consumer"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

const (
	// batchNotices is the size at which a batch takes no more events.
	batchNotices = 10_000
	// batchRest is the shortest pause after a small batch, in which the next one fills. It bounds the flushes that
	// notifications add to those of the log. smallBatch is below the events that a batch can take from one board.
	batchRest, smallBatch = 100 * time.Millisecond, 100
	// retryAfter is how long the events of a batch that could not be stored wait before they come again.
	retryAfter = 5 * time.Second
	// watchRefresh bounds how long a watch goes unnoticed if it was set while this node was cut off from NATS.
	watchRefresh = time.Minute
)

// notify turns events into notifications, until ctx ends.
func (s *Service) notify(ctx context.Context, term *consumer.Term) error {
	defer s.index.clear()
	reports, err := s.client().Subscribe(s.config.Conn.Subject(watchSubject), func(report *nats.Msg) {
		s.index.changed(string(report.Data))
		_ = report.Respond(nil) // The node that waits for the answer reports the failure.
	})
	if err != nil {
		return err
	}
	defer func() { _ = reports.Unsubscribe() }() // It fails only on a connection that is gone.
	if err := s.client().FlushTimeout(natsconn.Timeout); err != nil {
		return err
	}
	if err := s.index.refresh(ctx); err != nil {
		return err
	}
	var refreshing sync.WaitGroup
	defer refreshing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	refreshing.Go(func() {
		for sleep(ctx, watchRefresh) {
			_ = s.index.refresh(ctx) // The next refresh makes up for one that fails.
		}
	})

	const name = "notifications"
	isNew := !slices.Contains(term.Names(), name)
	events := term.Start(ctx, consumer.Spec{Name: name, Wants: s.wants})
	defer events.Stop()
	if isNew { // Until its progress is stored, a crash or a restore would start it at the end of the log.
		if err := term.Flush(ctx); err != nil {
			return err
		}
	}
	for events.Await(ctx); ctx.Err() == nil; events.Await(ctx) {
		started := time.Now()
		if taken := s.notifyBatch(ctx, events); taken > 0 && taken < smallBatch {
			sleep(ctx, max(batchRest, time.Since(started)))
		}
	}
	return ctx.Err()
}

func (s *Service) wants(boardID string, event *boardlogv1.Event) bool {
	return notice.MayAddress(event) || s.index.has(boardID) && notice.IsChange(event)
}

// batch is the notices of some events, which are stored together.
type batch struct {
	sight   *sight
	notices []notice.Notice
	events  []takenEvent
}

type takenEvent struct {
	boardID string
	*boardlogv1.Event
	// followers are the users whose watch goes with the card, if the event moves one to another board.
	followers []string
}

// notifyBatch handles the events that are waiting, and returns how many of them needed a write.
func (s *Service) notifyBatch(ctx context.Context, events *consumer.Consumer) int {
	b := batch{sight: s.recentSight()}
	events.Take(ctx, retryAfter, func(ctx context.Context, delivery consumer.Delivery) (consumer.Verdict, error) {
		return s.collect(ctx, &b, delivery)
	})
	failed, err := s.deliver(ctx, b.notices)
	for _, event := range b.events {
		if failed[event.boardID] {
			continue
		}
		if followErr := s.followCard(ctx, event.boardID, event.Event, event.followers); followErr != nil {
			failed[event.boardID], err = true, followErr
			continue
		}
		events.Ack(event.boardID, event.GetSeq())
	}
	if err != nil && ctx.Err() == nil {
		s.config.Logger.WarnContext(ctx, "some notifications could not be stored, and will be tried again", "error", err)
	}
	return len(b.events)
}

// collect adds an event's notices to a batch.
func (s *Service) collect(ctx context.Context, b *batch, delivery consumer.Delivery) (consumer.Verdict, error) {
	if len(b.notices) >= batchNotices || len(b.events) >= batchNotices {
		return consumer.Left, nil
	}
	watchers, err := s.index.watchers(ctx, delivery.BoardID)
	if err != nil {
		return consumer.Done, err
	}
	event := takenEvent{boardID: delivery.BoardID, Event: delivery.Event}
	notices, err := s.followMerges(ctx, notice.OfEvent(event.boardID, event.Event, watchers))
	if err == nil {
		notices, err = allowed(ctx, b.sight, notices)
	}
	if err != nil {
		return consumer.Done, err
	}
	if event.GetType() == api.EventCardMovedOut && event.GetOtherHalf() != nil {
		event.followers = watchers.Of(event.GetCard().GetId(), event.GetSeq())
	}
	if len(notices)+len(event.followers) == 0 {
		return consumer.Done, nil
	}
	b.notices, b.events = append(b.notices, notices...), append(b.events, event)
	return consumer.Taken, nil
}

// allowed returns the notices whose users may see their boards.
func allowed(ctx context.Context, sight *sight, notices []notice.Notice) (kept []notice.Notice, _ error) {
	for _, next := range notices {
		sees, err := sight.sees(ctx, next.UserID, next.Entry.GetBoardId())
		if err != nil {
			return nil, err
		}
		if sees {
			kept = append(kept, next)
		}
	}
	return kept, nil
}
