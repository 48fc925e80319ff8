package rules

import (
	"context"
	"log/slog"
	"time"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/rule"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/consumer"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/storage/timer"
	"github.com/boardlog/boardlog/services/command"
	"github.com/boardlog/boardlog/services/users"
)

const (
	// Name is the key of the rules' progress and timers.
	Name = "rules"
	// rulesLevel is the format level of a board that has ever had a rule. Other boards cost the engine nothing.
	rulesLevel = 2
	// boardsAtOnce is how many boards' events are handled at the same time.
	boardsAtOnce = 16
	// clockSkew is how far the clocks of two nodes may differ.
	clockSkew = time.Hour
)

// Engine runs the rules of every board.
type Engine struct {
	Log    *eventlog.Log
	Boards *boardcache.Cache
	State  *statestore.Store
	Writer *command.Writer
	Users  *users.Directory
	Logger *slog.Logger
}

// Run runs rules for one term of the consumers' lease. Each board that waits for a time has one timer.
func (e Engine) Run(ctx context.Context, term *consumer.Term) error {
	timers, err := timer.Load(ctx, term, e.State, timer.Spec{Name: Name, Ring: e.onTime, Logger: e.Logger})
	if err != nil {
		return err
	}
	past := newPastRules(e.Boards)
	defer term.Start(ctx, consumer.Spec{
		Name: Name, MinLevel: rulesLevel, Workers: boardsAtOnce,
		Handle: func(ctx context.Context, delivery consumer.Delivery) error {
			return e.onEvent(ctx, delivery, past, timers)
		},
	}).Stop()
	return timers.Run(ctx)
}

func (e Engine) onEvent(ctx context.Context, delivery consumer.Delivery, past *pastRules, timers *timer.Set) error {
	boardID, event := delivery.BoardID, delivery.Event
	view, err := e.Boards.AtLeast(ctx, eventlog.Board(boardID), delivery.Position.Seq)
	if err != nil {
		return err
	}
	if view.Purged {
		return timers.NoLaterThan(ctx, boardID, time.Now()) // Ringing removes the board's timer.
	}
	rules, err := past.before(ctx, boardID, view, event)
	if err != nil {
		return err
	}
	overdue, wake := rules.Retime(view.State, event, time.Now())
	if err := timers.NoLaterThan(ctx, boardID, wake); err != nil {
		return err
	}
	return e.run(ctx, boardID, append(rules.OnEvent(event), overdue...), event.GetSeq())
}

func (e Engine) onTime(ctx context.Context, boardID string, from, now time.Time) (next time.Time, _ error) {
	key := eventlog.Board(boardID)
	view, err := e.Boards.Current(ctx, key)
	if err != nil {
		return next, err
	}
	rules := rule.SetOf(boardID, view.State)
	if firings := rules.OnTime(view.State, from, now); len(firings) > 0 {
		notBefore, err := e.Log.SeqAt(ctx, key, view.Head, from.Add(-clockSkew))
		if err != nil {
			return next, err
		}
		if err := e.run(ctx, boardID, firings, notBefore); err != nil {
			return next, err
		}
	}
	return rules.NextTime(view.State, now), nil
}

// run stores runs in order. A run that the board refuses is stored as a failure, so an error here is a fault of the
// server, and the trigger is delivered again.
func (e Engine) run(ctx context.Context, boardID string, firings []rule.Firing, notBefore uint64) error {
	for _, firing := range firings {
		account, err := e.Users.Recent(ctx, firing.AuthorID)
		if err != nil {
			return err
		}
		author := account.GetUser()
		if author == nil || author.GetDisabled() {
			firing.Failure = refusal.New(refusal.Forbidden, "its author can no longer sign in; set the rule again to take it over")
		}
		err = e.Writer.Run(ctx, command.RuleRun{Run: firing.Run, BoardID: boardID, ServerRole: author.GetRole(), NotBefore: notBefore})
		if err != nil && refusal.ReasonOf(err) != refusal.BoardNotFound { // The board has been purged.
			return err
		}
	}
	return nil
}
