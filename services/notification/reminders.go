package notification

import (
	"context"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/notice"
	"github.com/boardlog/boardlog/internal/storage/consumer"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/timer"
)

// lateTimer is how far in the past a timer may still be set. It covers a restart just after a date was set, and
// keeps the dates in an old history from giving reminders.
const lateTimer = 10 * time.Minute

// remind keeps one timer for each board that has a due date ahead. The first time that it runs, it reads the log
// from the start, to find the dates that an earlier build has stored.
func (s *Service) remind(ctx context.Context, term *consumer.Term) error {
	timers, err := timer.Load(ctx, term, s.config.State, timer.Spec{Name: "reminders", Ring: s.ring, Logger: s.config.Logger})
	if err != nil {
		return err
	}
	defer term.Start(ctx, consumer.Spec{
		Name: "reminders", After: new(uint64), WithImported: true,
		Wants: func(_ string, event *boardlogv1.Event) bool { return !timerFor(event, time.Now()).IsZero() },
		Handle: func(ctx context.Context, delivery consumer.Delivery) error {
			return timers.NoLaterThan(ctx, delivery.BoardID, timerFor(delivery.Event, time.Now()))
		},
	}).Stop()
	return timers.Run(ctx)
}

// timerFor returns when an event needs its board's timer to ring, or the zero time.
func timerFor(event *boardlogv1.Event, now time.Time) time.Time {
	if event.GetType() == api.EventBoardPurged {
		return now // Ringing removes the timer.
	}
	after := event.GetTime().AsTime()
	if oldest := now.Add(-lateTimer); after.Before(oldest) {
		after = oldest
	}
	return notice.FirstReminder(event, after)
}

// ring gives a board's reminders from one time up to now, and returns the time of its next one.
func (s *Service) ring(ctx context.Context, boardID string, from, now time.Time) (next time.Time, _ error) {
	view, err := s.config.Boards.Current(ctx, eventlog.Board(boardID))
	if err != nil {
		return next, err
	}
	watchers, err := s.index.read(ctx, boardID)
	if err != nil {
		return next, err
	}
	notices, err := allowed(ctx, s.recentSight(), notice.Reminders(boardID, view.State, watchers, from, now))
	if err != nil {
		return next, err
	}
	_, err = s.deliver(ctx, notices)
	return notice.NextReminder(view.State, now), err
}
